"""`select-grf`: whether a kernel will spill, from its pressure and the register file."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ..ir.model import Module
from .machine import Machine
from .pressure import Pressure

Verdict = Literal["clean", "spills", "unsure"]

# Shares of the budget, fitted by benchmarks/build_time_calibrate.py. The band between
# them is the estimate's error.
SURELY_CLEAN_BELOW = 0.6
SURELY_SPILLS_ABOVE = 1.35
# The compiler recomputes much of the excess instead of spilling it.
_EXCESS_PER_SPILLED_BYTE = 3


@dataclass(frozen=True)
class Forecast:
    """An estimate, never a measurement."""

    verdict: Verdict
    peak_bytes_per_thread: int


def forecast(
    module: Module, machine: Machine, *, grf: int = 128, threshold_bytes: int = 0
) -> Forecast:
    """Whether TTGIR spills more than `threshold_bytes` per hardware thread at `grf` registers."""
    pressure = Pressure(module, machine)
    budget, peak_bytes = machine.budget_bytes(grf), pressure.peak_bytes
    if peak_bytes > SURELY_SPILLS_ABOVE * budget + _EXCESS_PER_SPILLED_BYTE * threshold_bytes:
        return Forecast("spills", peak_bytes)
    if (
        peak_bytes < SURELY_CLEAN_BELOW * budget + threshold_bytes / 4
        and not pressure.calls_library()
    ):
        return Forecast("clean", peak_bytes)
    return Forecast("unsure", peak_bytes)
