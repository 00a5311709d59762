"""Digests of memory and of saved frames. A launch that meets the same ones again never ends."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..llvm.calls import CALL, Call, split
from ..llvm.emit import GLOBAL, Body, Value, size_bytes
from ..llvm.function import NAME, Function, callee_of
from ..llvm.records import WORD
from ..llvm.results import first_type
from ..models import predicated
from .control import Control, control

_TOGGLE, _DISTURB = "triton_grf_toggle", "triton_grf_disturb"
_WRITE = re.compile(r"  (?:(store)|\S+ = (?:atomicrmw|cmpxchg)) (.*)")
_POINTER = re.compile(rf"{re.escape(GLOBAL)} ({NAME.pattern})$")
# Odd, and with no pattern in their bits.
_MULTIPLIERS = (0x5851F42D4C957F2D, 0x2545F4914F6CDD1D)


def mixed(address: Value, content: Value) -> Value:
    value = address * _MULTIPLIERS[0] + content
    for multiplier in _MULTIPLIERS:
        value = (value ^ value >> 32) * multiplier
    return value ^ value >> 32


def _define_toggle() -> Body:
    """Called before a write and after it, it takes the old bytes out and puts the new ones in."""
    body = Body(_TOGGLE, "void", [GLOBAL, WORD, "i1"])
    pointer, size, mask = body.parameters
    block = control(body)
    with body.when(mask), body.count(size) as index:
        byte = pointer.at(index)
        term = mixed(byte.cast("ptrtoint", WORD), byte.load("i8").cast("zext", WORD))
        block[Control.MEMORY_DIGEST] ^= term
    body.leave()
    return body


def _define_disturb() -> Body:
    """For a call whose writes are not known. It counts as a change every time."""
    body = Body(_DISTURB, "void", [])
    control(body)[Control.MEMORY_DIGEST] += 1
    body.leave()
    return body


def _between_toggles(line: str, pointer: str, kind: str, mask: str = "i1 true") -> list[str]:
    toggle = f"  call spir_func void @{_TOGGLE}({pointer}, {WORD} {size_bytes(kind)}, {mask})"
    return [toggle, line, toggle]


def _tracked(line: str, writers: set[str]) -> list[str]:
    if callee_of(line) in writers:
        found = CALL.match(line)
        if found and re.match(predicated.NAME, (call := Call.of(found)).name):
            target, value, *_, mask = call.arguments
            return _between_toggles(line, str(target), value.kind, str(mask))
        return [line, f"  call spir_func void @{_DISTURB}()"]
    if write := _WRITE.match(line):
        first, second = split(write[2])[:2]
        stored, place = (first, second) if write[1] else (second, first)
        if pointer := _POINTER.search(place):
            return _between_toggles(line, pointer[0], first_type(stored))
    return [line]


def track_writes(function: Function, labels: Iterable[str], writers: set[str]) -> None:
    """`writers` are the functions that may write global memory."""
    for block in map(function.blocks.__getitem__, labels):
        block.lines = [each for line in block.lines for each in _tracked(line, writers)]


def functions() -> list[Body]:
    return [_define_toggle(), _define_disturb()]
