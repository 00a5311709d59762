"""The elementwise ops on floats, and the conversions to and from them."""

from __future__ import annotations

import functools
import itertools
import math
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

import ml_dtypes
import numpy

from ..ir.model import Op
from . import integers
from .bounds import Array, Bounds, any_of, dtype_of, either, exact, is_float, unknown
from .integers import Rule
from .rounding import around, rounded, ulp, widened

# Division and the math functions are approximate. No library's error is near this many ulps.
_APPROXIMATE_ULPS = 64
_LIBRARY_FUNCTION = re.compile(r'symbol = "__(?:imf|nv|ocml)_(\w+)"')
_erf = numpy.vectorize(math.erf, otypes=[float])
_INCREASING: dict[str, Callable[[Array], Array]] = {
    **{name: getattr(numpy, name) for name in "exp exp2 expm1 sqrt cbrt sinh".split()},
    **{name: getattr(numpy, name) for name in "log log2 log10 log1p tanh".split()},
    **{f"a{name}": getattr(numpy, f"arc{name}") for name in "sin tan sinh cosh tanh".split()},
    "erf": _erf,
}
# Fast forms of these have an absolute error, which is large beside a result near zero.
_ABSOLUTE_ERROR = ("log", "log2", "log10", "tanh", "erf")
_TO_WHOLE: dict[str, Callable[[Array], Array]] = {
    **{name: getattr(numpy, name) for name in ("floor", "ceil", "trunc", "rint")},
    "nearbyint": numpy.rint,
    "round": lambda x: numpy.trunc(x + numpy.copysign(0.5, x)),
}


def _dtype(op: Op) -> Any:
    return dtype_of(op.results[0].type)


def _ends(value: Bounds) -> Sequence[Array]:
    return value[:1] if value.is_exact else value


def at_corners(function: Callable[..., Array], *operands: Bounds) -> Bounds:
    """The range of a function that is monotonic in each operand."""
    results = [function(*ends) for ends in itertools.product(*map(_ends, operands))]
    if len(results) == 1:
        return exact(results[0])
    low, high = (functools.reduce(pick, results) for pick in (numpy.minimum, numpy.maximum))
    doubtful = any_of(each.unbounded for each in operands)
    if (is_nan := numpy.isnan(low)).any():
        doubtful = doubtful | is_nan & any_of(~numpy.isnan(each) for each in results)
    return Bounds(low, high).unknown_where(doubtful)


def _arithmetic(function: Callable[..., Array]) -> Callable[..., Bounds]:
    def apply(op: Op, *operands: Bounds, steps: int = 1) -> Bounds:
        return rounded(at_corners(function, *operands), _dtype(op), steps)

    return apply


def _approximate(op: Op, value: Bounds) -> Bounds:
    """A narrow type's function is computed in float32, and then rounded."""
    dtype = _dtype(op)
    wide = dtype if dtype.itemsize >= 4 else numpy.dtype(numpy.float32)
    value = widened(value, wide, _APPROXIMATE_ULPS * ulp(wide))
    return value if wide == dtype else rounded(value, dtype)


def _absolute_error(op: Op) -> Array:
    return numpy.float64(_APPROXIMATE_ULPS * min(ulp(_dtype(op)), ulp(numpy.float32)))


def _holds_zero(value: Bounds) -> Array:
    return value.uncertain & (value.low <= 0) & (value.high >= 0)


def _divide(op: Op, dividend: Bounds, divisor: Bounds) -> Bounds:
    quotient = _approximate(op, at_corners(operator.truediv, dividend, divisor))
    # A quotient may be computed with the divisor's reciprocal, which must then be a normal number.
    size, limits = numpy.abs(divisor.low), ml_dtypes.finfo(numpy.promote_types("f4", _dtype(op)))
    is_extreme = (size > 1 / float(limits.tiny)) & (size < numpy.inf)
    return quotient.unknown_where(
        _holds_zero(divisor) | is_extreme | (size > 0) & (size < limits.tiny)
    )


def absolute(value: Bounds) -> Bounds:
    result = at_corners(numpy.abs, value)
    if value.is_exact:
        return result
    return Bounds(numpy.where(_holds_zero(value) & ~value.unbounded, 0, result.low), result.high)


