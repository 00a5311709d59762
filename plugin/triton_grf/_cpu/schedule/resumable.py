"""Rewrites a kernel so that it returns wherever it waits, and goes on there when called again.

Each work-item has a frame: a word that says where it goes on, then the values that it needs there.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..llvm.calls import Operand, split
from ..llvm.emit import GLOBAL, size_bytes
from ..llvm.function import Function, callee_of, definition, reached_from, renamed, used_by
from ..llvm.records import WORD, WORD_BYTES
from ..llvm.results import result_type
from . import digests
from .control import Origin
from .waits import Wait

GIVE_WAY = "triton_grf_give_way"
_FRAME, _POINT = Operand(GLOBAL, "%triton_grf.frame"), Operand(WORD, "%triton_grf.point")
_EFFECTS = frozenset(["", "load", "atomicrmw", "cmpxchg"])
_LOCATION = re.compile(r",? !(?:dbg|llvm\.loop) !\d+")


@dataclass(frozen=True)
class Frame:
    size_bytes: int
    # So many of its first words decide what a waiting program does next.
    deciding_words: int
    # Of each point at which the kernel goes on, from 1. At 0 it starts, and at any other returns.
    origins: tuple[Origin, ...]


def _room_bytes(kind: str) -> int:
    """Enough for any padding, in whole words."""
    if kind.startswith("{"):
        members = split(kind[1:-1].strip())
        return len(members) * max(map(_room_bytes, members))
    if kind.startswith("["):
        count, _, element = kind[1:-1].partition(" x ")
        return int(count) * _room_bytes(element)
    return max(WORD_BYTES, 1 << (size_bytes(kind) - 1).bit_length())


def _live_at(function: Function, labels: Sequence[str]) -> set[str]:
    """The names that are used after the start of one of these blocks, and defined before it."""
    defined = {label: function.sources([label]).keys() for label in function.blocks}
    live: dict[str, set[str]] = {}
    for label, block in function.blocks.items():
        used = {name for line in block.lines for name in used_by(line)}
        phis = (phi for target in block.successors for phi in function.blocks[target].phis)
        live[label] = used.union(phi.incoming[label] for phi in phis)
    values = set().union(*defined.values())
    live = {label: (used & values) - defined[label] for label, used in live.items()}
    before, pending = function.predecessors(), list(function.blocks)
    while pending:
        label = pending.pop()
        for source in before[label]:
            if new := live[label] - live[source] - defined[source]:
                live[source] |= new
                pending.append(source)
    return set().union(*(live[label] for label in labels))


def _deciding(function: Function, labels: Sequence[str]) -> set[str]:
    """The values that these blocks define and act on. A count of a wait's rounds is not one."""
    acting = [
        name
        for line in function.lines_of(labels)
        if definition(line)[1] in _EFFECTS or not (callee_of(line) or "llvm.").startswith("llvm.")
        for name in used_by(line)
    ]
    sources = function.sources(labels)
    return reached_from(acting, sources) & sources.keys()


