"""Turns Python values into what a kernel's parameters take."""

from __future__ import annotations

import ctypes
import enum
import operator
import struct
from dataclasses import dataclass
from typing import Any


class Kind(enum.Enum):
    POINTER = "pointer"
    SHARED = "shared"
    INTEGER = "integer"
    FLOAT = "float"


@dataclass(frozen=True)
class Parameter:
    """A parameter of a kernel, as its SPIR-V declares it."""

    kind: Kind
    size_bytes: int


def address_of(value: Any) -> int:
    """Where a tensor starts. Nothing is copied, so views and aliases behave as on a GPU."""
    if value is None or isinstance(value, int):
        return value or 0
    if not hasattr(value, "data_ptr"):
        raise TypeError(f"expected a tensor or an address, not {type(value).__name__}")
    # `triton.reinterpret` wraps a tensor and passes its device on.
    device = getattr(value, "device", None)
    if getattr(device, "type", "cpu") not in ("cpu", "xpu"):
        raise ValueError(f"the tensor is on {device}, and not on the XPU")
    return int(value.data_ptr())


def _integer_bytes(value: Any, size_bytes: int) -> bytes:
    number, bits = operator.index(value), 8 * size_bytes
    if not -(1 << bits - 1) <= number < 1 << bits:
        raise OverflowError(f"{number} does not fit in {bits} bits")
    return (number % (1 << bits)).to_bytes(size_bytes, "little")


def _half_bytes(value: float) -> bytes:
    try:
        return struct.pack("<e", value)
    except OverflowError:
        return struct.pack("<e", value * float("inf"))


def _bfloat_bytes(value: float) -> bytes:
    bits = int.from_bytes(bytes(ctypes.c_float(value)), "little")
    if value == value:
        bits += 0x7FFF + (bits >> 16 & 1)
    return (bits >> 16).to_bytes(2, "little")


def encode(parameter: Parameter, type_name: str, value: Any) -> int | bytes:
    """An address or a scalar's bytes. `type_name` is Triton's; SPIR-V has no name for bf16."""
    if parameter.kind is Kind.POINTER:
        return address_of(value)
    if type_name == "bf16":
        return _bfloat_bytes(float(value))
    if parameter.kind is Kind.INTEGER:
        number = bool(value) if type_name in ("i1", "u1") else value
        return _integer_bytes(number, parameter.size_bytes)
    if parameter.size_bytes == 2:
        return _half_bytes(float(value))
    float_type = ctypes.c_float if parameter.size_bytes == 4 else ctypes.c_double
    return bytes(float_type(float(value)))