def _function(name: str, op: Op, *operands: Bounds) -> Bounds:
    value = operands[0]
    if name in _TO_WHOLE:
        return value.map(_TO_WHOLE[name])
    if name in _INCREASING:
        result = _approximate(op, at_corners(_INCREASING[name], value))
        return around(result, _absolute_error(op)) if name in _ABSOLUTE_ERROR else result
    if name == "rsqrt":
        return _approximate(op, at_corners(lambda x: 1 / numpy.sqrt(x), value))
    if name in ("sin", "cos"):
        error = value.high - value.low + _absolute_error(op) * (1 + numpy.abs(value.low))
        result = around(exact(getattr(numpy, name)(value.low)), error)
        return rounded(result, _dtype(op)).unknown_where(value.unbounded)
    if name == "pow":
        result = widened(at_corners(numpy.power, *operands), _dtype(op), 2.0**-12)
        return result.unknown_where(_holds_zero(value) | (value.low <= 0) & operands[1].uncertain)
    if name in ("isnan", "isinf"):
        found = getattr(numpy, name)(value.low).astype(_dtype(op))
        return exact(found).unknown_where(value.unbounded)
    return unknown(op.results[0].type)


def _call_library(op: Op, *operands: Bounds) -> Bounds:
    """The library's names end in `f` for float32."""
    name = "".join(_LIBRARY_FUNCTION.findall(op.code))
    if operands and op.operands[0].type.element == "f32":
        name = name.removesuffix("f")
    takes_floats = operands and all(is_float(each.low.dtype) for each in operands)
    return _function(name, op, *operands) if takes_floats else unknown(op.results[0].type)


def _compare(op: Op, left: Bounds, right: Bounds) -> Bounds:
    predicate = op.keyword
    has_nan = numpy.isnan(left.low) | numpy.isnan(right.low)
    doubtful = left.unbounded | right.unbounded
    if predicate in ("ord", "uno"):
        return exact(has_nan == (predicate == "uno")).unknown_where(doubtful)
    holds = getattr(operator, predicate[1:])(left.low, right.low)
    if op.operands[0] is not op.operands[1] and not (left.is_exact and right.is_exact):
        overlap = (left.low <= right.high) & (right.low <= left.high)
        doubtful = doubtful | overlap & (left.uncertain | right.uncertain)
    return exact(numpy.where(has_nan, predicate[0] == "u", holds)).unknown_where(doubtful)


def is_negative_zero(value: Bounds) -> Array:
    return (value.low == 0) & numpy.signbit(value.low)


def either_zero(value: Bounds, mask: Array) -> Bounds:
    """Where `mask` is set, a zero may have either sign."""
    return around(value, (mask & (value.low == 0)) * numpy.finfo(float).smallest_subnormal)


def _chosen(function: Callable[..., Array], *operands: Bounds) -> Bounds:
    """A minimum or a maximum, for which the two zeros are equal."""
    result = at_corners(function, *operands)
    return (
        either_zero(result, mask)
        if (mask := any_of(map(is_negative_zero, operands))).any()
        else result
    )


def _clamp(op: Op, value: Bounds, least: Bounds, most: Bounds) -> Bounds:
    result = _chosen(lambda x, low, high: x.clip(low, high), value, least, most)
    open_nan = numpy.isnan(result.low) & ("propagateNan = all" not in op.code)
    return result.unknown_where(open_nan | (least.high > most.low))


def _towards_zero(values: Array, dtype: Any) -> Array:
    nearest = values.astype(dtype)
    bits = nearest.view(f"u{dtype.itemsize}")
    return (bits - (numpy.abs(nearest.astype(float)) > numpy.abs(values))).view(dtype)


