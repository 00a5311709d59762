"""Branches on which a work-group's warps could disagree, and then wait for one another for ever."""

from __future__ import annotations

from ..ir.effects import LOADS, has_known_effects, may_write
from ..ir.model import Op, Value
from .pointers import buffers_of

# How many of each one's operands decide where it goes. A callee may branch on any of its own.
_DECIDING = {"scf.if": 1, "scf.condition": 1, "cf.cond_br": 1, "scf.for": 3, "tt.call": None}


def contested_branch(function: Op) -> Op | None:
    """One that depends on a load from a buffer that the function, in any program, may write."""
    ops, buffers = list(function.walk()), buffers_of(function)
    written: set[Value] = set()
    for op in filter(may_write, ops):
        written.update(*map(buffers, op.operands[:1] if has_known_effects(op) else op.operands))
    loads = (op for op in ops if op.name in LOADS and op.operands)
    pending = [value for op in loads if buffers(op.operands[0]) & written for value in op.results]
    flows, contested = _flows(ops), set(pending)
    while pending:
        reached = flows.get(pending.pop(), set()) - contested
        contested |= reached
        pending += reached
    for op in ops:
        if op.name in _DECIDING and contested.intersection(op.operands[: _DECIDING[op.name]]):
            return op
    return None


def _flows(ops: list[Op]) -> dict[Value, set[Value]]:
    """What each value may pass into. All that a region takes or yields reaches all it binds."""
    flows: dict[Value, set[Value]] = {}
    for op in ops:
        blocks = list(op.blocks())
        # A function's own arguments come from its caller, and a loop's counter from its bounds.
        own = len(blocks[0].arguments) if op.name == "tt.func" and blocks else op.name == "scf.for"
        bound = [value for block in blocks for value in block.arguments][own:]
        yielded = [value for block in blocks for last in block.ops[-1:] for value in last.operands]
        for source in (*op.operands, *yielded):
            flows.setdefault(source, set()).update(op.results, bound)
    return flows
