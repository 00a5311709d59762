"""Asks the pass library whether a kernel will spill, before anything is built."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .._core.decide import Forecast
from .._core.devices import Device

if TYPE_CHECKING:
    from triton_grf_passes import Machine


def machine_of(device: Device) -> Machine:
    from triton_grf_passes import Machine

    return Machine(register_bytes=device.register_bytes)


def forecast(ttgir: Any, device: Device, grf: int, threshold_bytes: int) -> Forecast | None:
    """An estimate for a module or its text. None where there is none, or no use for one."""
    if device.compiler_picks_grf:
        return None
    import triton_grf_passes as passes

    try:
        module, machine = passes.parse(str(ttgir)), machine_of(device)
        return passes.forecast(module, machine, grf=grf, threshold_bytes=threshold_bytes).verdict
    except Exception:  # inside other people's compiles, which a fault must not break
        return None
