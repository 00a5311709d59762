"""Repairs the float conversions that some releases lower wrongly, whichever passes run."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..ir.edit import new_op, rebuilt, replace_ops
from ..ir.model import Module, Op, Value
from ..ir.passes import Pass
from ..ir.types import Type

# For each fp8 type, the least magnitude, as bits, that is not a finite number.
FIRST_SPECIAL = {"f8E4M3FN": 0x7F, "f8E5M2": 0x7C}
# For each wider type, the integer type of its bits, and the bits of its infinity.
INFINITIES = {"f16": ("i16", 0x7C00), "bf16": ("i16", 0x7F80), "f32": ("i32", 0x7F800000)}


def conversions(module: Module, source: str, result: str) -> list[Op]:
    """The `tt.fp_to_fp` ops between these element types."""
    ops = (op for op in module.walk() if op.name == "tt.fp_to_fp")
    return [
        op for op in ops if [x.type.element for x in op.operands + op.results] == [source, result]
    ]


def _with_special_values(op: Op, prefix: str) -> list[Op]:
    """The conversion, and then ops that set all of the exponent's bits for NaN and infinity."""
    (source,), (result,), ops = op.operands, op.results, list[Op]()
    integer, infinity = INFINITIES[result.type.element]

    def typed(element: str) -> Type:
        return replace(result.type, element=element)

    def add(name: str, code: str, element: str) -> str:
        value = Value(f"{prefix}_{len(ops)}", typed(element))
        ops.append(new_op(name, f" {code}{op.location}", value))
        return value.name

    def constant(number: int, element: str) -> str:
        literal = f"dense<{number}>" if result.type.shape else number
        return add("arith.constant", f"{literal} : {typed(element)}", element)

    byte, word = typed("i8"), typed(integer)
    finite = add(op.name, op.code.strip(), result.type.element)
    code = add("tt.bitcast", f"{source.name} : {source.type} -> {byte}", "i8")
    size = add("arith.andi", f"{code}, {constant(0x7F, 'i8')} : {byte}", "i8")
    first = constant(FIRST_SPECIAL[source.type.element], "i8")
    is_special = add("arith.cmpi", f"sge, {size}, {first} : {byte}", "i1")
    bits = add("tt.bitcast", f"{finite} : {result.type} -> {word}", integer)
    # The sign and the fraction are right already, and the fraction tells NaN from infinity.
    special = add("arith.ori", f"{bits}, {constant(infinity, integer)} : {word}", integer)
    types = f"{typed('i1')}, {word}" if result.type.shape else word
    chosen = add("arith.select", f"{is_special}, {special}, {bits} : {types}", integer)
    last = replace(op, operands=[Value(chosen)])
    return [*ops, rebuilt(last, "tt.bitcast", f" : {word} -> {result.type}")]


@dataclass
class KeepFp8SpecialValues(Pass):
    """Make NaN and infinity survive the conversion from the fp8 type `source` to `result`."""

    name = "keep-fp8-special-values"
    source: str = "f8E4M3FN"
    result: str = "bf16"

    def run(self, module: Module) -> None:
        chosen = conversions(module, self.source, self.result)

        def repaired(op: Op) -> list[Op]:
            if op not in chosen:
                return [op]
            return _with_special_values(op, f"%grf_{self.source}_{self.result}_{chosen.index(op)}")

        replace_ops(module.top(), repaired)


class ExtendBf16(Pass):
    """Widen bf16 with `arith.extf`. Triton 3.3's `tt.fp_to_fp` goes through fp16, and overflows."""

    name = "extend-bf16"

    def run(self, module: Module) -> None:
        chosen = conversions(module, "bf16", "f32")

        def extended(op: Op) -> list[Op]:
            if op not in chosen:
                return [op]
            return [rebuilt(op, "arith.extf", f" : {op.operands[0].type} to {op.results[0].type}")]

        replace_ops(module.top(), extended)