class _Demoter:
    """Moves values to the frame: each is stored where it is defined, and loaded for a use."""

    def __init__(self, function: Function, kinds: dict[str, str]) -> None:
        self._function, self._kinds = function, kinds
        self.offsets: dict[str, int] = {}
        self.size_bytes = WORD_BYTES
        for name, kind in kinds.items():
            self.offsets[name] = self.size_bytes
            self.size_bytes += _room_bytes(kind)

    def _compute(self, lines: list[str], instruction: str) -> str:
        name = self._function.fresh_name()
        lines.append(f"  {name} = {instruction}")
        return name

    def _home(self, lines: list[str], name: str) -> tuple[str, str, str]:
        """Its type, the type that is kept, as SPIR-V keeps no booleans, and the operand for it."""
        kind = self._kinds[name]
        pointer = self._compute(lines, f"getelementptr i8, {_FRAME}, {WORD} {self.offsets[name]}")
        return kind, re.sub(r"\bi1(>?)$", r"i8\1", kind), f"{GLOBAL} {pointer}, align {WORD_BYTES}"

    def _store(self, lines: list[str], name: str) -> None:
        kind, kept, home = self._home(lines, name)
        value = name if kept == kind else self._compute(lines, f"zext {kind} {name} to {kept}")
        lines.append(f"  store {kept} {value}, {home}")

    def _load(self, lines: list[str], name: str) -> str:
        kind, kept, home = self._home(lines, name)
        value = self._compute(lines, f"load {kept}, {home}")
        if kept == kind:
            return value
        return self._compute(lines, f"icmp ne {kept} {value}, zeroinitializer")

    def rewrite(self, label: str) -> None:
        block, lines = self._function.blocks[label], list[str]()
        at_hand: dict[str, str] = {}

        def fetch(names: Sequence[str]) -> None:
            for name in names:
                if name in self._kinds and name not in at_hand:
                    at_hand[name] = self._load(lines, name)

        def keep(name: str) -> None:
            if name in self._kinds:
                self._store(lines, name)
                at_hand[name] = name

        for phi in block.phis:
            keep(phi.name)
        for line in block.lines:
            fetch(used_by(line))
            lines.append(renamed(line, at_hand))
            keep(definition(line)[0])
        terminator = lines.pop()
        for target in dict.fromkeys(block.successors):
            for phi in self._function.blocks[target].phis:
                fetch([phi.incoming[label]])
                phi.incoming[label] = renamed(phi.incoming[label], at_hand)
        block.lines = [*lines, terminator]


def _kinds_of(function: Function, names: set[str]) -> dict[str, str]:
    kinds = {phi.name: phi.kind for block in function.blocks.values() for phi in block.phis}
    for name, opcode, text in map(definition, function.lines_of(function.blocks)):
        if name in names and opcode != "alloca":
            kinds[name] = result_type(opcode, text)
    return {name: kind for name, kind in kinds.items() if name in names}


def make_resumable(kernel: Function, waits: Sequence[Wait], writers: set[str]) -> Frame:
    """It gets two more parameters: its frame, and the point at which to go on.

    It gives way before each pass through a wait, so that no program takes two pieces of work in a
    row. It also gives way after a poll has succeeded. Otherwise it could reach the next grid
    barrier before the others have left this one, and their polls would order them after it.
    """
    loops, headers = kernel.loops(), {wait.header for wait in waits}
    around = {label for labels in loops.values() if headers & set(labels) for label in labels}
    looping = [label for label in kernel.blocks if label in around]
    deciding = _deciding(kernel, looping)
    digests.track_writes(kernel, looping, writers)
    exits = {
        (label, target): wait.origin
        for wait in waits
        if wait.only_polls
        for label in loops[wait.header]
        for target in kernel.blocks[label].successors
        if target not in loops[wait.header]
    }
    pauses = {kernel.split_edge(*edge): origin for edge, origin in exits.items()}
    pauses |= {wait.header: wait.origin for wait in waits}
    resumptions = [kernel.split_block(label, 0) for label in pauses]
    kinds = _kinds_of(kernel, _live_at(kernel, resumptions))
    order = sorted(kinds, key=lambda name: name not in deciding)
    demoter = _Demoter(kernel, {name: kinds[name] for name in order})
    for label in kernel.blocks:
        demoter.rewrite(label)
    for point, label in enumerate(pauses, 1):
        call = f"  call spir_func void @{GIVE_WAY}({_FRAME}, {WORD} {point})"
        kernel.blocks[label].lines[-1:] = [call, "  ret void"]
    targets = enumerate([kernel.entry, *resumptions])
    cases = " ".join(f"{WORD} {point}, label {label}" for point, label in targets)
    kernel.add_entry(f"  switch {_POINT}, label {kernel.add_block('  ret void')} [ {cases} ]")
    kernel.add_parameter(_FRAME)
    kernel.add_parameter(_POINT)
    # Inlined lines have the locations of another function.
    kernel.notes = _LOCATION.sub("", kernel.notes)
    for block in kernel.blocks.values():
        block.lines = [_LOCATION.sub("", line) for line in block.lines]
    idle = (demoter.offsets[name] for name in order if name not in deciding)
    deciding_bytes = next(idle, demoter.size_bytes)
    return Frame(demoter.size_bytes, deciding_bytes // WORD_BYTES, tuple(pauses.values()))
