"""`fit-warps`: the fewest warps that should keep a kernel in its registers."""

from __future__ import annotations

from ..ir.model import Module
from .machine import Machine
from .pressure import Pressure

# The share of the budget below which few kernels spill.
_SHOULD_FIT_BELOW = 0.9


def propose_warps(module: Module, machine: Machine, *, grf: int, max_warps: int) -> int | None:
    """The present count, doubled until it should be clean at `grf`. None past `max_warps`."""
    factor, pressure = 1, Pressure(module, machine)
    while pressure.num_warps * factor <= max_warps:
        if pressure.peak_bytes <= _SHOULD_FIT_BELOW * machine.budget_bytes(grf):
            return pressure.num_warps * factor
        factor *= 2
        pressure = Pressure(module, machine, factor)
    return None
