"""Reads the few facts that a build needs from a SPIR-V module, and notices a damaged one."""

from __future__ import annotations

import array
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .._core.errors import InputError

MAGIC = (0x07230203).to_bytes(4, "little")
MAX_MODULE_BYTES = 256 * 1024 * 1024
HEADER_WORDS = 5

_OP_ENTRY_POINT = 15
_OP_EXECUTION_MODE = 16
_OP_FUNCTION = 54
_OP_FUNCTION_END = 56
_OP_FUNCTION_CALL = 57
_MODE_SUBGROUP_SIZE = 35
_SIZES_OF_WORK_GROUP = (17, 5893)  # LocalSize, MaxWorkgroupSizeINTEL
_DEFAULT_SIMD = 32


@dataclass(frozen=True)
class Kernel:
    name: str
    simd: int
    num_warps: int | None


def instructions(module: bytes) -> Iterator[tuple[int, Sequence[int]]]:
    """Each instruction after the header, as its opcode and its operand words."""
    if len(module) > MAX_MODULE_BYTES:
        raise InputError(f"the SPIR-V is over the limit of {MAX_MODULE_BYTES:,} bytes")
    if module[:4] != MAGIC:
        raise InputError("not SPIR-V: the magic number is missing")
    if len(module) % 4 or len(module) < 4 * HEADER_WORDS:
        raise InputError("truncated SPIR-V: it ends in the middle of a word or of its header")
    words = array.array("I", module)
    if sys.byteorder == "big":
        words.byteswap()
    position = HEADER_WORDS
    while position < len(words):
        length, opcode = divmod(words[position], 1 << 16)
        if length == 0 or position + length > len(words):
            raise InputError(f"truncated or damaged SPIR-V: bad instruction at byte {4 * position}")
        yield opcode, words[position + 1 : position + length]
        position += length


def read_kernel(module: bytes) -> Kernel:
    """The module's first entry point. Raises `InputError` unless the module is whole."""
    name, entry = None, None
    modes: dict[int, Sequence[int]] = {}
    needed, defined = set(), set()
    open_function = None
    for opcode, operands in instructions(module):
        if opcode == _OP_ENTRY_POINT and len(operands) > 2:
            needed.add(operands[1])
            if entry is None:
                entry, name = operands[1], _string(operands[2:])
        elif opcode == _OP_EXECUTION_MODE and len(operands) > 2 and operands[0] == entry:
            modes[operands[1]] = operands[2:]
        elif opcode == _OP_FUNCTION and len(operands) > 1:
            open_function = operands[1]
        elif opcode == _OP_FUNCTION_END:
            defined.add(open_function)
            open_function = None
        elif opcode == _OP_FUNCTION_CALL and len(operands) > 2:
            needed.add(operands[2])
    if name is None or open_function is not None or not needed <= defined:
        raise InputError("truncated SPIR-V: its kernel or one of its functions is missing")
    simd = modes.get(_MODE_SUBGROUP_SIZE, [0])[0] or _DEFAULT_SIMD
    work_items = next((modes[mode][0] for mode in _SIZES_OF_WORK_GROUP if mode in modes), 0)
    return Kernel(name, simd, work_items // simd or None)


def _string(words: Sequence[int]) -> str:
    data = b"".join(word.to_bytes(4, "little") for word in words)
    return data.partition(b"\0")[0].decode(errors="replace")
