"""Finds masks that are known to be false for whole registers, whose loads LLVM then removes.

A row of 5,000 in a block of 8,192 takes five eighths of the block's registers, if the 5,000 is a
constant.
"""

from __future__ import annotations

from ..ir.effects import is_elementwise
from ..ir.model import Value
from .liveness import Step, Tensor


def used_fractions(steps: list[Step]) -> dict[Tensor, float]:
    """For each tensor that does not need all of its registers, the fraction that it needs."""
    fractions: dict[Tensor, float] = {}
    constants: dict[Value, int] = {}
    for step in steps:
        op = step.op
        if (number := op.int_constant) is not None and number >= 0:
            constants.update(dict.fromkeys(op.results, number))
        if len(step.writes) != 1 or not step.reads:
            continue
        result, fraction = step.writes[0], 1.0
        if op.name == "arith.cmpi" and op.code.startswith(" slt") and op.operands[-1] in constants:
            fraction = _fraction_below(step.reads[0], constants[op.operands[-1]])
        elif op.name == "tt.load" or (op.name == "arith.andi" and _is_mask(result)):
            fraction = min((fractions.get(r, 1.0) for r in step.reads if _is_mask(r)), default=1)
        elif is_elementwise(op) and not _is_mask(result):
            data = [r for r in step.reads if not r.is_generated and r.varying == result.varying]
            fraction = max((fractions.get(read, 1.0) for read in data), default=1)
        if fraction < 1:
            fractions[result] = fraction
    return fractions


def _is_mask(tensor: Tensor) -> bool:
    return tensor.value.type.element == "i1"


def _fraction_below(index: Tensor, bound: int) -> float:
    if index.op.name != "tt.make_range" or index.op.int_attribute("start") != 0:
        return 1.0
    extent, axis = index.value.type.shape[0], index.share.axes[0]
    tiles = axis.count_per_lane // axis.run
    return -(-bound * tiles // extent) / tiles if tiles else 1.0
