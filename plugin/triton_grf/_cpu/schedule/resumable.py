"""Turns a kernel into a coroutine: it returns wherever it waits, and resumes when called again.

Each work-item has a frame: a word that says where it resumes, then the values that it needs there.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from triton_grf_passes.analysis.graph import reachable
from triton_grf_passes.ir.types import split_list

from ..llvm.emit import Body, Value
from ..llvm.function import Block, Function
from ..llvm.instruction import Operand, rename
from ..llvm.module import BARRIERS, Module
from ..llvm.types import GLOBAL, WORD, WORD_BYTES, size_bytes
from ..models.built_ins import CLOCK
from . import hashes
from .control import WaitSite
from .waits import Wait

YIELD, HAS_YIELDED = "triton_grf_yield", "triton_grf_has_yielded"
_FRAME, _POINT = Operand(GLOBAL, "%triton_grf.frame"), Operand(WORD, "%triton_grf.point")
_LOCATION = re.compile(r",? !(?:dbg|llvm\.loop) !\d+")
# A clock counts as a write, because a loop that reads one may end although memory stays the same.
_OPAQUE_CALL = re.compile(f"(?i)block_?(?:store|write)|{CLOCK}")


@dataclass(frozen=True)
class Frame:
    size_bytes: int
    # This many words at its start decide what a waiting program does next.
    deciding_words: int
    # The site of each resume point, from 1. At point 0 the kernel starts, and at any other returns.
    sites: tuple[WaitSite, ...]


def _padded_bytes(ty: str) -> int:
    """Enough for a value of this type with any padding, in whole words."""
    if ty.startswith("{"):
        members = split_list(ty[1:-1])
        return len(members) * max(map(_padded_bytes, members))
    if ty.startswith("["):
        count, _, element = ty[1:-1].partition(" x ")
        return int(count) * _padded_bytes(element)
    return max(WORD_BYTES, 1 << (size_bytes(ty) - 1).bit_length())


def _live_types(function: Function, labels: Sequence[str]) -> dict[str, str]:
    """The type of each value that is live at the start of one of these blocks."""
    defined = {label: function.sources([label]).keys() for label in function.blocks}
    values, live = set().union(*defined.values()), dict[str, set[str]]()
    for label, block in function.blocks.items():
        used = {name for each in block.instructions for name in each.uses}
        phis = (phi for target in block.successors for phi in function.blocks[target].phis)
        live[label] = (used.union(phi.incoming[label] for phi in phis) & values) - defined[label]
    before, pending = function.predecessors(), list(function.blocks)
    while pending:
        label = pending.pop()
        for source in before[label]:
            if new := live[label] - live[source] - defined[source]:
                live[source] |= new
                pending.append(source)
    names = set().union(*(live[label] for label in labels))
    types = {p.name: p.type for b in function.blocks.values() for p in b.phis if p.name in names}
    results = (each for each in function.instructions() if each.result in names)
    return types | {each.result: each.type for each in results if each.opcode != "alloca"}


def _deciding(function: Function, labels: Sequence[str]) -> set[str]:
    """The values that these blocks define and act on. A count of a wait's polls is not one."""
    acting = [
        name
        for each in function.instructions(labels)
        if not each.result
        or each.opcode in ("load", "atomicrmw", "cmpxchg")
        or (each.callee and not each.callee.startswith("llvm."))
        for name in each.uses
    ]
    sources = function.sources(labels)
    return reachable(acting, sources) & sources.keys()


class _Demoter:
    """Moves values to the frame: each is stored where it is defined, and loaded for a use."""

    def __init__(self, function: Function, types: dict[str, str]) -> None:
        self._function, self._types = function, types
        self._body = Body("", "void", [], f"{function.fresh_name()}.")
        self.offsets: dict[str, int] = {}
        self.size_bytes = WORD_BYTES
        for name, ty in types.items():
            self.offsets[name] = self.size_bytes
            self.size_bytes += _padded_bytes(ty)

    def _slot(self, name: str) -> tuple[str, str]:
        """The type in memory, as SPIR-V stores no booleans, and the operand for its address."""
        pointer = self._body.value(_FRAME).at(self.offsets[name])
        return re.sub(r"\bi1(>?)$", r"i8\1", self._types[name]), f"{pointer}, align {WORD_BYTES}"

    def rewrite(self, label: str, block: Block) -> None:
        body, loaded = self._body, dict[str, str]()

        def load(name: str) -> None:
            if name in self._types and name not in loaded:
                ty, address = self._slot(name)
                value = body.compute(ty, f"load {ty}, {address}")
                loaded[name] = (value if ty == self._types[name] else value.differs(0)).name

        def store(name: str) -> None:
            if name in self._types:
                ty, address = self._slot(name)
                body.do(f"store {Value(body, self._types[name], name).cast('zext', ty)}, {address}")
                loaded[name] = name

        for phi in block.phis:
            store(phi.name)
        for each in block.instructions:
            for name in each.uses:
                load(name)
            if each is block.instructions[-1]:
                for target in dict.fromkeys(block.successors):
                    for phi in self._function.blocks[target].phis:
                        load(phi.incoming[label])
                        phi.incoming[label] = rename(phi.incoming[label], loaded)
            body.do(each.renamed(loaded))
            store(each.result)
        block.instructions = body.take()


