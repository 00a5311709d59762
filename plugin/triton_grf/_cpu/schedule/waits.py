"""Finds the loops in which a program may wait for another, or compete with it for work."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..llvm.calls import split
from ..llvm.function import (
    FUNCTION,
    NAME,
    Function,
    definition,
    reached_from,
    used_by,
    with_callers,
)
from ..llvm.inlining import inline
from ..llvm.origins import Lines, Pointers
from .control import Origin

_OBSERVES = re.compile(r" = (?:atomicrmw|cmpxchg|load (?:atomic|volatile)) ")
_READS = re.compile(r" = (?:load [^,]*, ptr addrspace\(1\)|.*PredicatedLoad)")
_POINTER = re.compile(rf"ptr addrspace\(1\)[^,%]* ({NAME.pattern})")
_MEETS = re.compile(r"@\w*(?:_Z7barrierj|ControlBarrieriii|sub_group_shuffle|GroupNonUniform)")
_ADDS_NOTHING = re.compile(
    r" = atomicrmw (?:volatile )?(?:f?add|sub|x?or) [^,]*, \w+ 0(\.0+e\+00)? "
)
# Stands for shared memory among the values that another is computed from.
_SHARED = "shared"


@dataclass(frozen=True)
class Wait:
    # The label of the loop's header.
    header: str
    # It only reads what it waits for, as at a flag or a grid barrier. Taking a lock is a write.
    only_polls: bool
    origin: Origin


def _pointer(line: str) -> str:
    found = _POINTER.search(line)
    return found[1] if found else ""


def _compared_and_stored(cmpxchg: str) -> tuple[str, str]:
    _, compared, stored, *_ = split(cmpxchg)
    return compared.split()[1], stored.split()[1]


def _leaves_memory_alone(line: str) -> bool:
    if " = cmpxchg " in line:
        return len(set(_compared_and_stored(line))) == 1
    return " = load " in line or bool(_ADDS_NOTHING.search(line))


class _Loops:
    def __init__(self, function: Function) -> None:
        self._function, self.blocks = function, function.loops()
        lines = list(function.lines_of(function.blocks)) if self.blocks else []
        self._sources = function.sources(function.blocks) if self.blocks else {}
        self._used = {name for line in lines for name in used_by(line)}
        self._used.update(*self._sources.values())
        self._ids = {definition(line)[0] for line in lines if "local_id" in line}
        # Triton makes some atomics of a loop around a cmpxchg, which each work-item runs alone.
        self._emulated = {
            _pointer(line)
            for labels in self.blocks.values()
            if not self._meets(labels)
            for line in function.lines_of(labels)
            if " = cmpxchg " in line
        }

    def _meets(self, labels: Sequence[str]) -> bool:
        return any(map(_MEETS.search, self._function.lines_of(labels)))

    def _is_uniform(self, names: Sequence[str]) -> bool:
        return not reached_from(names, self._sources) & self._ids

    def _observers(self, labels: Sequence[str]) -> list[str]:
        """Atomics and volatile loads. All work-items must give way together, or none."""
        lines = [
            line
            for line in self._function.lines_of(labels)
            if _OBSERVES.search(line)
            and definition(line)[0] in self._used
            and _pointer(line) not in self._emulated
        ]
        if self._meets(labels):
            return lines
        return [each for each in lines if " = load " in each and self._is_uniform(used_by(each))]

    def _plain_polls(self, header: str, labels: Sequence[str]) -> list[str]:
        """Loads for whose change it waits. For a loop that has no way out, its last line."""
        function, inside = self._function, set(labels)
        lines, sources = list(function.lines_of(labels)), function.sources(labels)
        blocks = (function.blocks[label] for label in labels)
        exits = [block.lines[-1] for block in blocks if not inside.issuperset(block.successors)]
        if not exits:
            return lines[-1:]
        sources[_SHARED] = []
        for line in (line for line in lines if "addrspace(3)" in line):
            name, opcode, _ = definition(line)
            if not name:
                sources[_SHARED] += used_by(line)
            elif opcode in ("load", "call"):
                sources[name].append(_SHARED)
        conditions = [name for line in exits for name in used_by(line)]
        deciding = reached_from(conditions, sources)
        phis = (phi.name for phi in function.blocks[header].phis if phi.name in deciding)
        loads = [line for line in lines if _READS.search(line) and definition(line)[0] in deciding]
        if any(name in reached_from(sources[name], sources) for name in phis):
            # It moves on by itself, as a search does, unless it reads one address again and again.
            loads = [line for line in loads if _pointer(line) not in sources]
        return loads if loads and (self._meets(labels) or self._is_uniform(conditions)) else []

    def polls(self, header: str) -> tuple[list[str], bool]:
        """The lines through which the loop sees other programs, and whether none of them writes."""
        observers = self._observers(self.blocks[header])
        lines = observers or self._plain_polls(header, self.blocks[header])
        return lines, all(map(_leaves_memory_alone, observers))


def _waiting_loops(function: Function) -> dict[str, tuple[list[str], bool]]:
    loops = _Loops(function)
    polls = {header: loops.polls(header) for header in loops.blocks}
    return {header: found for header, found in polls.items() if found[0]}


def find(llir: str) -> tuple[str, list[Wait]]:
    """The waits, and the module with all of them in its kernel. With none, it is unchanged."""
    texts = {found[1]: found[0] for found in FUNCTION.finditer(llir)}
    functions = {name: Function(text) for name, text in texts.items()}
    kernel = functions.pop(next(name for name, each in functions.items() if each.is_kernel))
    involved = with_callers(
        llir,
        (
            name
            for name, each in functions.items()
            if _OBSERVES.search(texts[name]) or _waiting_loops(each)
        ),
    )
    callees = {name: each for name, each in functions.items() if name in involved}
    inline(kernel, callees)
    loops = _waiting_loops(kernel)
    if not loops:
        return llir, []
    text, lines, waits = str(kernel), Lines(llir), []
    pointers = Pointers(text)
    for header, (polls, only_polls) in loops.items():
        behind = pointers.parameters_behind(_pointer(polls[0])) or (None,)
        origin = Origin(*lines.place(polls), behind[0], bool(definition(polls[0])[0]))
        waits.append(Wait(header, only_polls, origin))
    replaced = dict.fromkeys(callees, "") | {kernel.name: text}
    return FUNCTION.sub(lambda found: replaced.get(found[1], found[0]), llir), waits
