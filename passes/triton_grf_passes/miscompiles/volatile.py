"""Repairs volatile loads, which triton-xpu 3.3 lowers as plain ones and moves out of loops."""

from __future__ import annotations

from ..ir.edit import new_op, replace_ops
from ..ir.model import Module, Op, Value
from ..ir.passes import Pass


def polling_loads(module: Module) -> list[Op]:
    """The unmasked volatile loads of 32-bit or 64-bit integers inside a loop."""
    loops = (op for op in module.walk() if op.name in ("scf.for", "scf.while"))
    inside = dict.fromkeys(op for loop in loops for op in loop.walk() if op.name == "tt.load")
    volatile = (op for op in inside if "isVolatile = true" in op.code and len(op.operands) == 1)
    return [op for op in volatile if op.results[0].type.element in ("i32", "i64")]


class PollWithAtomics(Pass):
    """Replace each of a loop's volatile integer loads by an atomic that changes nothing."""

    name = "poll-with-atomics"

    def run(self, module: Module) -> None:
        loads = polling_loads(module)

        def as_atomic(op: Op) -> list[Op]:
            if op not in loads:
                return [op]
            (pointer,), (result,) = op.operands, op.results
            zero = Value(f"%grf_zero_{loads.index(op)}", result.type)
            literal = "dense<0>" if result.type.shape else "0"
            types = f"({pointer.type}, {result.type}) -> {result.type}{op.location}"
            code = f" or, acquire, gpu, {pointer.name}, {zero.name} : {types}"
            constant = new_op("arith.constant", f" {literal} : {result.type}", zero)
            return [constant, new_op("tt.atomic_rmw", code, result)]

        replace_ops(module.top(), as_atomic)
