"""The pass that changes the precision of a dot's operands."""

from __future__ import annotations

from ..ir.edit import rebuilt, replace_ops
from ..ir.model import Module, Op
from ..ir.passes import Pass


def _element_types(op: Op) -> list[str]:
    return [value.type.element for value in (*op.operands, *op.results)]


class UseTf32(Pass):
    """Give every dot of fp32 operands the input precision tf32, which DPAS supports."""

    name = "use-tf32"

    def run(self, module: Module) -> None:
        def with_tf32(op: Op) -> list[Op]:
            if op.name != "tt.dot" or _element_types(op) != ["f32"] * 4 or "= tf32 " in op.code:
                return [op]
            types = f"{op.operands[0].type} * {op.operands[1].type} -> {op.results[0].type}"
            return [rebuilt(op, op.name, f", inputPrecision = tf32 : {types}")]

        replace_ops(module.top(), with_tf32)
