"""Asks the pass library for an estimate of a kernel's spills, before anything is built."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..._core import settings, signals
from ..._core.decide import EstimateVerdict
from ..._core.devices import LARGE_GRF, SMALL_GRF, Device
from ..._core.search_cache import get_or_compute

if TYPE_CHECKING:
    from triton_grf_passes import Machine

_WORDS_SHOWN = 3


@dataclass(frozen=True)
class SpillEstimate:
    """The estimate for the small mode. `no_estimate` says why there is none to rely on."""

    verdict: EstimateVerdict | None = None
    no_estimate: str | None = None
    is_clean_when_large: bool = False
    # Per hardware thread; 0 with no estimate.
    least_peak_bytes: int = 0

    def least_spill_bytes(self, device: Device, grf: int) -> int:
        return max(0, self.least_peak_bytes - machine_of(device).budget_bytes(grf))


def machine_of(device: Device) -> Machine:
    from triton_grf_passes import Machine

    return Machine(register_bytes=device.register_bytes)


def estimate_spills(
    ttgir: Any, device: Device, threshold_bytes: int, *, also_large: bool
) -> SpillEstimate:
    """Estimate from a TTGIR module or its text. This never raises."""
    if not settings.uses_estimate():
        return SpillEstimate(no_estimate="TRITON_INTEL_GRF_PREDICT turns it off")
    if not device.is_listed:
        return SpillEstimate(no_estimate="the GPU is not in the device table")
    if device.compiler_picks_grf:
        return SpillEstimate(no_estimate=f"on {device.name} the compiler picks the register count")
    question = str(ttgir), machine_of(device), threshold_bytes, also_large
    return get_or_compute(question, lambda: _estimate(*question))[0]


def _estimate(
    ttgir: str, machine: Machine, threshold_bytes: int, also_large: bool
) -> SpillEstimate:
    from triton_grf_passes import forecast, parse

    try:
        module = parse(ttgir)
        small = forecast(module, machine, grf=SMALL_GRF, threshold_bytes=threshold_bytes)
        if small.unchecked:
            words = ", ".join(f"`{word}`" for word in small.unchecked[:_WORDS_SHOWN])
            return SpillEstimate(
                small.verdict, f"the estimate was never checked on IR with {words}"
            )
        if not also_large:
            return SpillEstimate(small.verdict, least_peak_bytes=small.least_bytes_per_thread)
        large = forecast(module, machine, grf=LARGE_GRF, threshold_bytes=threshold_bytes)
        return SpillEstimate(small.verdict, is_clean_when_large=large.verdict == "clean")
    except Exception as error:  # inside other people's compiles, which a fault must not break
        signals.reraise(error)
        return SpillEstimate(no_estimate=str(error) or repr(error))
