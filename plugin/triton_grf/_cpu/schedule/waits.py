"""Finds the loops in which a program may wait for another, or compete with it for work."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from triton_grf_passes.analysis.graph import reachable

from ..llvm.debug_info import DebugInfo
from ..llvm.function import Function
from ..llvm.inlining import inline
from ..llvm.instruction import Instruction
from ..llvm.module import Module
from ..llvm.pointers import Pointers
from .control import WaitSite

_COLLECTIVE = re.compile(r"_Z7barrierj|ControlBarrieriii|sub_group_shuffle|GroupNonUniform")
_ADDS_ZERO = re.compile(r"(?:volatile )?(?:f?add|sub|x?or) [^,]*, \w+ 0(\.0+e\+00)? ")
# Stands for shared memory among the values that another is computed from.
_SHARED = "shared"


@dataclass(frozen=True)
class Wait:
    # The label of the loop's header.
    header: str
    # True if the loop only reads what it waits for, as at a flag. Taking a lock is a write.
    only_polls: bool
    # True if the loop has a barrier or a sub-group operation, and so all work-items run it.
    is_collective: bool
    site: WaitSite


def _pointer(each: Instruction) -> str:
    return each.access.pointer.name if each.access else ""


def _synchronizes(each: Instruction) -> bool:
    """True for an atomic or a volatile load, through which a program can see other programs."""
    return bool(each.result and each.access and each.access.ordering)


def _leaves_memory_alone(each: Instruction) -> bool:
    if each.opcode == "cmpxchg":
        return each.operands[1] == each.operands[2]
    return each.opcode == "load" or bool(_ADDS_ZERO.match(each.text))


class _Loops:
    def __init__(self, function: Function) -> None:
        self._function, self._bodies = function, function.loops()
        every = list(function.instructions()) if self._bodies else []
        self._sources = function.sources() if self._bodies else {}
        self._used = {name for each in every for name in each.uses}.union(*self._sources.values())
        self._lane_ids = {each.result for each in every if "local_id" in each.callee}
        # Triton emulates some atomics with a cmpxchg loop, which each work-item runs alone.
        self._emulated = {
            _pointer(each)
            for header, labels in self._bodies.items()
            if not self.is_collective(header)
            for each in function.instructions(labels)
            if each.opcode == "cmpxchg"
        }
        # For each loop that waits, the instructions through which it sees other programs.
        polls = {
            header: self.atomics(header) or self._plain_polls(header) for header in self._bodies
        }
        self.polls = {header: found for header, found in polls.items() if found}

    def is_collective(self, header: str) -> bool:
        body = self._function.instructions(self._bodies[header])
        return any(_COLLECTIVE.search(each.callee) for each in body)

    def _is_uniform(self, names: Iterable[str]) -> bool:
        return not reachable(names, self._sources) & self._lane_ids

    def atomics(self, header: str) -> list[Instruction]:
        """The atomics and volatile loads whose results are used, and alike for all work-items."""
        body = filter(_synchronizes, self._function.instructions(self._bodies[header]))
        found = [i for i in body if i.result in self._used and _pointer(i) not in self._emulated]
        if self.is_collective(header):
            return found
        return [each for each in found if each.opcode == "load" and self._is_uniform(each.uses)]

    def _plain_polls(self, header: str) -> Sequence[Instruction]:
        """The loads that the loop waits to see change. With no exit, its last instruction."""
        function, labels = self._function, self._bodies[header]
        body, sources = list(function.instructions(labels)), function.sources(labels)
        blocks, inside = (function.blocks[label] for label in labels), set(labels)
        exits = [each.instructions[-1] for each in blocks if not inside.issuperset(each.successors)]
        if not exits:
            return body[-1:]
        sources[_SHARED] = []
        for each in (each for each in body if "addrspace(3)" in each.text):
            if not each.result:
                sources[_SHARED] += each.uses
            elif each.opcode in ("load", "call"):
                sources[each.result].append(_SHARED)
        conditions = [name for each in exits for name in each.uses]
        deciding = reachable(conditions, sources)
        phis = (phi.name for phi in function.blocks[header].phis if phi.name in deciding)
        loads = [i for i in body if i.result in deciding and i.access and i.access.opcode == "load"]
        if any(name in reachable(sources[name], sources) for name in phis):
            # The loop advances by itself, as a search does. Only a load of a fixed address polls.
            loads = [each for each in loads if _pointer(each) not in sources]
        return loads if self.is_collective(header) or self._is_uniform(conditions) else []


def find_waits(module: Module) -> list[Wait]:
    """If there are any, the functions that take part in them are inlined into the kernel."""
    others = [each for each in module.functions if each is not module.kernel]
    involved = module.with_callers(
        each.name
        for each in others
        if any(map(_synchronizes, each.instructions())) or _Loops(each).polls
    )
    callees = {each.name: each for each in others if each.name in involved}
    kernel = copy.deepcopy(module.kernel) if callees else module.kernel
    inline(kernel, callees)
    if not (loops := _Loops(kernel)).polls:
        return []
    module.kernel = kernel
    module.functions = [kernel, *(each for each in others if each.name not in callees)]
    debug_info, pointers, waits = DebugInfo(module), Pointers(module), []
    for header, polls in loops.polls.items():
        parameters = pointers.parameters_behind((kernel, _pointer(polls[0]) or header))
        site = WaitSite(*debug_info.source_of(polls), parameters, bool(polls[0].access))
        only_polls = all(map(_leaves_memory_alone, loops.atomics(header)))
        waits.append(Wait(header, only_polls, loops.is_collective(header), site))
    return waits
