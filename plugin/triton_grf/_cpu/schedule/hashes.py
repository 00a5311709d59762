"""Hashes of memory and of saved frames. A launch that repeats both will never end."""

from __future__ import annotations

from collections.abc import Iterable

from ..llvm.emit import Body, Value
from ..llvm.function import Function
from ..llvm.instruction import Instruction
from ..llvm.types import GLOBAL, WORD, size_bytes
from .control import Control, control

_TOGGLE, _INVALIDATE = "triton_grf_toggle_hash", "triton_grf_invalidate_hash"
# Odd, and with no pattern in their bits.
_MULTIPLIERS = (0x5851F42D4C957F2D, 0x2545F4914F6CDD1D)


def hash_of(address: Value, content: Value) -> Value:
    value = address * _MULTIPLIERS[0] + content
    for multiplier in _MULTIPLIERS:
        value = (value ^ value >> 32) * multiplier
    return value ^ value >> 32


def _define_toggle() -> Body:
    """Called before a write and after it, this takes the old bytes out and puts the new ones in."""
    body = Body(_TOGGLE, "void", [GLOBAL, WORD, "i1"])
    pointer, size, mask = body.parameters
    block = control(body)
    with body.when(mask), body.count(size) as index:
        byte = pointer.at(index)
        term = hash_of(byte.cast("ptrtoint", WORD), byte.load("i8").cast("zext", WORD))
        block[Control.MEMORY_HASH] ^= term
    return body


def _define_invalidate() -> Body:
    body = Body(_INVALIDATE, "void", [])
    control(body)[Control.MEMORY_HASH] += 1
    return body


def track_writes(function: Function, labels: Iterable[str], opaque_calls: set[str]) -> None:
    """Keep the hash of memory up to date. Each of `opaque_calls` counts as a change every time."""

    def expand(each: Instruction, body: Body) -> None:
        if (access := each.access) and access.opcode != "load":
            size, mask = f"{WORD} {size_bytes(access.value.type)}", access.mask or "i1 true"
            body.call("void", _TOGGLE, access.pointer, size, mask)
            body.do(each)
            body.call("void", _TOGGLE, access.pointer, size, mask)
        elif each.callee in opaque_calls:
            body.do(each)
            body.call("void", _INVALIDATE)

    function.rewrite(expand, labels)


def functions() -> list[Body]:
    return [_define_toggle(), _define_invalidate()]
