"""Reads a kernel's interface from its SPIR-V, and removes what the CPU runtime would refuse."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass

from .._core.errors import BuildError
from .._native.spirv import HEADER_WORDS, instructions, read_kernel
from .parameters import Kind, Parameter

_Instruction = tuple[int, Sequence[int]]

_OP_EXTENSION = 10
_OP_ENTRY_POINT = 15
_OP_EXECUTION_MODE = 16
_OP_CAPABILITY = 17
_OP_TYPE_BOOL = 20
_OP_TYPE_INT = 21
_OP_TYPE_FLOAT = 22
_OP_TYPE_POINTER = 32
_OP_TYPE_FUNCTION = 33
_OP_CONSTANT = 43
_OP_FUNCTION = 54
_OP_DECORATE = 71
_OP_CONTROL_BARRIER = 224
_STORAGE_WORKGROUP = 4
_SCOPE_SUBGROUP = 3
# OpGroup..., OpGroupNonUniform..., then the extensions of Khronos and of Intel.
_SUBGROUP_OPCODES = (range(261, 272), range(333, 367), range(4421, 4433), range(5571, 5579))
# Decoration BuiltIn, from SubgroupSize to SubgroupLocalInvocationId, and the lane masks.
_SUBGROUP_BUILT_INS = {(11, built_in) for built_in in (*range(36, 42), *range(4416, 4421))}

# Hints for FPGA and GPU compilers, with no effect on results.
_ATTRIBUTES_EXTENSION = b"SPV_INTEL_kernel_attributes"
_ATTRIBUTES_CAPABILITY = 5892
_ATTRIBUTE_MODES = range(5893, 5897)

_INLINE_ASSEMBLY = (_OP_CAPABILITY, 5606)


@dataclass(frozen=True)
class CpuSpirv:
    """SPIR-V that the CPU runtime accepts, and the interface of its one kernel."""

    spirv: bytes
    name: str
    parameters: tuple[Parameter, ...]
    uses_subgroups: bool


def _is_attribute_hint(opcode: int, operands: Sequence[int]) -> bool:
    if opcode == _OP_CAPABILITY:
        return operands[0] == _ATTRIBUTES_CAPABILITY
    if opcode == _OP_EXTENSION:
        return _to_bytes(operands).startswith(_ATTRIBUTES_EXTENSION)
    return opcode == _OP_EXECUTION_MODE and operands[1] in _ATTRIBUTE_MODES


def _to_bytes(words: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(words)}I", *words)


def _parameters(module: Sequence[_Instruction]) -> tuple[Parameter, ...]:
    types: dict[int, Parameter] = {}
    signatures: dict[int, Sequence[int]] = {}
    functions: dict[int, int] = {}
    for opcode, operands in module:
        if opcode == _OP_TYPE_BOOL:
            types[operands[0]] = Parameter(Kind.INTEGER, 1)
        elif opcode in (_OP_TYPE_INT, _OP_TYPE_FLOAT):
            kind = Kind.INTEGER if opcode == _OP_TYPE_INT else Kind.FLOAT
            types[operands[0]] = Parameter(kind, operands[1] // 8)
        elif opcode == _OP_TYPE_POINTER:
            kind = Kind.SHARED if operands[1] == _STORAGE_WORKGROUP else Kind.POINTER
            types[operands[0]] = Parameter(kind, 8)
        elif opcode == _OP_TYPE_FUNCTION:
            signatures[operands[0]] = operands[2:]
        elif opcode == _OP_FUNCTION:
            functions[operands[1]] = operands[3]
    entry = next(operands[1] for opcode, operands in module if opcode == _OP_ENTRY_POINT)
    return tuple(types[type_id] for type_id in signatures[functions[entry]])


def _uses_subgroups(module: Sequence[_Instruction]) -> bool:
    subgroup_scopes = set()
    for opcode, operands in module:
        if opcode == _OP_CONSTANT and operands[2] == _SCOPE_SUBGROUP:
            subgroup_scopes.add(operands[1])
        if (
            any(opcode in group for group in _SUBGROUP_OPCODES)
            or (opcode == _OP_CONTROL_BARRIER and operands[0] in subgroup_scopes)
            or (opcode == _OP_DECORATE and tuple(operands[1:]) in _SUBGROUP_BUILT_INS)
        ):
            return True
    return False


def adapt(spirv: bytes) -> CpuSpirv:
    """The module without its kernel-attribute hints. Every other instruction is kept."""
    name = read_kernel(spirv).name
    words = list(struct.unpack_from(f"<{HEADER_WORDS}I", spirv))
    module = [each for each in instructions(spirv) if not _is_attribute_hint(*each)]
    # The runtime would accept inline assembly, and silently leave it out.
    if any((opcode, *operands) == _INLINE_ASSEMBLY for opcode, operands in module):
        raise BuildError("it has inline assembly, which only a GPU can execute")
    for opcode, operands in module:
        words += ((len(operands) + 1) << 16 | opcode, *operands)
    return CpuSpirv(_to_bytes(words), name, _parameters(module), _uses_subgroups(module))
