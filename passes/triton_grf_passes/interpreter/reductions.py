"""Reductions and scans, whose order of combining Triton leaves open."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import ml_dtypes
import numpy

from ..ir.model import Op
from .bounds import Array, Bounds, dtype_of, either, together
from .floats import absolute, either_zero, is_negative_zero
from .rounding import around, sum_error

# Takes the left operands and then the right ones, all of one shape.
Combine = Callable[[Sequence[Bounds]], list[Bounds]]


def _only_step(op: Op) -> str | None:
    """The name of the op that the combiner consists of, if it is one op on the two arguments."""
    (block, *others), count = op.blocks(), len(op.operands)
    if others or count != 1 or len(block.ops) != 2 or block.ops[1].operands != block.ops[0].results:
        return None
    return block.ops[0].name if {*block.ops[0].operands} == {*block.arguments} else None


def _sum(value: Bounds, dtype: Any, add: Callable[[Array], Array]) -> Bounds:
    sizes = absolute(value).high
    # Adding a zero rounds nothing.
    magnitude, roundings = add(sizes), (add(sizes != 0) - 1).clip(0)
    result = around(value.map(add), sum_error(magnitude, roundings, dtype, value))
    if (negative_zeros := is_negative_zero(value)).any():
        result = either_zero(result, add(negative_zeros) > 0)
    doubtful = (magnitude > float(ml_dtypes.finfo(dtype).max)) & numpy.isfinite(magnitude)
    if (unbounded := value.unbounded).any():
        doubtful = doubtful | (add(unbounded) > 0)
    return result.unknown_where(doubtful)


def _along_last_axis(op: Op, operands: Sequence[Bounds]) -> tuple[list[Bounds], int]:
    axis = 1 + (op.int_attribute("axis") or 0)
    shape = (max(len(each.low) for each in operands), *op.operands[0].type.shape)
    moved = [
        v.map(lambda x: numpy.moveaxis(numpy.broadcast_to(x, shape), axis, -1)) for v in operands
    ]
    return moved, axis


def _parts(values: Sequence[Bounds], part: slice | int) -> list[Bounds]:
    return [each.map(lambda x: x[..., part]) for each in values]


def reduce(op: Op, operands: Sequence[Bounds], combine: Combine) -> list[Bounds]:
    """A user's combiner gets each pair in both orders, in case its result depends on that."""
    (values, _), step = _along_last_axis(op, operands), _only_step(op)
    if step == "arith.addf":
        return [_sum(values[0], dtype_of(op.operands[0].type), lambda x: x.sum(-1))]
    while half := values[0].low.shape[-1] // 2:
        left, right = _parts(values, slice(half)), _parts(values, slice(half, None))
        values = combine(left + right)
        if not step:
            values = list(map(either, values, combine(right + left)))
    return _parts(values, 0)


def scan(op: Op, operands: Sequence[Bounds], combine: Combine) -> list[Bounds]:
    values, axis = _along_last_axis(op, operands)
    order = slice(None, None, -1 if "reverse = true" in op.code else 1)
    values, distance = _parts(values, order), 1
    if _only_step(op) == "arith.addf":
        values = [_sum(values[0], dtype_of(op.operands[0].type), lambda x: x.cumsum(-1))]
    else:
        while distance < values[0].low.shape[-1]:
            pairs = _parts(values, slice(-distance)) + _parts(values, slice(distance, None))
            done = zip(_parts(values, slice(distance)), combine(pairs), strict=True)
            values = [together(lambda *x: numpy.concatenate(x, -1), *each) for each in done]
            distance *= 2
    return [each.map(lambda x: numpy.moveaxis(x, -1, axis)) for each in _parts(values, order)]
