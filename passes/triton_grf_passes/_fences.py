"""Barriers that keep a kernel's memory accesses in order when its elements change warps.

Triton orders global accesses only within a warp. A kernel that updates a tile in place, or writes
one twice, works while the same warp does both, and races once another warp takes or repeats a part.
"""

from __future__ import annotations

from ._effects import STORES
from ._ir import Module, Op

# Every release of Intel's backend lowers this one, also those that write `ttg.barrier` themselves.
_BARRIER = "gpu.barrier"


def fence_stores(module: Module) -> None:
    """Put a barrier on each side of every store that has none there."""
    for block in [block for op in module.walk() for block in op.blocks()]:
        ops, block.ops = block.ops, []
        for op in ops:
            pair = {op.name, *(last.name for last in block.ops[-1:])}
            if pair & STORES and _BARRIER not in pair:
                block.ops.append(Op(_BARRIER, [], [], [f"    {_BARRIER}\n"], "", "", op.line))
            block.ops.append(op)
