"""`fit-warps`: the fewest warps that should keep a kernel in its registers."""

from __future__ import annotations

import math

from ._effects import LOADS, is_portable
from ._ir import Module, Op, Value
from ._machine import Machine
from ._pointers import buffers_of
from ._pressure import Pressure

# The share of the budget below which few kernels spill.
_SHOULD_FIT_BELOW = 0.9
# With this many elements no work-group holds two copies of any.
_UNREPLICATED_ELEMENTS = 1024


def fitting_warps(module: Module, machine: Machine, grf: int, max_warps: int) -> int | None:
    """The present count, doubled as often as needed. None if `max_warps` are too few."""
    factor, pressure = 1, Pressure(module, machine)
    while pressure.num_warps * factor <= max_warps:
        if pressure.peak_bytes <= _SHOULD_FIT_BELOW * machine.budget_bytes(grf):
            return pressure.num_warps * factor
        factor *= 2
        pressure = Pressure(module, machine, factor)
    return None


def warp_dependent_op(module: Module) -> Op | None:
    """An op whose meaning may change with the number of warps, if the TTIR has one.

    Besides inline assembly, hardware ids and all unknown ops, these are the ones that may give
    their elements in whatever order the layout has them, unless a full reduction is all that
    sees the order.
    """
    ops = list(module.walk())
    ordered_uses = {
        operand
        for op in ops
        if op.name != "tt.reduce" or len(op.operands) != 1 or len(op.operands[0].type.shape) != 1
        for operand in op.operands
    }
    for op in ops:
        reorders = op.name == "tt.cat" or (op.name == "tt.reshape" and "allow_reorder" in op.code)
        if not is_portable(op) or (reorders and ordered_uses.intersection(op.results)):
            return op
    return None


def relies_on_lock_step(module: Module) -> bool:
    """Whether lanes may meet in memory with no barrier, which only a lone warp does in order.

    That is a load and a store through one pointer argument, unless each lane writes just what it
    read.
    """
    kernel = module.kernel()
    buffers = buffers_of(kernel)
    accesses: dict[bool, list[Value]] = {True: [], False: []}
    for op in kernel.walk():
        if op.name in ("gpu.barrier", "ttg.barrier"):
            return False
        if op.name in LOADS or op.name == "tt.store":
            accesses[op.name in LOADS] += op.operands[:1]
    return any(
        buffers(read) & buffers(written)
        and (read is not written or math.prod(read.type.shape) < _UNREPLICATED_ELEMENTS)
        for read in accesses[True]
        for written in accesses[False]
    )
