"""`select-grf`: whether a kernel will spill, from its pressure and the register file."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ..ir.model import Module
from .checked import unchecked_words
from .machine import Machine
from .pressure import Pressure
from .weights import AT_LEAST

Verdict = Literal["clean", "spills", "unsure"]

# Shares of the budget: for the likely peak, and for the least that the peak can be.
SURELY_CLEAN_BELOW = 0.6
SURELY_SPILLS_ABOVE = 1.0
# The compiler recomputes much of the excess instead of spilling it.
_EXCESS_PER_SPILLED_BYTE = 3


@dataclass(frozen=True)
class Forecast:
    """An estimate, never a measurement.

    `unchecked` names the ops, layouts and attributes that it was never checked on. With any, the
    verdict is not "spills". `least_bytes_per_thread` is the least that the peak can be.
    """

    verdict: Verdict
    peak_bytes_per_thread: int
    unchecked: tuple[str, ...] = ()
    least_bytes_per_thread: int = 0


def forecast(
    module: Module, machine: Machine, *, grf: int = 128, threshold_bytes: int = 0
) -> Forecast:
    """Whether TTGIR spills more than `threshold_bytes` per hardware thread at `grf` registers."""
    pressure, unchecked = Pressure(module, machine), unchecked_words(module)
    budget, likely = machine.budget_bytes(grf), pressure.peak_bytes
    least = max(pressure.weighted(AT_LEAST), default=0)
    verdict: Verdict = "unsure"
    if least > SURELY_SPILLS_ABOVE * budget + _EXCESS_PER_SPILLED_BYTE * threshold_bytes:
        verdict = "unsure" if unchecked else "spills"
    elif likely < SURELY_CLEAN_BELOW * budget + threshold_bytes / 4:
        may_need_more = pressure.calls_library() or pressure.shares_a_dot_result()
        verdict = "unsure" if may_need_more else "clean"
    return Forecast(verdict, likely, unchecked, int(least))
