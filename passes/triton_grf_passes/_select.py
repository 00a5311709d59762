"""`select-grf`: whether a kernel will spill, from its pressure and the register file."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Verdict = Literal["clean", "spills", "unsure"]

# Shares of the register file, fitted by benchmarks/build_time_calibrate.py. The band between
# them is the estimate's error.
SURELY_CLEAN_BELOW = 0.6
SURELY_SPILLS_ABOVE = 1.2
# The compiler recomputes some of the excess instead of spilling it.
_EXCESS_PER_SPILLED_BYTE = 1.5


@dataclass(frozen=True)
class Machine:
    """`register_bytes` is the width of one general register: 32 on Xe-HPG, 64 from Xe-HPC on."""

    register_bytes: int

    def budget_bytes(self, grf: int) -> int:
        return grf * self.register_bytes


@dataclass(frozen=True)
class Forecast:
    """An estimate, never a measurement."""

    verdict: Verdict
    peak_bytes_per_thread: int


def select(peak_bytes: int, machine: Machine, grf: int, threshold_bytes: int) -> Forecast:
    """Whether a kernel with that peak spills more than `threshold_bytes` at `grf` registers."""
    budget = machine.budget_bytes(grf)
    if peak_bytes > SURELY_SPILLS_ABOVE * budget + _EXCESS_PER_SPILLED_BYTE * threshold_bytes:
        return Forecast("spills", peak_bytes)
    if peak_bytes < SURELY_CLEAN_BELOW * budget + threshold_bytes / 4:
        return Forecast("clean", peak_bytes)
    return Forecast("unsure", peak_bytes)
