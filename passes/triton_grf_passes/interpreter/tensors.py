"""The ops that make tensors, move their elements, or multiply them as matrices."""

from __future__ import annotations

import re

import numpy

from ..ir.model import Op
from .bounds import (
    Array,
    Bounds,
    NotInterpreted,
    dtype_of,
    exact,
    filled,
    is_float,
    select,
    together,
    unknown,
)
from .floats import absolute
from .integers import Rule
from .rounding import around, sum_error

_LITERAL = re.compile(r"\s*(?:\{.*\} )?(?:dense<)?([-+.\w]+)>?(?: :|$)")
# How much of an fp32 operand a dot may drop, by its `inputPrecision`.
_INPUT_ERRORS = {"tf32": 2.0**-10, "tf32x3": 2.0**-18, "bf16x3": 2.0**-14, "bf16x6": 2.0**-18}
_PRECISION = re.compile(r"inputPrecision = (\w+)")


def _constant(op: Op) -> Bounds:
    if not (literal := _LITERAL.match(op.code)):
        raise NotInterpreted("it has a constant tensor of different values")
    text, result = literal[1], op.results[0].type
    if text in ("true", "false"):
        return exact(numpy.full((1,) * (1 + len(result.shape)), text == "true"))
    dtype = dtype_of(result)
    if not is_float(dtype):
        return filled(result, int(text, 0))
    if text.startswith("0x"):
        return filled(result, numpy.array(int(text, 0), f"u{dtype.itemsize}").view(dtype))
    return filled(result, numpy.array(float(text)).astype(dtype))


def _whole(op: Op, value: Bounds, position: int = 0) -> Bounds:
    return value.spread(op.operands[position].type.shape)


def _reshape(op: Op, value: Bounds) -> Bounds:
    return _whole(op, value).map(lambda x: x.reshape(len(x), *op.results[0].type.shape))


def _axis(op: Op) -> int:
    return 1 + (op.int_attribute("axis") or 0)


def _range(op: Op) -> Bounds:
    ends = op.int_attribute("start"), op.int_attribute("end")
    return exact(numpy.arange(*ends, dtype=numpy.int32)[None])


def _joined(op: Op, first: Bounds, second: Bounds) -> Bounds:
    def stack(*arrays: Array) -> Array:
        joined = numpy.stack(numpy.broadcast_arrays(*arrays), -1)
        return joined.reshape(len(joined), *op.results[0].type.shape)

    return together(stack, _whole(op, first), _whole(op, second))


def _gather(op: Op, source: Bounds, indices: Bounds) -> Bounds:
    source, indices, axis = _whole(op, source), _whole(op, indices, 1), _axis(op)
    is_outside = (indices.low < 0) | (indices.low >= source.low.shape[axis])
    inside = numpy.where(is_outside, 0, indices.low)
    result = source.map(lambda x: numpy.take_along_axis(x, inside, axis))
    return result.unknown_where(is_outside | indices.uncertain)


def _histogram(op: Op, values: Bounds, mask: Bounds | None = None) -> Bounds:
    (bins,), values = op.results[0].type.shape, _whole(op, values)
    counted = exact(numpy.True_) if mask is None else mask
    numbers, counts = numpy.broadcast_arrays(values.low, counted.low)
    is_outside = (numbers < 0) | (numbers >= bins)
    result = numpy.zeros((len(numbers), bins), numpy.int32)
    rows = numpy.arange(len(numbers))[:, None]
    numpy.add.at(result, (rows, numpy.where(is_outside, 0, numbers)), counts)
    doubtful = counted.uncertain | counts & (is_outside | values.uncertain)
    return exact(result).unknown_where(doubtful.any(1, keepdims=True))


def _centre_and_radius(value: Bounds, dropped: float) -> tuple[Array, Array]:
    """An unbounded element has the centre 0. The caller makes all that it touches unknown."""
    centre, radius = value.low, numpy.zeros(value.low.shape)
    if not value.is_exact:
        radius = numpy.where(value.uncertain & ~value.unbounded, (value.high - value.low) / 2, 0)
        centre = numpy.where(value.unbounded, 0, value.low + radius)
    if dropped:
        fraction = numpy.frexp(centre)[0] * 256
        is_kept = (fraction == numpy.rint(fraction)) & (radius == 0)
        radius = radius + numpy.where(is_kept, 0, (numpy.abs(centre) + radius) * dropped)
    return centre, radius


def _dot(op: Op, left: Bounds, right: Bounds, start: Bounds) -> Bounds:
    left, right, dtype = _whole(op, left), _whole(op, right, 1), dtype_of(op.results[0].type)
    if not is_float(dtype):
        product = (left.low.astype(float) @ right.low.astype(float)).astype(numpy.int64)
        result, rows, columns = (
            exact(product.astype(dtype) + start.low),
            left.uncertain,
            right.uncertain,
        )
        doubtful = start.uncertain
    else:
        precision = "".join(_PRECISION.findall(op.code)) * (op.operands[0].type.element == "f32")
        dropped = _INPUT_ERRORS.get(precision, 0.0)
        (a, a_radius), (b, b_radius) = (_centre_and_radius(x, dropped) for x in (left, right))
        a_size, b_size = numpy.abs(a) + a_radius, numpy.abs(b) + b_radius
        magnitude, product = a_size @ b_size + absolute(start).high, a @ b
        error = sum_error(magnitude, 2 * a.shape[-1], dtype, left, right, start)
        if a_radius.any() or b_radius.any():
            error = error + a_radius @ b_size + a_size @ b_radius
        result = around(start.map(lambda x: x + product), error)
        rows, columns = left.unbounded, right.unbounded
        # With an infinite term, the sign of a factor near zero would decide the result.
        is_sure = left.is_exact and right.is_exact and not dropped
        overflows = magnitude > numpy.finfo(dtype).max
        doubtful = start.unbounded | overflows & ~(is_sure & numpy.isinf(magnitude))
    if rows.any():
        doubtful = doubtful | rows.any(-1, keepdims=True)
    if columns.any():
        doubtful = doubtful | columns.any(-2, keepdims=True)
    return result.unknown_where(doubtful)


def _splat(op: Op, value: Bounds) -> Bounds:
    return value.map(lambda x: x.reshape(-1, *(1,) * len(op.results[0].type.shape)))


def _transpose(op: Op, value: Bounds) -> Bounds:
    return value.map(lambda x: x.transpose(0, *(1 + axis for axis in op.int_array("order"))))


RULES: dict[str, Rule] = {
    "arith.constant": _constant,
    "arith.select": lambda op, *operands: select(*operands),
    "tt.make_range": _range,
    "tt.splat": _splat,
    "tt.unsplat": lambda op, value: value.map(numpy.ravel),
    "tt.broadcast": lambda op, value: value,
    "tt.expand_dims": lambda op, value: value.map(lambda x: numpy.expand_dims(x, _axis(op))),
    "tt.trans": _transpose,
    "tt.reshape": _reshape,
    "tt.join": _joined,
    "tt.cat": _joined,
    "tt.gather": _gather,
    "tt.histogram": _histogram,
    "tt.dot": _dot,
    "tt.dot_scaled": lambda op, *operands: unknown(op.results[0].type),
    "ub.poison": lambda op: unknown(op.results[0].type),
}


def split(op: Op, value: Bounds) -> list[Bounds]:
    value = _whole(op, value)
    return [value.map(lambda x: x[..., 0]), value.map(lambda x: x[..., 1])]
