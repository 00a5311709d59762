"""Finds the loads that Intel's passes may move past a write, and puts them back."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator

from ..analysis.dataflow import Dataflow
from ..analysis.graph import reachable
from ..ir.effects import ATOMICS, BARRIERS, DOTS, LOADS, STORES
from ..ir.model import Block, Module, Op
from ..ir.passes import Pass
from . import marks
from .expressions import body_of

_WRITES = STORES | ATOMICS | {"tt.descriptor_reduce", "tt.descriptor_scatter"}
_ORDERED = _WRITES | BARRIERS
_LOOPS = ("scf.for", "scf.while")


def _inside(ops: Iterable[Op], names: Iterable[str]) -> list[Op]:
    """The ops with these names, among `ops` and in their regions."""
    return [inner for op in ops for inner in op.walk() if inner.name in names]


def _element(op: Op) -> str:
    """The type of the elements that an access reads or writes."""
    data = op.results[0] if op.results else op.operands[1 if op.name == "tt.store" else -1]
    return data.type.element


def _may_overlap(flow: Dataflow, loads: Iterable[Op], writes: Iterable[Op]) -> bool:
    """Two arguments may be one tensor, so only different types are taken to be apart."""
    return any(
        _element(load) == _element(write)
        or {*flow.buffers(load.operands[0])} & {*flow.buffers(write.operands[0])}
        for load, write in itertools.product(loads, writes)
    )


def _pipelined_loops(flow: Dataflow) -> Iterator[list[Op]]:
    """The bodies of the loops that may be pipelined, and that write."""
    for body in (body_of(op) for op in flow.ops if op.name == "scf.for"):
        if _inside(body, _ORDERED) and not _inside(body, _LOOPS):
            yield body


def loads_after_writes(module: Module) -> list[Op]:
    """All accesses and barriers of each loop in which a load follows a write that it may see.

    `pipeline` puts a loop's loads first. A write before a barrier may be another iteration's.
    """
    flow, found = Dataflow(module), []
    for body in _pipelined_loops(flow):
        accesses = [op for op in body if _inside([op], LOADS | _ORDERED)]
        late = itertools.dropwhile(lambda op: not _inside([op], _ORDERED), accesses)
        if _may_overlap(flow, _inside(list(late)[1:], LOADS), _inside(body, _WRITES)):
            found += accesses
    return found


def _predecessors(block: Block, numbers: dict[Op, int]) -> dict[Op, list[Op]]:
    """For each access, those that came before it in the source and must stay before it."""
    accesses = [op for op in block.ops if op in numbers and _inside([op], LOADS | _ORDERED)]
    ordered = {op for op in accesses if _inside([op], _ORDERED)}
    return {
        op: [each for each in accesses if numbers[each] < numbers[op] and {op, each} & ordered]
        for op in accesses
    }


def _loop_bodies(module: Module) -> list[Block]:
    return [op.regions[0][0] for op in module.walk() if op.name == "scf.for"]


def reordered(before: Module, after: Module) -> list[int]:
    """The numbers of the marked accesses that have overtaken one that they must follow."""
    numbers = marks.numbers(after)
    return sorted(
        numbers[op]
        for block in _loop_bodies(after)
        for op, earlier in _predecessors(block, numbers).items()
        if any(block.ops.index(each) > block.ops.index(op) for each in earlier)
    )


class RestoreAccessOrder(Pass):
    """Put the marked accesses of each loop back in the order of their marks, keeping prefetches."""

    name = "restore-access-order"

    def run(self, module: Module) -> None:
        numbers = marks.numbers(module)
        for block in _loop_bodies(module):
            earlier = _predecessors(block, numbers)
            definitions = {value: op for op in block.ops for value in op.results}
            needs = {
                op: [
                    definitions[v] for each in op.walk() for v in each.operands if v in definitions
                ]
                + earlier.get(op, [])
                for op in block.ops
            }
            placed: dict[Op, None] = {}
            pending = block.ops[::-1]
            while pending:
                missing = [op for op in needs[pending[-1]] if op not in placed]
                pending += missing[::-1]
                if not missing:
                    placed.setdefault(pending.pop())
            block.ops = list(placed)
        marks.unmark(module)


def accesses_run_ahead(module: Module) -> list[Op]:
    """The loads whose address comes from an atomic, or from memory that their loop may write.

    `pipeline` computes a prefetched load's address, with all that it needs, iterations ahead.
    """
    flow, found = Dataflow(module), []
    for body in _pipelined_loops(flow):
        sources = {
            result: [value for each in op.walk() for value in each.operands]
            for op in body
            for result in op.results
        }
        for load in (op for op in body if op.name in LOADS and len(op.results[0].type.shape) > 1):
            needed = [
                flow.definitions[v] for v in reachable(load.operands, sources) if v in sources
            ]
            writes = _inside(body, _WRITES)
            if _inside(needed, _WRITES) or _may_overlap(flow, _inside(needed, LOADS), writes):
                found.append(load)
    return found


def loads_sunk_past_writes(module: Module) -> list[Op]:
    """The tiles, loaded before a loop with a dot, whose memory may be written before that ends.

    `reduce_variable_liveness` loads a large one again in each iteration.
    """
    flow, found = Dataflow(module), dict[Op, None]()
    for loop in (op for op in flow.ops if op.name == "scf.for" and _inside([op], DOTS)):
        start = flow.ops.index(loop)
        end = start + len(list(loop.walk()))
        for index, load in enumerate(flow.ops[:start]):
            if load.name in LOADS and len(load.results[0].type.shape) == 2:
                writes = (op for op in flow.ops[index:end] if op.name in _WRITES)
                if _may_overlap(flow, [load], writes):
                    found[load] = None
    return list(found)


def distributed_loops(module: Module) -> list[Op]:
    """The loops with several dots that carry more than their accumulators.

    `loop_distribute` gives each dot a loop of its own, in which the other values never change.
    """
    loops = (op for op in module.walk() if op.name == "scf.for")
    return [loop for loop in loops if len(loop.results) > len(_inside([loop], DOTS)) > 1]
