"""Checks what `tl.multiple_of`, `tl.max_contiguous` and `tl.max_constancy` promise the compiler."""

from __future__ import annotations

import re

import numpy

from ..ir.model import Op
from .bounds import Array, Bounds, dtype_of, is_float

_HINT = re.compile(r"tt\.(divisibility|contiguity|constancy) = dense<\[?([\d, ]+)\]?>")


def has_hints(op: Op) -> bool:
    return len(op.results) == 1 and _HINT.search(op.code) is not None


def _breaks_runs(rows: Array, length: int, step: int) -> Array:
    """For each program, whether some aligned run of this length does not rise by `step`."""
    runs = rows.reshape(len(rows), -1, min(length, rows.shape[-1]))
    return (numpy.diff(runs) != step).any((1, 2))


def breaks_hints(op: Op, value: Bounds) -> Array:
    """For each program, whether the op's result is not what its hints say."""
    result = op.results[0].type
    if is_float(value.low.dtype):
        return numpy.True_
    shape = result.shape or (1,)
    step = dtype_of(result.pointee()).itemsize if result.is_pointer else 1
    whole = value.spread(result.shape).low.reshape(-1, *shape)
    hints = {
        kind: numpy.broadcast_to([int(each) for each in numbers.split(",")], len(shape))
        for kind, numbers in _HINT.findall(op.code)
    }
    broken = numpy.full(len(whole), value.uncertain.any())
    for axis, length in enumerate(shape):
        rows = numpy.moveaxis(whole, 1 + axis, -1)
        if "constancy" in hints:
            broken |= _breaks_runs(rows, hints["constancy"][axis], 0)
        if "contiguity" in hints:
            broken |= _breaks_runs(rows, length := hints["contiguity"][axis], step)
        else:
            while _breaks_runs(rows, length, step).any():
                length //= 2
        if "divisibility" in hints:
            # It holds for the first element of each contiguous run.
            excess = rows[..., ::length] % hints["divisibility"][axis]
            broken |= excess.reshape(len(rows), -1).any(1)
    return broken
