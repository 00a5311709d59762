"""Finds the comparisons that `fold_true_cmpi` may decide from a range that is too narrow."""

from __future__ import annotations

from collections.abc import Iterator

from ..analysis.graph import reachable, reverse
from ..ir.effects import LOADS
from ..ir.model import Module, Op, Value
from .expressions import Expressions


def _misjudged_values(found: Expressions) -> Iterator[Value]:
    ops, nested = found.flow.ops, set[Op]()
    for loop in found.loops:
        if inner := [op for op in loop.walk() if op.name == "scf.for"][1:]:
            nested |= {loop, *inner}
    # The analysis simulates a loop for the first trip count that it computes, which may be too low.
    for value, (loop, _, _) in found.carried.items():
        if loop in nested or None in map(found.constant, loop.operands[:3]):
            yield from (value, *loop.results)
    # It takes -1 for a bin's greatest count.
    yield from (result for op in ops if op.name == "tt.histogram" for result in op.results)
    # It applies an assumption wherever the condition is computed, and not only where it is assumed.
    for block in (block for op in ops for block in op.blocks()):
        for assumption in (op for op in block.ops if op.name == "llvm.intr.assume"):
            condition = found.flow.definitions.get(assumption.operands[0])
            if condition and condition not in block.ops:
                yield from (each for each in condition.operands if found.constant(each) is None)


def misjudged_comparisons(module: Module) -> list[Op]:
    """Those that depend on such a value, and whose result is more than assumed."""
    found = Expressions(module)
    sources = found.flow.sources(lambda op: () if op.name in LOADS else op.operands)
    sources |= {index: loop.operands[:3] for index, loop in found.indices.items()}
    tainted = reachable(_misjudged_values(found), reverse(sources))
    return [
        op
        for op in found.flow.ops
        if op.name == "arith.cmpi"
        and op.results[0] in tainted
        and any(user.name != "llvm.intr.assume" for user in found.flow.users[op.results[0]])
    ]
