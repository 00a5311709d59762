"""Reads a kernel's interface from its SPIR-V, and removes what the CPU runtime would refuse."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass

from .parameters import Kind, Parameter

_HEADER_BYTES = 20
_OP_EXTENSION = 10
_OP_ENTRY_POINT = 15
_OP_EXECUTION_MODE = 16
_OP_CAPABILITY = 17
_OP_TYPE_BOOL = 20
_OP_TYPE_INT = 21
_OP_TYPE_FLOAT = 22
_OP_TYPE_POINTER = 32
_OP_TYPE_FUNCTION = 33
_OP_FUNCTION = 54
_STORAGE_WORKGROUP = 4

# Hints for FPGA and GPU compilers, with no effect on results.
_ATTRIBUTES_EXTENSION = "SPV_INTEL_kernel_attributes"
_ATTRIBUTES_CAPABILITY = 5892
_ATTRIBUTE_MODES = range(5893, 5897)

_GPU_ONLY_MARKS = (
    b"SPV_INTEL_subgroup_matrix_multiply_accumulate",
    b"SPV_INTEL_2d_block_io",
    b"_matrix_mad_",
    b"sub_group_2d_block_",
    b"SubgroupMatrixMultiplyAccumulate",
    b"Subgroup2DBlock",
    b"llvm.genx.GenISA",
)


@dataclass(frozen=True)
class Module:
    """SPIR-V that the CPU runtime accepts, and the interface of its one kernel."""

    spirv: bytes
    name: str
    parameters: tuple[Parameter, ...]


def needs_gpu(spirv: bytes) -> bool:
    """Whether the module uses DPAS, 2D block IO or another instruction that only GPUs have."""
    return any(mark in spirv for mark in _GPU_ONLY_MARKS)


def _instructions(spirv: bytes) -> Iterator[tuple[int, tuple[int, ...]]]:
    words = struct.unpack(f"<{len(spirv) // 4}I", spirv)
    position = _HEADER_BYTES // 4
    while position < len(words):
        count, opcode = divmod(words[position], 1 << 16)
        yield opcode, words[position + 1 : position + count]
        position += count


def _string(words: tuple[int, ...]) -> str:
    return struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0].decode()


def _is_attribute_hint(opcode: int, operands: tuple[int, ...]) -> bool:
    if opcode == _OP_CAPABILITY:
        return operands[0] == _ATTRIBUTES_CAPABILITY
    if opcode == _OP_EXTENSION:
        return _string(operands) == _ATTRIBUTES_EXTENSION
    return opcode == _OP_EXECUTION_MODE and operands[1] in _ATTRIBUTE_MODES


def adapt(spirv: bytes) -> Module:
    """The module without its kernel-attribute hints. Every other instruction is kept as it is."""
    kept: list[int] = []
    types: dict[int, Parameter] = {}
    signatures: dict[int, tuple[int, ...]] = {}
    entry, name = 0, ""
    parameters: tuple[Parameter, ...] = ()
    for opcode, operands in _instructions(spirv):
        if _is_attribute_hint(opcode, operands):
            continue
        kept += ((len(operands) + 1) << 16 | opcode, *operands)
        if opcode == _OP_ENTRY_POINT:
            entry, name = operands[1], _string(operands[2:])
        elif opcode == _OP_TYPE_BOOL:
            types[operands[0]] = Parameter(Kind.INTEGER, 1)
        elif opcode in (_OP_TYPE_INT, _OP_TYPE_FLOAT):
            kind = Kind.INTEGER if opcode == _OP_TYPE_INT else Kind.FLOAT
            types[operands[0]] = Parameter(kind, operands[1] // 8)
        elif opcode == _OP_TYPE_POINTER:
            kind = Kind.SHARED if operands[1] == _STORAGE_WORKGROUP else Kind.POINTER
            types[operands[0]] = Parameter(kind, 8)
        elif opcode == _OP_TYPE_FUNCTION:
            signatures[operands[0]] = operands[2:]
        elif opcode == _OP_FUNCTION and operands[1] == entry:
            parameters = tuple(types[type_id] for type_id in signatures[operands[3]])
    return Module(spirv[:_HEADER_BYTES] + struct.pack(f"<{len(kept)}I", *kept), name, parameters)
