"""Rewrites the instructions that Intel's CPU compiler lacks, miscompiles or makes slow."""

from __future__ import annotations

from .llvm.emit import Body
from .llvm.instruction import CASTS, Instruction
from .llvm.module import Module
from .llvm.types import shape_of, size_bytes, with_element

_CONVERSIONS = CASTS - {"bitcast", "addrspacecast", "ptrtoint", "inttoptr"}


def _define_look_up(body: Body) -> None:
    table, index = body.parameters
    body.leave(body.compute(body.result, f"extractelement {table}, {index}"))


def avoid_compiler_faults(module: Module) -> None:
    """The compiler takes `fneg` and `table[index]` to be the same in every work-item.

    Across a barrier it then keeps one copy, and all work-items get the last one's value.
    """

    def expand(each: Instruction, body: Body) -> None:
        if each.opcode == "fneg":
            bits, value = 8 * size_bytes(shape_of(each.type)[1]), body.value(each.operands[0])
            number = value.cast("bitcast", with_element(each.type, f"i{bits}"))
            (number ^ -1 << bits - 1).cast("bitcast", each.type)
        elif each.opcode == "extractelement" and each.text.rpartition(" ")[2].startswith("%"):
            module.call_helper(body, ("look_up",), each.type, each.operands, _define_look_up)
        elif each.opcode in _CONVERSIONS and each.type.startswith("<1 x "):
            # The compiler has no conversions for the one-element vectors that block loads return.
            element = body.value(each.operands[0]).element(0)
            body.vector(each.type, [element.cast(each.opcode, shape_of(each.type)[1])])

    module.rewrite(expand)


def split_multiply_add(each: Instruction, body: Body) -> None:
    """Unoptimised, a multiply-add is a call, which is four times slower than the two operations."""
    if each.callee.startswith("llvm.fmuladd."):
        left, right, addend = map(body.value, each.operands)
        left.apply("fmul", right).apply("fadd", addend)
