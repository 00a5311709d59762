"""The elementwise ops on integers and pointers. Arithmetic wraps around."""

from __future__ import annotations

import operator
from collections.abc import Callable

import numpy

from ..ir.model import Op
from .bounds import Array, Bounds, any_of, dtype_of, exact

Rule = Callable[..., Bounds]


def signed(array: Array) -> Array:
    """As a signed number, an i1 that is true is -1."""
    return -array.astype(numpy.int8) if array.dtype.kind == "b" else array


def unsigned(array: Array) -> Array:
    return array.view(f"u{array.itemsize}")


def _rule(
    function: Callable[..., Array],
    read: Callable[[Array], Array] = signed,
    is_undefined: Callable[..., Array] = lambda *_: numpy.False_,
) -> Rule:
    def apply(op: Op, *operands: Bounds) -> Bounds:
        arrays, dtype = [read(each.low) for each in operands], dtype_of(op.results[0].type)
        result = function(*arrays)
        if dtype.kind == "b" and result.dtype.kind != "b":
            result = result & 1
        unknown = any_of(each.uncertain for each in operands) | is_undefined(*arrays)
        return exact(result.astype(dtype, copy=False)).unknown_where(unknown)

    return apply


def _logical(function: Callable[..., Array], deciding: int) -> Rule:
    """An operand that is `deciding` settles the result, even if the other is unknown."""

    def apply(op: Op, left: Bounds, right: Bounds) -> Bounds:
        result = exact(function(left.low, right.low))
        if left.is_exact and right.is_exact:
            return result
        settled = any_of(~each.uncertain & (signed(each.low) == deciding) for each in (left, right))
        return result.unknown_where((left.uncertain | right.uncertain) & ~settled)

    return apply


def _quotient(dividend: Array, divisor: Array) -> Array:
    """Rounded towards zero."""
    return (dividend - numpy.fmod(dividend, divisor)) // divisor


def _cannot_divide(dividend: Array, divisor: Array) -> Array:
    if divisor.min() > 0:
        return numpy.False_
    overflows = (dividend == numpy.iinfo(dividend.dtype).min) & (signed(divisor) == -1)
    return (divisor == 0) | overflows


def _shifts_too_far(value: Array, count: Array) -> Array:
    return unsigned(count) >= 8 * value.itemsize


def _high_half(left: Array, right: Array) -> Array:
    wide = object if left.itemsize == 8 else numpy.uint64
    return (left.astype(wide) * right.astype(wide) >> 8 * left.itemsize).astype(left.dtype)


def _compare(op: Op, left: Bounds, right: Bounds) -> Bounds:
    predicate = op.keyword
    read = unsigned if predicate.startswith("u") else signed
    return _rule(getattr(operator, predicate[-2:]), read)(op, left, right)


def _add_pointer(op: Op, pointer: Bounds, offset: Bounds) -> Bounds:
    size_bytes = dtype_of(op.results[0].type.pointee()).itemsize
    add = _rule(lambda base, count: base + count.astype(numpy.int64) * size_bytes)
    return add(op, pointer, offset)


RULES: dict[str, Rule] = {
    "arith.addi": _rule(operator.add),
    "arith.subi": _rule(operator.sub),
    "arith.muli": _rule(operator.mul),
    "arith.divsi": _rule(_quotient, signed, _cannot_divide),
    "arith.divui": _rule(operator.floordiv, unsigned, _cannot_divide),
    "arith.remsi": _rule(numpy.fmod, signed, _cannot_divide),
    "arith.remui": _rule(numpy.fmod, unsigned, _cannot_divide),
    "arith.andi": _logical(operator.and_, 0),
    "arith.ori": _logical(operator.or_, -1),
    "arith.xori": _rule(operator.xor),
    "arith.shli": _rule(operator.lshift, unsigned, _shifts_too_far),
    "arith.shrsi": _rule(operator.rshift, signed, _shifts_too_far),
    "arith.shrui": _rule(operator.rshift, unsigned, _shifts_too_far),
    "arith.minsi": _rule(numpy.minimum),
    "arith.maxsi": _rule(numpy.maximum),
    "arith.minui": _rule(numpy.minimum, unsigned),
    "arith.maxui": _rule(numpy.maximum, unsigned),
    "arith.extsi": _rule(operator.pos),
    "arith.extui": _rule(operator.pos, unsigned),
    "arith.trunci": _rule(operator.pos),
    "arith.cmpi": _compare,
    "math.absi": _rule(numpy.abs),
    "tt.mulhiui": _rule(_high_half, unsigned),
    "tt.addptr": _add_pointer,
    "tt.int_to_ptr": _rule(operator.pos),
    "tt.ptr_to_int": _rule(operator.pos),
}
