"""The interpreter's values: for each element, the least and the greatest that Triton allows."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import ml_dtypes
import numpy

from ..ir.types import Type

Array = Any
_FLOATS = {
    "f64": numpy.float64,
    "f32": numpy.float32,
    "f16": numpy.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
}
_INTEGERS = {"i1": "bool", "i8": "int8", "i16": "int16", "i32": "int32", "i64": "int64"}


class NotInterpreted(Exception):
    """The interpreter cannot say what this launch means. The message says why."""


def dtype_of(value_type: Type) -> Any:
    """NumPy's type for an element as it is stored. An address is an int64."""
    name = "i64" if value_type.is_address else value_type.element
    if name not in _FLOATS and name not in _INTEGERS:
        raise NotInterpreted(f"it has the type {name}")
    return numpy.dtype(_FLOATS.get(name) or _INTEGERS[name])


def is_float(dtype: Any) -> bool:
    return dtype.kind not in "biu"


class Bounds(NamedTuple):
    """Two arrays, which are one object if every element is exact.

    The first axis is the program's. Any axis may have size 1 where its elements are all equal.
    Floats are held as float64. One that is surely NaN is NaN in both arrays, and one that may be
    anything, even NaN, runs from -inf to inf. An integer is either exact or unknown, and is unknown
    where the arrays differ.
    """

    low: Array
    high: Array

    @property
    def is_exact(self) -> bool:
        return self.low is self.high

    @property
    def uncertain(self) -> Array:
        """Where more than one value is allowed."""
        if self.is_exact:
            return numpy.False_
        return self.low < self.high if is_float(self.low.dtype) else self.low != self.high

    @property
    def unbounded(self) -> Array:
        """Where a float's range is infinite."""
        return numpy.False_ if self.is_exact else self.high - self.low == numpy.inf

    def map(self, function: Callable[[Array], Array]) -> Bounds:
        """Apply a function that moves elements, or that never decreases."""
        low = function(self.low)
        return Bounds(low, low if self.is_exact else function(self.high))

    def spread(self, shape: tuple[int, ...]) -> Bounds:
        """With every element of `shape` written out, for each program that it has."""
        return self.map(lambda array: numpy.broadcast_to(array, (len(array), *shape)))

    def unknown_where(self, mask: Array) -> Bounds:
        if not mask.any():
            return self
        if is_float(self.low.dtype):
            return Bounds(
                numpy.where(mask, -numpy.inf, self.low), numpy.where(mask, numpy.inf, self.high)
            )
        high = numpy.where(mask, ~self.low, self.high)
        return Bounds(numpy.broadcast_to(self.low, high.shape), high)


def exact(array: Array) -> Bounds:
    return Bounds(array, array)


def filled(value_type: Type, number: float) -> Bounds:
    dtype = dtype_of(value_type)
    shape = (1,) * (1 + len(value_type.shape))
    return exact(numpy.full(shape, number, numpy.float64 if is_float(dtype) else dtype))


def unknown(value_type: Type) -> Bounds:
    return filled(value_type, 0).unknown_where(numpy.True_)


def any_of(masks: Iterable[Array]) -> Array:
    return functools.reduce(operator.or_, masks, numpy.False_)


def together(function: Callable[..., Array], *values: Bounds) -> Bounds:
    """As `Bounds.map`, for a function of several arrays."""
    low = function(*(value.low for value in values))
    if all(value.is_exact for value in values):
        return exact(low)
    return Bounds(low, function(*(value.high for value in values)))


def where(mask: Array, chosen: Bounds, other: Bounds) -> Bounds:
    return together(functools.partial(numpy.where, mask), chosen, other)


def either(first: Bounds, second: Bounds) -> Bounds:
    """What allows both values."""
    if not is_float(first.low.dtype):
        return first.unknown_where(second.uncertain | (first.low != second.low))
    hull = Bounds(numpy.minimum(first.low, second.low), numpy.maximum(first.high, second.high))
    return hull.unknown_where(numpy.isnan(first.low) != numpy.isnan(second.low))


def select(condition: Bounds, chosen: Bounds, other: Bounds) -> Bounds:
    """The condition may have fewer axes than the values, and then applies to whole tensors."""
    missing = (1,) * (chosen.low.ndim - condition.low.ndim)
    condition = condition.map(lambda array: array.reshape(array.shape + missing))
    result = where(condition.low, chosen, other)
    if (uncertain := condition.uncertain).any():
        return where(uncertain, either(chosen, other), result)
    return result


def allows(expected: Bounds, actual: Array) -> Array:
    """Where `actual` is within the bounds, or for a float no further outside than they are wide."""
    if not is_float(actual.dtype):
        return expected.uncertain | (expected.low == actual)
    margin = numpy.where(expected.uncertain, expected.high - expected.low, 0)
    inside = (expected.low - margin <= actual) & (actual <= expected.high + margin)
    return inside | expected.unbounded | (numpy.isnan(expected.low) & numpy.isnan(actual))
