"""Spells clustered sub-group reductions as shuffles.

The runtime's unoptimised mode emulates sub-groups, and its compiler aborts on a reduction over
only some of the lanes. Triton emits one for most reductions that span warps.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence

Instruction = tuple[int, Sequence[int]]

_OP_EXT_INST_IMPORT = 11
_OP_EXT_INST = 12
_OP_CAPABILITY = 17
_OP_TYPE_BOOL = 20
_OP_CONSTANT = 43
_OP_FUNCTION = 54
_OP_SELECT = 169
_OP_I_NOT_EQUAL = 171
_OP_SHUFFLE_XOR = 346
_SHUFFLE_CAPABILITY = 65
_CLUSTERED_REDUCE = 3
_OPENCL_STD = struct.unpack("<3I", b"OpenCL.std\0\0")

# The instruction that combines two values, for each OpGroupNonUniform... opcode.
_CORE_COMBINERS = {
    349: 128,  # IAdd
    350: 129,  # FAdd
    351: 132,  # IMul
    352: 133,  # FMul
    359: 199,  # BitwiseAnd
    360: 197,  # BitwiseOr
    361: 198,  # BitwiseXor
    362: 167,  # LogicalAnd
    363: 166,  # LogicalOr
    364: 165,  # LogicalXor, as LogicalNotEqual
}
_OPENCL_COMBINERS = {
    353: 158,  # s_min
    354: 159,  # u_min
    355: 28,  # fmin
    356: 156,  # s_max
    357: 157,  # u_max
    358: 27,  # fmax
}


def _is_clustered(opcode: int, operands: Sequence[int]) -> bool:
    reduces = opcode in _CORE_COMBINERS or opcode in _OPENCL_COMBINERS
    return reduces and operands[3] == _CLUSTERED_REDUCE


class _Expander:
    def __init__(self, module: Sequence[Instruction], id_bound: int) -> None:
        self.id_bound = id_bound
        self.new_constants: dict[tuple[int, int], int] = {}
        self._constants = {o[1]: (o[0], o[2]) for code, o in module if code == _OP_CONSTANT}
        self._bool = next((o[0] for code, o in module if code == _OP_TYPE_BOOL), None)
        self._opencl_std = next(
            o[0]
            for code, o in module
            if code == _OP_EXT_INST_IMPORT and tuple(o[1:]) == _OPENCL_STD
        )

    def _new_id(self) -> int:
        self.id_bound += 1
        return self.id_bound - 1

    def _constant(self, type_id: int, value: int) -> int:
        if (type_id, value) not in self.new_constants:
            self.new_constants[type_id, value] = self._new_id()
        return self.new_constants[type_id, value]

    def expand(self, opcode: int, operands: Sequence[int]) -> Iterator[Instruction]:
        """A butterfly, after which every lane of a cluster holds the cluster's result."""
        type_id, result, scope, _, value, cluster = operands
        integer, lanes = self._constants[cluster]
        while lanes > 1:
            lanes //= 2
            mask, other = self._constant(integer, lanes), self._new_id()
            if type_id == self._bool:
                # OpenCL shuffles no booleans.
                zero, one = self._constant(integer, 0), self._constant(integer, 1)
                sent, received = self._new_id(), self._new_id()
                yield _OP_SELECT, (integer, sent, value, one, zero)
                yield _OP_SHUFFLE_XOR, (integer, received, scope, sent, mask)
                yield _OP_I_NOT_EQUAL, (type_id, other, received, zero)
            else:
                yield _OP_SHUFFLE_XOR, (type_id, other, scope, value, mask)
            combined = result if lanes == 1 else self._new_id()
            if opcode in _CORE_COMBINERS:
                yield _CORE_COMBINERS[opcode], (type_id, combined, value, other)
            else:
                function = (self._opencl_std, _OPENCL_COMBINERS[opcode])
                yield _OP_EXT_INST, (type_id, combined, *function, value, other)
            value = combined


def expand_clustered(module: list[Instruction], id_bound: int) -> tuple[list[Instruction], int]:
    """The module without clustered reductions, and its new id bound."""
    if not any(_is_clustered(*instruction) for instruction in module):
        return module, id_bound
    expander = _Expander(module, id_bound)
    first_function = next(i for i, (opcode, _) in enumerate(module) if opcode == _OP_FUNCTION)
    functions: list[Instruction] = []
    for instruction in module[first_function:]:
        functions += expander.expand(*instruction) if _is_clustered(*instruction) else [instruction]
    constants: list[Instruction] = [
        (_OP_CONSTANT, (type_id, result, value))
        for (type_id, value), result in expander.new_constants.items()
    ]
    capability = (_OP_CAPABILITY, (_SHUFFLE_CAPABILITY,))
    return [capability, *module[:first_function], *constants, *functions], expander.id_bound
