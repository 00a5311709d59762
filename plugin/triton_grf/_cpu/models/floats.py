"""bf16 and tf32, which are the upper bits of a float."""

from __future__ import annotations

from ..llvm.emit import Value
from ..llvm.types import with_element

_TF32_DROPPED_BITS = 13
_BF16_DROPPED_BITS = 16
_QUIET_BIT = 1 << 22


def _rounded(value: Value, dropped_bits: int) -> Value:
    """The bits of a float, rounded to nearest even above its last `dropped_bits`."""
    bits = value.cast("bitcast", "i32")
    nearest = bits + ((bits >> dropped_bits & 1) + ((1 << dropped_bits - 1) - 1))
    return value.apply("fcmp uno", value).choose(bits | _QUIET_BIT, nearest) & -1 << dropped_bits


def from_bf16(bits: Value) -> Value:
    wide = bits.cast("zext", with_element(bits.type, "i32")) << _BF16_DROPPED_BITS
    return wide.cast("bitcast", with_element(bits.type, "float"))


def to_bf16(value: Value) -> Value:
    return (_rounded(value, _BF16_DROPPED_BITS) >> _BF16_DROPPED_BITS).cast("trunc", "i16")


def from_tf32(bits: Value) -> Value:
    return (bits & -1 << _TF32_DROPPED_BITS).cast("bitcast", with_element(bits.type, "float"))


def to_tf32(value: Value) -> Value:
    return _rounded(value, _TF32_DROPPED_BITS).cast("bitcast", "float")
