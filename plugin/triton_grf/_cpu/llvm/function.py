"""A function of LLVM IR as a graph of blocks, for rewrites that change its control flow."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from .calls import Operand, operands, split
from .results import first_type, result_type

_WORD = r'(?:[\w.$-]+|"[^"]*")'
NAME = re.compile(f"%{_WORD}")
FUNCTION = re.compile(rf"^define [^@]*@({_WORD})\(.*?^}}$", re.MULTILINE | re.DOTALL)
CALLEE = re.compile(rf"\bcall [^@\n]*@({_WORD})\(")
_HEAD = re.compile(rf"(define [^@]*)@({_WORD})\((.*?)\)([^()]*)\{{")
_DEFINITION = re.compile(rf"  ({NAME.pattern}) = (?:tail )?(\w+) (.*)")
_LABEL = re.compile(f"({_WORD}):")
_TARGET = re.compile(rf"label ({NAME.pattern})")
_NUMBERED = re.compile(r"(%|^)(\d+)\b", re.MULTILINE)
_SWITCH_CASES = re.compile(r"\n(?:    (?=i\d+ )|  (?=\]))")
_DEBUG_RECORD = re.compile(r" *(#dbg_|(tail )?call void @llvm\.dbg\.)")


def definition(line: str) -> tuple[str, str, str]:
    """The name that an instruction defines, its opcode and the rest. Empty if it has no result."""
    found = _DEFINITION.match(line)
    return (found[1], found[2], found[3]) if found else ("", "", "")


def used_by(line: str) -> list[str]:
    """The values and labels that an instruction names."""
    return NAME.findall(definition(line)[2] or line)


def renamed(line: str, names: dict[str, str]) -> str:
    return NAME.sub(lambda name: names.get(name[0], name[0]), line)


def callee_of(line: str) -> str | None:
    found = CALLEE.search(line)
    return found[1] if found else None


def with_callers(llir: str, names: Iterable[str]) -> set[str]:
    """These functions, and those that call one of them at any depth."""
    calls = {found[1]: set(CALLEE.findall(found[0])) for found in FUNCTION.finditer(llir)}
    reached = set(names)
    while new := {name for name, callees in calls.items() if callees & reached} - reached:
        reached |= new
    return reached


@dataclass
class Phi:
    name: str
    kind: str
    # By the label of the block that it comes from.
    incoming: dict[str, str]

    @classmethod
    def of(cls, name: str, text: str) -> Phi:
        kind = result_type("phi", text.partition(" [ ")[0])
        pairs = (split(each[2:-2]) for each in split(text[text.index("[ ") :]) if each[0] == "[")
        return cls(name, kind, {label: value for value, label in pairs})


@dataclass
class Block:
    phis: list[Phi]
    # The last is its terminator.
    lines: list[str]

    @property
    def successors(self) -> list[str]:
        """One for each edge."""
        return _TARGET.findall(self.lines[-1])


class Function:
    """Every value and block gets a name, so that any can be added or moved. Labels keep their %."""

    def __init__(self, text: str) -> None:
        first, *lines, _ = _NUMBERED.sub(r"\1unnamed.\2", _SWITCH_CASES.sub(" ", text)).split("\n")
        head = _HEAD.fullmatch(first)
        assert head, first
        self.prefix, self.name, self.parameter_text, self.notes = head.groups()
        unnamed = len(re.findall(r"%\d+\b", text.partition("\n")[0]))
        label = f"%unnamed.{unnamed}"
        self.blocks: dict[str, Block] = {}
        for line in lines:
            if found := _LABEL.match(line):
                label = f"%{found[1]}"
            elif line and not _DEBUG_RECORD.match(line):
                block = self.blocks.setdefault(label, Block([], []))
                name, opcode, rest = definition(line)
                if opcode == "phi":
                    block.phis.append(Phi.of(name, rest))
                else:
                    block.lines.append(line)
        self._taken = {*NAME.findall(text), *self.blocks}
        self._numbers = itertools.count()

    def __str__(self) -> str:
        lines = [f"{self.prefix}@{self.name}({self.parameter_text}){self.notes}{{"]
        for label, block in self.blocks.items():
            lines.append(f"{label[1:]}:")
            for phi in block.phis:
                pairs = (
                    f"[ {value}, {source} ]"
                    for source, value in phi.incoming.items()
                    for _ in range(self.blocks[source].successors.count(label))
                )
                lines.append(f"  {phi.name} = phi {phi.kind} {', '.join(pairs)}")
            lines += block.lines
        return "\n".join([*lines, "}"])

    @property
    def is_kernel(self) -> bool:
        return "spir_kernel" in self.prefix

    @property
    def result(self) -> str:
        return first_type(self.prefix)

    @property
    def parameters(self) -> list[Operand]:
        given = operands(self.parameter_text)
        return [Operand(each.kind, each.name.rpartition(" ")[2]) for each in given]

    @property
    def entry(self) -> str:
        return next(iter(self.blocks))

    def add_parameter(self, parameter: Operand) -> None:
        self.parameter_text = ", ".join(filter(None, [self.parameter_text, str(parameter)]))

    def fresh_name(self) -> str:
        names = (f"%added{number}" for number in self._numbers)
        return next(name for name in names if name not in self._taken)

    def lines_of(self, labels: Iterable[str]) -> Iterator[str]:
        return (line for label in labels for line in self.blocks[label].lines)

    def add_block(self, *lines: str) -> str:
        label = self.fresh_name()
        self.blocks[label] = Block([], list(lines))
        return label

    def add_entry(self, *lines: str) -> None:
        """A new first block. It takes over the variables, which SPIR-V allows only there."""
        variables: list[str] = []
        for block in self.blocks.values():
            variables += (line for line in block.lines if " = alloca " in line)
            block.lines = [line for line in block.lines if " = alloca " not in line]
        self.blocks = {self.fresh_name(): Block([], [*variables, *lines]), **self.blocks}

    def _move_edge(self, target: str, old: str, new: str) -> None:
        for phi in self.blocks[target].phis:
            phi.incoming[new] = phi.incoming.pop(old)

    def split_block(self, label: str, index: int) -> str:
        """Moves its lines from `index` on to a new block, to which it then jumps."""
        block = self.blocks[label]
        rest = self.add_block(*block.lines[index:])
        for target in dict.fromkeys(block.successors):
            self._move_edge(target, label, rest)
        block.lines[index:] = [f"  br label {rest}"]
        return rest

    def split_edge(self, source: str, target: str) -> str:
        between, lines = self.add_block(f"  br label {target}"), self.blocks[source].lines
        lines[-1] = renamed(lines[-1], {target: between})
        self._move_edge(target, source, between)
        return between

    def join_returns(self) -> None:
        """Leaves one `ret`, in the last block."""
        returned, result = dict[str, str](), self.result
        last = self.add_block("  ret void")
        for label, block in self.blocks.items():
            if label != last and block.lines[-1].startswith("  ret "):
                value = block.lines[-1].removeprefix(f"  ret {result}").partition(", !")[0]
                returned[label], block.lines[-1] = value.strip(), f"  br label {last}"
        if result != "void":
            phi = Phi(self.fresh_name(), result, returned)
            self.blocks[last] = Block([phi], [f"  ret {result} {phi.name}"])

    def predecessors(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {label: [] for label in self.blocks}
        for label, block in self.blocks.items():
            for target in block.successors:
                found[target].append(label)
        return found

    def loops(self) -> dict[str, list[str]]:
        """The blocks of each loop, by its header. Every cycle passes through a header."""
        latches: dict[str, set[str]] = {}
        path = {self.entry: iter(self.blocks[self.entry].successors)}
        seen = {self.entry}
        while path:
            label = next(reversed(path))
            target = next(path[label], None)
            if target is None:
                del path[label]
            elif target in path:
                latches.setdefault(target, set()).add(label)
            elif target not in seen:
                seen.add(target)
                path[target] = iter(self.blocks[target].successors)
        before, loops = self.predecessors(), {}
        for header, pending in latches.items():
            inside = {header}
            while pending := pending - inside:
                inside |= pending
                pending = {source for label in pending for source in before[label]}
            loops[header] = [label for label in self.blocks if label in inside]
        return loops

    def sources(self, labels: Iterable[str]) -> dict[str, list[str]]:
        """What each value that these blocks define is computed from."""
        found: dict[str, list[str]] = {}
        for block in map(self.blocks.__getitem__, labels):
            found |= {phi.name: list(phi.incoming.values()) for phi in block.phis}
            for name, _, text in map(definition, block.lines):
                if name:
                    found[name] = NAME.findall(text)
        return found


def has_loops(llir: str) -> bool:
    return any(Function(found[0]).loops() for found in FUNCTION.finditer(llir))


def reached_from(names: Iterable[str], sources: dict[str, list[str]]) -> set[str]:
    """These values, and all that they are computed from."""
    reached: set[str] = set()
    pending = set(names)
    while pending := pending - reached:
        reached |= pending
        pending = {source for name in pending for source in sources.get(name, ())}
    return reached