def _opaque_calls(module: Module) -> set[str]:
    """The functions that may change what a waiting loop sees, in a way that is not hashed."""
    names = set()
    for function in module.functions:
        for each in function.instructions():
            if each.access and each.access.opcode != "load":
                names.add(function.name)
            elif _OPAQUE_CALL.search(each.function_name):
                names.add(each.callee)
    return module.with_callers(names)


def _add_yield_points(kernel: Function, waits: Sequence[Wait]) -> dict[str, WaitSite]:
    """The blocks at whose start the kernel is to yield.

    It yields before each pass through a wait, so that no program takes two pieces of work in a row.
    It also yields after a poll has succeeded. Otherwise it could reach the next grid barrier before
    the other programs have left this one, and their polls would order them after it.
    """
    loops, points = kernel.loops(), {wait.header: wait.site for wait in waits}
    exits = {
        (label, target): wait.site
        for wait in waits
        if wait.only_polls
        for label in loops[wait.header]
        for target in kernel.blocks[label].successors
        if target not in loops[wait.header]
    }
    points |= {kernel.split_edge(*edge): site for edge, site in exits.items()}
    # In `tl.atomic_poll` only the first work-item polls. The others, which run after it, must then
    # yield too, before the barrier at which they wait for it.
    barriers = {
        barrier: wait.site
        for wait in waits
        if not wait.is_collective
        for barrier in kernel.next_calls({(wait.header, 0)}, BARRIERS)
    }
    for barrier in sorted(barriers, reverse=True):
        test = kernel.split_block(*barrier)
        pause = kernel.add_block(f"br label {test}")
        kernel.branch_if((test, 0), HAS_YIELDED, pause)
        points[pause] = barriers[barrier]
    return points


def make_resumable(module: Module, waits: Sequence[Wait]) -> Frame:
    """The kernel gets two more parameters: its frame, and the point at which to resume."""
    kernel, headers = module.kernel, {wait.header for wait in waits}
    around = {label for body in kernel.loops().values() if headers & set(body) for label in body}
    looping = [label for label in kernel.blocks if label in around]
    deciding = _deciding(kernel, looping)
    hashes.track_writes(kernel, looping, _opaque_calls(module))
    points = _add_yield_points(kernel, waits)
    resumptions = [kernel.split_block(label, 0) for label in points]
    types = _live_types(kernel, resumptions)
    order = sorted(types, key=lambda name: name not in deciding)
    demoter = _Demoter(kernel, {name: types[name] for name in order})
    for label, block in kernel.blocks.items():
        demoter.rewrite(label, block)
    for point, label in enumerate(points, 1):
        call = f"call spir_func void @{YIELD}({_FRAME}, {WORD} {point})"
        kernel.blocks[label].terminate(call, "ret void")
    targets = enumerate([kernel.entry, *resumptions])
    cases = " ".join(f"{WORD} {point}, label {label}" for point, label in targets)
    kernel.add_entry(f"switch {_POINT}, label {kernel.add_block('ret void')} [ {cases} ]")
    kernel.add_parameter(_FRAME)
    kernel.add_parameter(_POINT)
    # Inlined instructions have the debug locations of another function.
    kernel.attributes = _LOCATION.sub("", kernel.attributes)
    kernel.rewrite(lambda each, body: body.do(replace(each, metadata="")))
    others = (demoter.offsets[name] for name in order if name not in deciding)
    deciding_bytes = next(others, demoter.size_bytes)
    return Frame(demoter.size_bytes, deciding_bytes // WORD_BYTES, tuple(points.values()))
