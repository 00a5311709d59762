"""Finds the configs that spill heavily, from the estimate or an earlier process's builds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...._core import settings
from ...._core.devices import SMALL_GRF
from ..architecture import device_of
from ..cache_records import CacheRecord
from ..estimate import estimate_spills
from ..options import explicit_policy

_FILE_NAME = "estimate.grf"


@dataclass(frozen=True)
class Spill:
    """A config's spill in its best mode. Before it is built, the least that the estimate allows."""

    spill_bytes: int
    # Once it has been built: the GPU and its driver, which Triton's key leaves out.
    measured_on: str | None = None


def record_for(cache_key: str) -> CacheRecord[Spill]:
    return CacheRecord(cache_key, _FILE_NAME, Spill)


def least_spill_bytes(ttgir: Any, backend: Any, options: Any) -> int:
    """The least that a kernel spills in the best mode of its policy. 0 if nothing is sure."""
    name, (device, _) = ttgir.get_entry_func_name(), device_of(backend)
    policy = explicit_policy(options) or settings.policy_table().for_kernel(name)
    # `fit` would change the warps, of which the estimate knows nothing.
    if device is None or policy.kind in ("fit", "stock"):
        return 0
    threshold_bytes = policy.threshold_bytes if policy.follows_spills else 0
    grf = SMALL_GRF if policy.kind == "never" else device.large_modes[-1]
    estimate = estimate_spills(ttgir, device, threshold_bytes, also_large=False)
    return estimate.least_spill_bytes(device, grf)
