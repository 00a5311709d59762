"""Assumptions about a kernel's arguments, to try whether its loads would become 2D block loads."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..analysis.source_ops import source_lines
from ..ir.edit import new_op, rebuilt, replace_argument, replace_ops
from ..ir.model import Module, Op, Value
from ..ir.passes import Pass

# Stands for any row stride that a 2D block load can take.
_SOME_STRIDE = 4096


def assume_divisible(module: Module, positions: Sequence[int]) -> tuple[list[int], bool]:
    """Mark these arguments, and each pointer made from an integer, as divisible by 16.

    Returns the positions that were not marked before, and whether any such pointer was not.
    """
    kernel, marked = module.kernel(), []
    for position in positions:
        value = kernel.regions[0][0].arguments[position]
        if f"{value.name}: {value.type} {{" not in kernel.code:
            replace_argument(kernel, value, value, " {tt.divisibility = 16 : i32}")
            marked.append(position)
    casts = {op for op in kernel.walk() if op.name == "tt.int_to_ptr" and "{" not in op.code}

    def with_hint(op: Op) -> Op:
        types = f"{op.operands[0].type} -> {op.results[0].type}"
        return rebuilt(op, op.name, f" {{tt.divisibility = dense<16> : tensor<1xi32>}} : {types}")

    replace_ops(kernel, lambda op: [with_hint(op) if op in casts else op])
    return marked, bool(casts)


def assume_constant(module: Module, positions: Sequence[int]) -> list[int]:
    """Replace the integers among these arguments by a constant, and return their positions."""
    kernel = module.kernel()
    entry = kernel.regions[0][0]
    integers = [at for at in positions if entry.arguments[at].type.element in ("i32", "i64")]
    for position in integers:
        value = entry.arguments[position]
        replace_argument(kernel, value, Value(f"%grf.unused{position}", value.type))
        entry.ops.insert(0, new_op("arith.constant", f" {_SOME_STRIDE} : {value.type}", value))
    return integers


@dataclass(frozen=True)
class SpecializeDotLoads(Pass):
    """Assume that the arguments behind the loads of dot operands are aligned, or constant too."""

    name = "specialize-dot-loads"
    constant: bool = False

    def run(self, module: Module) -> None:
        accesses = (access for line in source_lines(module).values() for access in line.accesses)
        positions = sorted({at for access in accesses if access.dots for at in access.arguments})
        assume_divisible(module, positions)
        assume_constant(module, positions if self.constant else ())
