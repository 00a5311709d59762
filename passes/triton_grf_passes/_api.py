"""What the plugin calls. IR that is not understood gives "no estimate" here, never an error."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import TypeVar

from ._fences import fence_stores
from ._ir import Module
from ._live_ranges import shorten
from ._machine import Machine
from ._parser import parse
from ._pressure import Pressure
from ._profile import LiveTensor, OpPressure, Profile, profile_of
from ._select import Forecast, select
from ._spread import spread
from ._warps import fitting_warps, relies_on_lock_step, warp_dependent_op

__all__ = [
    "Forecast",
    "LiveTensor",
    "Machine",
    "OpPressure",
    "Profile",
    "depends_on_warp_count",
    "fenced",
    "forecast",
    "pressure_profile",
    "propose_warps",
    "shorten_live_ranges",
    "spread_warps",
]

_Result = TypeVar("_Result")


def _attempt(module_or_text: object, analysis: Callable[[Module], _Result]) -> _Result | None:
    try:
        return analysis(parse(str(module_or_text)))
    except Exception:
        # This runs inside other people's compiles, which even a fault here must not break.
        logging.getLogger(__package__).debug("no estimate", exc_info=True)
        return None


def forecast(
    module_or_text: object, machine: Machine, *, grf: int = 128, threshold_bytes: int = 0
) -> Forecast | None:
    """Whether the TTGIR spills more than `threshold_bytes` per hardware thread at `grf`."""
    return _attempt(
        module_or_text,
        lambda module: select(Pressure(module, machine), grf, threshold_bytes),
    )


def propose_warps(ttgir_text: str, machine: Machine, *, grf: int, max_warps: int) -> int | None:
    """The fewest warps, from the present count up, that should be clean at `grf` registers."""
    return _attempt(ttgir_text, lambda module: fitting_warps(module, machine, grf, max_warps))


def depends_on_warp_count(ttir_text: str, num_warps: int | None = None) -> bool:
    """False only if the kernel, now at `num_warps`, is known to mean the same with more."""

    def is_independent(module: Module) -> bool:
        module.kernel()
        in_lock_step = num_warps == 1 and relies_on_lock_step(module)
        return not in_lock_step and warp_dependent_op(module) is None

    return not _attempt(ttir_text, is_independent)


def pressure_profile(ttgir_text: str, machine: Machine) -> Profile | None:
    """Live bytes along the kernel, and the tensors that make up their peak."""
    return _attempt(ttgir_text, lambda module: profile_of(module, Pressure(module, machine)))


def _rewritten(ttgir_text: str, rewrite: Callable[[Module], None]) -> str | None:
    def printed(module: Module) -> str:
        rewrite(module)
        return str(module)

    return _attempt(ttgir_text, printed)


def shorten_live_ranges(ttgir_text: str) -> str:
    """The same kernel with its ops reordered, or as it is. The caller has Triton parse it."""
    return _rewritten(ttgir_text, shorten) or ttgir_text


def spread_warps(ttgir_text: str) -> str:
    """The same kernel with its dots' columns shared among the warps, or as it is."""
    return _rewritten(ttgir_text, spread) or ttgir_text


def fenced(ttgir_text: str) -> str | None:
    """The same kernel with a barrier on each side of its stores. None if it cannot be read."""
    return _rewritten(ttgir_text, fence_stores)
