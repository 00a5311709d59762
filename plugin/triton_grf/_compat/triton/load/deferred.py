"""Turns the metadata of a deferred build into the policy's input and the driver's flags."""

from __future__ import annotations

from typing import Any

from ...._core.decide import Case
from ...._core.devices import LARGE_GRF, SMALL_GRF, Device, find_device
from ...._core.flags import with_mode
from ...._core.policy import parse_policy
from ...._core.record import Mode, decode
from ..architecture import device_of
from ..metadata import DEFERRED_KEY, DeferredBuild


def _unlisted_device(target: Any) -> Device:
    from triton.compiler import make_backend

    device, _ = device_of(make_backend(target))
    assert device is not None, "a build is deferred only for a GPU that could be described"
    return device


def read_deferred(metadata: Any) -> tuple[DeferredBuild, Case]:
    deferred = decode(getattr(metadata, DEFERRED_KEY), DeferredBuild)
    variant_spills = deferred.variant is not None and deferred.variant.mode != "default"
    return deferred, Case(
        parse_policy(deferred.policy),
        find_device(deferred.device) or _unlisted_device(metadata.target),
        metadata.num_warps,
        metadata.threads_per_warp,
        explicit=deferred.explicit,
        estimate=None if deferred.variant else deferred.estimate,
        known_to_spill=deferred.known_to_spill or variant_spills,
        fixed_warps=deferred.fixed_warps,
        spread_obstacle=deferred.spread_obstacle,
    )


def flags_that_stop_retry(flags: str, mode: Mode, device: Device) -> str:
    """Flags that always name a mode, even the default one, as otherwise Triton would rebuild."""
    if mode == "default":
        mode = "auto" if device.compiler_picks_grf else SMALL_GRF
    flags = with_mode(flags, mode)
    if isinstance(mode, int) and mode > LARGE_GRF:
        # 3.7.2 and 3.8 do not see that one. Beside a count, the compiler ignores `auto`.
        flags += " " + with_mode("", "auto")
    return flags
