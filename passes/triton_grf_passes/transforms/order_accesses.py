"""`order-accesses`: barriers that keep a kernel's memory accesses in order among its warps."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from ..analysis.accesses import unordered_accesses
from ..ir.model import Module, Op
from .base import Pass

# Every release of Intel's backend lowers this one, and its own `ttg.barrier` to it.
_BARRIER = "gpu.barrier"


@dataclass(frozen=True)
class OrderAccesses(Pass):
    """Put a barrier between any two memory accesses of which one is a write."""

    name: ClassVar[str] = "order-accesses"

    def run(self, module: Module) -> None:
        for function in module.functions():
            unordered = set(unordered_accesses(function, arguments_may_overlap=True))
            for block in [block for op in function.walk() for block in op.blocks()]:
                ops, block.ops = block.ops, []
                for op in ops:
                    if op in unordered:
                        text = [f"    {_BARRIER}\n"]
                        block.ops.append(Op(_BARRIER, [], [], text, "", "", op.line))
                    block.ops.append(op)
