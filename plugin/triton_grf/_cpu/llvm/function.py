"""A function of LLVM IR, as a graph of blocks."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace

from triton_grf_passes.analysis.graph import reachable, reverse
from triton_grf_passes.ir.types import split_list

from .emit import Body
from .instruction import IDENTIFIER, Instruction, Operand, parse_operands
from .types import first_type

_HEAD = re.compile(rf"(define [^@]*)@({IDENTIFIER})\((.*?)\)([^()]*)\{{")
_LABEL = re.compile(f"({IDENTIFIER}):")
_TARGET = re.compile(rf"label (%{IDENTIFIER})")
_NUMBERED = re.compile(r"(%|^)(\d+)\b", re.MULTILINE)
_SWITCH_CASES = re.compile(r"\n(?:    (?=i\d+ )|  (?=\]))")
_DEBUG_RECORD = re.compile(r" *(#dbg_|(tail )?call void @llvm\.dbg\.)")
# A block's label, and the index of an instruction in it.
Point = tuple[str, int]
# Given an instruction, writes into the `Body` what is to replace it. If it writes nothing, the
# instruction stays. Unless the instruction itself is written, the last new one takes its result.
Expansion = Callable[[Instruction, Body], object]


@dataclass
class Phi:
    name: str
    type: str
    # Each value, by the label of the block that it comes from.
    incoming: dict[str, str]


@dataclass
class Block:
    phis: list[Phi]
    # The last is the terminator.
    instructions: list[Instruction]

    @property
    def successors(self) -> list[str]:
        """The target of each edge that leaves the block."""
        return _TARGET.findall(self.instructions[-1].text)

    def terminate(self, *lines: str) -> None:
        """Replace the terminator by these instructions."""
        self.instructions[-1:] = map(Instruction.parse, lines)


class Function:
    """Numbered values and blocks get names, so that any can be added or moved. Labels keep `%`."""

    def __init__(self, text: str) -> None:
        first, *lines, _ = _NUMBERED.sub(r"\1unnamed.\2", _SWITCH_CASES.sub(" ", text)).split("\n")
        head = _HEAD.fullmatch(first)
        assert head, first
        self.prefix, self.name, self._parameter_text, self.attributes = head.groups()
        label = f"%unnamed.{first.count('%unnamed.')}"
        self.blocks: dict[str, Block] = {}
        self._name_count = 0
        for line in lines:
            if found := _LABEL.match(line):
                label = f"%{found[1]}"
            elif line and not _DEBUG_RECORD.match(line):
                block = self.blocks.setdefault(label, Block([], []))
                if (each := Instruction.parse(line)).opcode != "phi":
                    block.instructions.append(each)
                    continue
                start = each.text.index("[ ")
                pairs = (split_list(pair[1:]) for pair in split_list(each.text[start:]))
                incoming = {source: value for value, source in pairs}
                block.phis.append(Phi(each.result, first_type(each.text[:start]), incoming))

    def __str__(self) -> str:
        lines = [f"{self.prefix}@{self.name}({self._parameter_text}){self.attributes}{{"]
        for label, block in self.blocks.items():
            lines.append(f"{label[1:]}:")
            for phi in block.phis:
                pairs = (
                    f"[ {value}, {source} ]"
                    for source, value in phi.incoming.items()
                    for _ in range(self.blocks[source].successors.count(label))
                )
                lines.append(f"  {phi.name} = phi {phi.type} {', '.join(pairs)}")
            lines += (f"  {each}" for each in block.instructions)
        return "\n".join([*lines, "}"])

    @property
    def result(self) -> str:
        return first_type(self.prefix)

    @property
    def parameters(self) -> list[Operand]:
        given = parse_operands(self._parameter_text)
        return [Operand(each.type, each.name.rpartition(" ")[2]) for each in given]

    @property
    def entry(self) -> str:
        return next(iter(self.blocks))

    def add_parameter(self, parameter: Operand) -> None:
        self._parameter_text = ", ".join(filter(None, [self._parameter_text, str(parameter)]))

    def fresh_name(self) -> str:
        self._name_count += 1
        return f"%triton_grf.{self._name_count}"

    def instructions(self, labels: Iterable[str] = ()) -> Iterator[Instruction]:
        """The instructions of these blocks, or by default of all. Phis are left out."""
        return (each for label in labels or self.blocks for each in self.blocks[label].instructions)

    def rewrite(self, expand: Expansion, labels: Iterable[str] = ()) -> None:
        body = Body("", "void", [], f"{self.fresh_name()}.")
        for block in map(self.blocks.__getitem__, labels or self.blocks):
            instructions = []
            for old in block.instructions:
                expand(old, body)
                new = body.take()
                if new and old.result and all(each.result != old.result for each in new):
                    new[-1] = replace(new[-1], result=old.result)
                instructions += new or [old]
            block.instructions = instructions

    def add_block(self, *lines: str) -> str:
        label = self.fresh_name()
        self.blocks[label] = Block([], list(map(Instruction.parse, lines)))
        return label

    def add_entry(self, *lines: str) -> None:
        """Add a new first block. It takes over the allocas, which SPIR-V allows only there."""
        allocas = [str(each) for each in self.instructions() if each.opcode == "alloca"]
        for block in self.blocks.values():
            block.instructions = [each for each in block.instructions if each.opcode != "alloca"]
        label = self.add_block(*allocas, *lines)
        self.blocks = {label: self.blocks[label], **self.blocks}

    def _move_edge(self, target: str, old: str, new: str) -> None:
        for phi in self.blocks[target].phis:
            phi.incoming[new] = phi.incoming.pop(old)

    def split_block(self, label: str, index: int) -> str:
        """Move a block's instructions from `index` on to a new block, to which it then jumps."""
        block, rest = self.blocks[label], self.add_block()
        self.blocks[rest].instructions = block.instructions[index:]
        for target in dict.fromkeys(block.successors):
            self._move_edge(target, label, rest)
        block.instructions[index:] = [Instruction.parse(f"br label {rest}")]
        return rest

    def split_edge(self, source: str, target: str) -> str:
        between = self.add_block(f"br label {target}")
        instructions = self.blocks[source].instructions
        instructions[-1] = instructions[-1].renamed({target: between})
        self._move_edge(target, source, between)
        return between

    def branch_if(self, point: Point, predicate: str, target: str) -> None:
        """At `point`, call the function `predicate`, and jump to `target` if it returns true."""
        rest, answer = self.split_block(*point), self.fresh_name()
        call = f"{answer} = call spir_func i1 @{predicate}()"
        self.blocks[point[0]].terminate(call, f"br i1 {answer}, label {target}, label {rest}")

    def join_returns(self) -> None:
        """Leave one `ret`, in the last block."""
        returned, last = dict[str, str](), self.add_block("ret void")
        for label, block in self.blocks.items():
            if label != last and block.instructions[-1].opcode == "ret":
                returned[label] = block.instructions[-1].operands[0].name
                block.terminate(f"br label {last}")
        if self.result != "void":
            self.blocks[last].phis.append(phi := Phi(self.fresh_name(), self.result, returned))
            self.blocks[last].terminate(f"ret {phi.type} {phi.name}")

    def predecessors(self) -> dict[str, list[str]]:
        return reverse({label: block.successors for label, block in self.blocks.items()})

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
        before = self.predecessors()
        bodies = {h: reachable({h, *ends}, {**before, h: []}) for h, ends in latches.items()}
        return {h: [label for label in self.blocks if label in bodies[h]] for h in bodies}

    def next_calls(self, starts: set[Point], callees: Collection[str]) -> set[Point]:
        """The first call of any of `callees` on each path from `starts`."""
        found, seen, pending = set(), set(starts), list(starts)
        while pending:
            label, start = pending.pop()
            rest = enumerate(self.blocks[label].instructions[start:], start)
            if calls := [(label, index) for index, each in rest if each.callee in callees]:
                found.add(calls[0])
            else:
                pending += (new := {(each, 0) for each in self.blocks[label].successors} - seen)
                seen |= new
        return found

    def sources(self, labels: Iterable[str] = ()) -> dict[str, list[str]]:
        """For each value that these blocks define, or by default any, the names that it uses."""
        found: dict[str, list[str]] = {}
        for block in map(self.blocks.__getitem__, labels or self.blocks):
            found |= {phi.name: list(phi.incoming.values()) for phi in block.phis}
            found |= {each.result: list(each.uses) for each in block.instructions if each.result}
        return found
