"""Widens bounds by the rounding errors that Triton allows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy

from .bounds import Array, Bounds

Predicate = Callable[[Array], Array]
# The compilers may fuse and regroup float32 and float64 arithmetic, so it gets this many ulps.
_WIDE_ULPS = 4


def ulp(dtype: Any) -> float:
    """The relative error of one operation, in any rounding mode."""
    return float(ml_dtypes.finfo(dtype).eps)


def _is_small_integer(values: Array, dtype: Any) -> Array:
    return (values == numpy.rint(values)) & (numpy.abs(values) * ulp(dtype) < 1)


def _error(values: Array, dtype: Any, relative: float, is_exact: Predicate | None) -> Array:
    limits, size = ml_dtypes.finfo(dtype), numpy.abs(values)
    error = numpy.minimum(size, float(limits.max)) * relative
    if is_exact and dtype != numpy.float64:
        error *= ~is_exact(values)
    if (is_small := size < float(limits.tiny)).any():
        # Subnormal numbers may be flushed to zero, except in float16.
        step = limits.smallest_subnormal if dtype == numpy.float16 else limits.tiny
        error = numpy.where(is_small & (size > 0), float(step), error)
    return error


def widened(
    value: Bounds, dtype: Any, relative: float, is_exact: Predicate | None = None
) -> Bounds:
    """A bound for which `is_exact` holds stays as it is."""
    below = _error(value.low, dtype, relative, is_exact)
    if value.is_exact and not below.any():
        return value
    above = below if value.is_exact else _error(value.high, dtype, relative, is_exact)
    low, high, most = value.low - below, value.high + above, float(ml_dtypes.finfo(dtype).max)
    return Bounds(
        numpy.where(low < -most, -numpy.inf, low), numpy.where(high > most, numpy.inf, high)
    )


def rounded(value: Bounds, dtype: Any, steps: int = 1) -> Bounds:
    """The result of an operation whose rounding is correct, if the compiler does not leave it out.

    `steps` above 1 is for a result that may be rounded so many times, in another order.
    """
    ulps = steps * (_WIDE_ULPS if dtype.itemsize >= 4 else 1)

    def is_exact(bound: Array) -> Array:
        return bound.astype(dtype) == bound if steps == 1 else _is_small_integer(bound, dtype)

    return widened(value, dtype, ulps * ulp(dtype), is_exact)


def sum_error(magnitude: Array, count: Any, dtype: Any, *terms: Bounds) -> Array:
    """The error of summing `count` terms in any order. `magnitude` is the sum of their sizes.

    It is zero for whole numbers whose partial sums all fit the type.
    """
    error = magnitude * (count * ulp(dtype) / 2) + (magnitude > 0) * _flushed(dtype) * count
    if all(
        (each.low == numpy.rint(each.high)).all() and not each.uncertain.any() for each in terms
    ):
        return numpy.where(magnitude * ulp(dtype) < 1, 0, error)
    return error


def _flushed(dtype: Any) -> float:
    return float(ml_dtypes.finfo(dtype).tiny)


def around(value: Bounds, error: Array) -> Bounds:
    """A bound that is infinite or NaN stays so."""
    if not error.any():
        return value
    error = numpy.where(numpy.isfinite(error), error, 0)
    return Bounds(value.low - error, value.high + error)
