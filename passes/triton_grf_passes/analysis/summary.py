"""Simple facts about a whole kernel."""

from __future__ import annotations

import math

from ..ir.effects import DOTS
from ..ir.model import Module


def prefetch_counts(module: Module) -> list[int]:
    """How many prefetches lie directly in each function and each `for` loop, in printed order."""
    return [
        sum(op.name.endswith("prefetch") for block in scope.blocks() for op in block.ops)
        for scope in module.walk()
        if scope.name in ("tt.func", "scf.for")
    ]


def has_branch_with_tensor_result(module: Module) -> bool:
    branches = (op for op in module.walk() if op.name == "scf.if")
    return any(result.type.shape for branch in branches for result in branch.results)


def most_multiplications_in_a_dot(module: Module) -> int:
    dots = (op for op in module.walk() if op.name in DOTS)
    shapes = ((*dot.operands[0].type.shape, dot.results[0].type.shape[-1]) for dot in dots)
    return max(map(math.prod, shapes), default=0)
