"""Estimates from a kernel's register pressure whether it spills, and how many warps it needs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ..ir.model import Module
from .checked import unchecked_names
from .machine import Machine
from .pressure import Pressure
from .weights import AT_LEAST

Verdict = Literal["clean", "spills", "unsure"]

# Fractions of the register budget. The first two bound the likely peak, the last its lower bound.
SURELY_CLEAN_BELOW = 0.6
_SHOULD_FIT_BELOW = 0.9
SURELY_SPILLS_ABOVE = 1.0
# The compiler recomputes much of the excess instead of spilling it.
_EXCESS_PER_SPILLED_BYTE = 3


@dataclass(frozen=True)
class Forecast:
    """An estimate of whether a kernel spills. Nothing in it is measured.

    `unchecked` names the ops, layouts and attributes that the estimate was never checked on. With
    any, the verdict is not "spills". `least_bytes_per_thread` is a lower bound on the peak.
    """

    verdict: Verdict
    peak_bytes_per_thread: int
    unchecked: tuple[str, ...] = ()
    least_bytes_per_thread: int = 0


def forecast(
    module: Module, machine: Machine, *, grf: int = 128, threshold_bytes: int = 0
) -> Forecast:
    """Estimate if TTGIR spills over `threshold_bytes` per hardware thread at `grf` registers."""
    pressure, unchecked = Pressure(module, machine), unchecked_names(module)
    budget, likely = machine.budget_bytes(grf), pressure.peak_bytes
    least = max(pressure.weighted(AT_LEAST), default=0)
    verdict: Verdict = "unsure"
    if least > SURELY_SPILLS_ABOVE * budget + _EXCESS_PER_SPILLED_BYTE * threshold_bytes:
        verdict = "unsure" if unchecked else "spills"
    elif likely < SURELY_CLEAN_BELOW * budget + threshold_bytes / 4:
        may_need_more = pressure.calls_library() or pressure.has_dot_result_in_shared_memory()
        verdict = "unsure" if may_need_more else "clean"
    return Forecast(verdict, likely, unchecked, int(least))


def propose_warps(module: Module, machine: Machine, *, grf: int, max_warps: int) -> int | None:
    """The warp count, doubled until the kernel should not spill. None if that passes the limit."""
    factor, pressure = 1, Pressure(module, machine)
    while pressure.num_warps * factor <= max_warps:
        if pressure.peak_bytes <= _SHOULD_FIT_BELOW * machine.budget_bytes(grf):
            return pressure.num_warps * factor
        factor *= 2
        pressure = Pressure(module, machine, factor)
    return None
