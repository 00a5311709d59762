"""The plugin's entries in a kernel's metadata, which Triton stores in its cache with the binary."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..._core.decide import EstimateVerdict
from ..._core.record import Build, Workaround

# The decision record, once a build has been kept.
DECISION_KEY = "large_grf_decision"
# A `DeferredBuild`, for a kernel that the driver will build.
DEFERRED_KEY = "large_grf_deferred"
# The decision's `skipped_passes` and `workarounds`, where there are any.
SKIPPED_KEY, WORKAROUNDS_KEY = "large_grf_skipped_passes", "large_grf_workarounds"
# For a simulated GPU, the IR that the front end made, which `run --check` interprets.
SOURCE_KEY = "large_grf_source"
# Attributes of a kernel, which Triton's cache must not keep: a bundle's code, or why it has none.
PREBUILT_ATTRIBUTE, NOT_PREBUILT_ATTRIBUTE = "triton_grf_prebuilt", "triton_grf_not_prebuilt"


@dataclass(frozen=True)
class DeferredBuild:
    """What the policy needs to know when the driver builds, perhaps in another process."""

    policy: str
    device: str
    explicit: bool = False
    estimate: EstimateVerdict | None = None
    no_estimate: str | None = None
    fixed_warps: str | None = None
    # The builds that `fit` made with ocloc, and the one that it chose if it changed the kernel.
    trials: list[Build] = field(default_factory=list)
    variant: Build | None = None
    spread_obstacle: str | None = None
    skipped_passes: list[str] = field(default_factory=list)
    workarounds: list[Workaround] = field(default_factory=list)
    # The kernel came from a bundle, whose builder kept a large mode.
    known_to_spill: bool = False


def workarounds_in(metadata: dict[str, Any]) -> list[Workaround]:
    return [Workaround(**each) for each in metadata.get(WORKAROUNDS_KEY, ())]


def pass_details(metadata: dict[str, Any]) -> dict[str, Any]:
    """The fields of a decision that say how Triton's passes were run."""
    skipped = list(metadata.get(SKIPPED_KEY, ()))
    return {"skipped_passes": skipped, "workarounds": workarounds_in(metadata)}


def was_interrupted(builds: list[dict[str, Any]]) -> bool:
    """True if a build was disturbed. What the others gave must then not be remembered."""
    return any(build.get("interrupted") for build in builds)


def builds_in(metadata: dict[str, Any]) -> list[dict[str, Any]]:
    """The builds that were made at compile time, whether ocloc or the driver makes the last one."""
    decision, deferred = metadata.get(DECISION_KEY) or {}, metadata.get(DEFERRED_KEY) or {}
    return list(decision.get("builds") or deferred.get("trials") or [])