def _convert(op: Op, value: Bounds) -> Bounds:
    dtype = _dtype(op)
    if "rounding = rtz" in op.code:
        result = value.map(lambda x: _towards_zero(x, dtype).astype(float))
    else:
        result = value.map(lambda x: x.astype(dtype).astype(float))
    source = dtype_of(op.operands[0].type)
    if source == numpy.float64 and dtype.itemsize < 4:
        # It may be rounded to float32 first.
        return rounded(value, dtype)
    if dtype.itemsize > 1:
        return widened(result, dtype, 0.0) if dtype != numpy.float16 else result
    if source == numpy.float32 and "rounding = rtz" not in op.code:
        # It may be rounded to float16 first.
        result = either(result, value.map(lambda x: x.astype("f2").astype(dtype).astype(float)))
    # Whether a number that fp8 cannot hold saturates differs between GPUs.
    return result.unknown_where(absolute(value).high > float(ml_dtypes.finfo(dtype).max))


def _from_integer(read: Callable[[Array], Array]) -> Rule:
    def apply(op: Op, value: Bounds) -> Bounds:
        result = rounded(exact(read(value.low).astype(float)), _dtype(op))
        return result.unknown_where(value.uncertain)

    return apply


def _to_integer(kind: str) -> Rule:
    def apply(op: Op, value: Bounds) -> Bounds:
        dtype, whole = _dtype(op), value.map(numpy.trunc)
        limits = numpy.iinfo(f"{kind}{dtype.itemsize}")
        fits = (whole.low >= limits.min) & (whole.high < limits.max + 1.0) & (dtype.kind != "b")
        converted = numpy.where(fits, whole.low, 0).astype(limits.dtype).astype(dtype)
        return exact(converted).unknown_where(~fits | whole.uncertain)

    return apply


def _bitcast(op: Op, value: Bounds) -> Bounds:
    source, dtype = dtype_of(op.operands[0].type), _dtype(op)
    if source == dtype:
        return value
    # The bits of a NaN are not kept.
    doubtful = value.uncertain | numpy.isnan(value.low)
    result = value.low.astype(source).view(dtype)
    return exact(result.astype(float) if is_float(dtype) else result).unknown_where(doubtful)


def _remainder(op: Op, dividend: Bounds, divisor: Bounds) -> Bounds:
    """A GPU may compute it from a rounded quotient, so only that of small integers is sure."""
    is_sure = ~(dividend.uncertain | divisor.uncertain)
    for each in (dividend, divisor):
        is_sure = is_sure & (each.low == numpy.rint(each.low)) & (numpy.abs(each.low) < 256)
    result = numpy.fmod(dividend.low, divisor.low)
    return exact(result).unknown_where(~is_sure | (result == 0))


def _extreme(function: Callable[..., Array]) -> Rule:
    return lambda op, left, right: _chosen(function, left, right)


# These take `steps`, the number of times that the result may be rounded.
REGROUPABLE = {
    "arith.addf": _arithmetic(operator.add),
    "arith.subf": _arithmetic(operator.sub),
    "arith.mulf": _arithmetic(operator.mul),
}
RULES: dict[str, Rule] = {
    **REGROUPABLE,
    "math.fma": lambda op, a, b, c: RULES["arith.addf"](op, RULES["arith.mulf"](op, a, b), c),
    "arith.divf": _divide,
    "tt.precise_divf": _divide,
    "arith.remf": _remainder,
    "arith.negf": lambda op, value: at_corners(operator.neg, value),
    "math.absf": lambda op, value: absolute(value),
    "arith.minimumf": _extreme(numpy.minimum),
    "arith.maximumf": _extreme(numpy.maximum),
    "arith.minnumf": _extreme(numpy.fmin),
    "arith.maxnumf": _extreme(numpy.fmax),
    "tt.clampf": _clamp,
    "arith.cmpf": _compare,
    **dict.fromkeys(("arith.extf", "arith.truncf", "tt.fp_to_fp"), _convert),
    "arith.sitofp": _from_integer(integers.signed),
    "arith.uitofp": _from_integer(integers.unsigned),
    "arith.fptosi": _to_integer("i"),
    "arith.fptoui": _to_integer("u"),
    **dict.fromkeys(("arith.bitcast", "tt.bitcast"), _bitcast),
    "tt.precise_sqrt": functools.partial(_function, "sqrt"),
    "tt.extern_elementwise": _call_library,
    **{
        f"math.{name}": functools.partial(_function, name)
        for name in (*_INCREASING, *_TO_WHOLE, "rsqrt", "sin", "cos")
    },
}
