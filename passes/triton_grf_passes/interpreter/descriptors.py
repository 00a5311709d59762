"""Tensor descriptors and block pointers.

Each is held as a vector of integers: its base, whether it pads with NaN, and then its shape, its
strides and its offsets.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy

from ..ir.model import Op
from .bounds import Array, Bounds, any_of, exact, together
from .integers import Rule

_PADS_WITH_NAN = 2
# Triton requires this of a descriptor's base and outer strides.
_ALIGNMENT_BYTES = 16


def _vector(*parts: Bounds) -> Bounds:
    return together(lambda *x: numpy.stack(numpy.broadcast_arrays(*x), 1, dtype="int64"), *parts)


def _number(number: int) -> Bounds:
    return exact(numpy.array([number]))


def from_host(base: int, pads_with_nan: bool, sizes: Sequence[int]) -> Bounds:
    """`sizes` is the shape and then the strides."""
    return _vector(*map(_number, (base, int(pads_with_nan), *sizes, *[0] * (len(sizes) // 2))))


def pads_with_nan(op: Op) -> bool:
    return op.int_attribute("padding") == _PADS_WITH_NAN


def _make_descriptor(op: Op, base: Bounds, *sizes: Bounds) -> Bounds:
    return _vector(base, _number(int(pads_with_nan(op))), *sizes, *[_number(0)] * (len(sizes) // 2))


def advance(vector: Bounds, *offsets: Bounds) -> Bounds:
    steps = _vector(*[_number(0)] * (vector.low.shape[1] - len(offsets)), *offsets)
    return exact(vector.low + steps.low).unknown_where(vector.uncertain | steps.uncertain)


RULES: dict[str, Rule] = {
    "tt.make_tensor_descriptor": _make_descriptor,
    "tt.make_tensor_ptr": lambda op, base, *sizes: _vector(base, _number(0), *sizes),
    "tt.advance": lambda op, vector, *offsets: advance(vector, *offsets),
}


class Tile(NamedTuple):
    """The elements that one access names. Each array's first axis is the program's."""

    addresses: Array
    # For each of the tile's axes, where an index is within the shape.
    inside: list[Array]
    pads_with_nan: Array
    # The descriptor is unknown, or breaks Triton's rules for one.
    is_invalid: Array


def tile(
    vector: Bounds, shape: Sequence[int], dtype: Any, *, is_descriptor: bool, rows: Array = None
) -> Tile:
    """With `rows`, those are the indices along the first axis."""
    rank = (vector.low.shape[1] - 2) // 3
    shape = (*[1] * (rank - len(shape)), *shape)
    base, is_nan, *sizes = vector.low.T.reshape(-1, len(vector.low), *[1] * rank)
    addresses, inside = base, []
    for axis, length in enumerate(shape):
        steps = rows if axis == 0 and rows is not None else numpy.arange(length)[None]
        placed = [length if each == axis else 1 for each in range(rank)]
        indices = sizes[2 * rank + axis] + steps.reshape(-1, *placed)
        addresses = addresses + indices * (sizes[rank + axis] * dtype.itemsize)
        inside.append((indices >= 0) & (indices < sizes[axis]))
    invalid = numpy.full(base.shape, vector.uncertain.any())
    if is_descriptor:
        *outer, innermost = sizes[rank : 2 * rank]
        aligned = (base, *(stride * dtype.itemsize for stride in outer))
        invalid |= any_of(each % _ALIGNMENT_BYTES != 0 for each in aligned) | (innermost != 1)
    return Tile(addresses, inside, is_nan != 0, invalid)
