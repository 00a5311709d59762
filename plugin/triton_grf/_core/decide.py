"""The policy itself: from the builds so far to the next build or the final choice.

Nothing here knows of Triton, files or processes; both build paths and the report call it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from .devices import SMALL_GRF, Device
from .policy import Policy
from .record import Build, Mode

EstimateVerdict = Literal["clean", "spills", "unsure"]
LEFT_SMALL = "left small"


@dataclass(frozen=True)
class Case:
    """All that is known of a kernel before it is built."""

    policy: Policy
    device: Device
    # Bare SPIR-V does not say how many warps it is for.
    num_warps: int | None
    simd: int
    # The policy came from the kernel's own option, not from the variable.
    explicit: bool = False
    # The estimate of whether the small mode spills more than the policy's threshold.
    estimate: EstimateVerdict | None = None
    # Builds by another compiler have shown that the small mode will not do.
    known_to_spill: bool = False
    # Why `fit` must keep the warp count, if it must.
    fixed_warps: str | None = None
    # Whether `fit` may have the kernel's ops reordered to shorten their live ranges.
    can_shorten: bool = False
    # Whether some warps only repeat the others' rows, and could be given their own.
    can_spread: bool = False
    # Why warps that may be idle cannot be spread, if they cannot.
    spread_obstacle: str | None = None

    def fits(self, grf: int, num_warps: int | None = None) -> bool:
        return (num_warps or self.num_warps or 1) <= self.device.max_warps(grf, self.simd)

    @property
    def large_modes(self) -> list[int]:
        return [grf for grf in self.device.large_modes if self.fits(grf)]


@dataclass(frozen=True)
class Request:
    """The policy's request for one more build."""

    mode: Mode
    num_warps: int | None
    shortened: bool = False
    # Spread the warps over the columns, if there are any to spare at this count.
    spread: bool = False


@dataclass(frozen=True)
class Keep:
    build: Build
    reason: str
    predicted: bool = False


@dataclass(frozen=True)
class Refuse:
    """The kernel needs more of a resource than the device has; an autotuner should skip it."""

    required: int
    limit: int
    resource: str
    advice: str


@dataclass(frozen=True)
class Fail:
    """Every build failed, and not for want of a resource."""

    error: str


Verdict = Keep | Refuse | Fail


def next_step(case: Case, builds: Sequence[Build]) -> Request | Verdict:
    """What to do after `builds`, which are the results of the earlier requests in order."""
    if not builds:
        return _refusal_of_option(case) or Request(_first_mode(case), case.num_warps)
    best = _best(case, builds)
    if best is None or _is_over(case, best):
        request = _larger_mode(case, builds) or _more_warps(case, builds)
        if request is None:
            request = _fallback(case, builds) if best is None else _shortened(case, builds, best)
        if request is not None:
            return request
    if best is None:
        return _failure(case, builds)
    predicted = _skips_small_build(case) and all(build.mode != "default" for build in builds)
    return Keep(best, _reason(case, builds, best), predicted)


def worth_building_alongside(case: Case) -> Request | None:
    """The rebuild that is likely to follow the first build, for a caller with a spare core."""
    if case.estimate == "unsure" and _uses_estimate(case):
        return Request(case.large_modes[0], case.num_warps)
    return None


def _uses_estimate(case: Case) -> bool:
    # A compiler that picks the count itself already builds a heavy kernel once.
    picks = case.device.compiler_picks_grf
    return case.policy.follows_spills and bool(case.large_modes) and not picks


def _skips_small_build(case: Case) -> bool:
    return case.estimate == "spills" and _uses_estimate(case)


def _refusal_of_option(case: Case) -> Refuse | None:
    grf, device = case.policy.grf, case.device
    if case.policy.kind != "always" or not case.explicit or grf in case.large_modes:
        return None
    if grf not in device.large_modes:
        most = device.large_modes[-1]
        return Refuse(grf, most, f"registers per thread on {device.name}", f"ask for {most}")
    limit = device.max_warps(grf, case.simd)
    return Refuse(
        case.num_warps or 0,
        limit,
        f"warps in a work-group at {grf} GRF and SIMD{case.simd}",
        f"use num_warps={limit} or fewer, or drop the large-GRF option",
    )


def _first_mode(case: Case) -> Mode:
    kind = case.policy.kind
    if kind == "stock":
        return "default"
    if kind == "never" or not case.large_modes:
        # Left to itself, the compiler could pick a count that the work-group does not fit in.
        return SMALL_GRF
    if kind == "always":
        return max(grf for grf in case.large_modes if grf <= case.policy.grf)
    if kind == "auto":
        return "auto"
    return case.large_modes[0] if case.known_to_spill or _skips_small_build(case) else "default"


def _best(case: Case, builds: Sequence[Build]) -> Build | None:
    """The build that spills least, and the earliest of equals. Stock Triton keeps its last one."""
    built = [build for build in builds if build.error is None]
    if case.policy.kind == "stock":
        return built[-1] if built else None
    return min(built, key=lambda build: build.spill_bytes or 0, default=None)


def _is_over(case: Case, build: Build) -> bool:
    rebuilds = case.policy.follows_spills or case.policy.kind == "stock"
    return rebuilds and (build.spill_bytes or 0) > case.policy.threshold_bytes


def _registers(build: Build) -> int:
    """The most registers that this build has shown to be too few, or to be unavailable."""
    return max(build.grf or 0, build.mode if isinstance(build.mode, int) else 0)


def _larger_mode(case: Case, builds: Sequence[Build]) -> Request | None:
    if case.policy.kind == "never":
        return None
    ladder = case.large_modes[-1:] if case.policy.kind == "stock" else case.large_modes
    reached = max(_registers(build) for build in builds)
    return next((Request(grf, case.num_warps) for grf in ladder if grf > reached), None)


def _is_dead_end(build: Build) -> bool:
    return build.error is not None and build.overflow_bytes is None


def _more_warps(case: Case, builds: Sequence[Build]) -> Request | None:
    """Spread the idle warps first, then double the count. A spread that failed is not repeated."""
    if case.policy.kind != "fit" or case.fixed_warps or not case.large_modes:
        return None
    tried = [build for build in builds if not (build.spread and _is_dead_end(build))]
    grf, last, spread = case.large_modes[-1], tried[-1], len(tried) == len(builds)
    if builds[-1].shortened or _is_dead_end(last) or not last.num_warps:
        return None
    if case.can_spread and not any(build.spread for build in builds):
        return Request(grf, case.num_warps, spread=True)
    num_warps = 2 * last.num_warps
    return Request(grf, num_warps, spread=spread) if case.fits(grf, num_warps) else None


def _shortened(case: Case, builds: Sequence[Build], best: Build) -> Request | None:
    """Try shortened live ranges last: they as often add spills, so they must beat `best`."""
    if case.policy.kind != "fit" or not case.can_shorten or builds[-1].shortened:
        return None
    return Request(best.mode, best.num_warps, shortened=True, spread=best.spread)


def _fallback(case: Case, builds: Sequence[Build]) -> Request | None:
    """Try the default mode after a large build has failed, unless the kernel asked for that one."""
    first = builds[0]
    if first.mode in ("default", SMALL_GRF) or any(build.mode == "default" for build in builds):
        return None
    demanded = case.explicit and case.policy.kind == "always"
    return None if demanded or first.overflow_bytes else Request("default", case.num_warps)


def _failure(case: Case, builds: Sequence[Build]) -> Refuse | Fail:
    overflows = [build.overflow_bytes for build in builds if build.overflow_bytes]
    other_errors = [build.error or "" for build in builds if not build.overflow_bytes]
    if not overflows:
        return Fail(other_errors[0])
    advice = "use smaller blocks or more warps"
    if case.policy.kind == "never":
        advice += ", or allow the large mode with the policy 'spill'"
    tried = "; ".join(f"{_label(case, build)} {_outcome(build)}" for build in builds)
    return Refuse(*min(overflows), f"bytes of scratch per hardware thread ({tried})", advice)


def _label(case: Case, build: Build) -> str:
    grf = build.grf or build.mode
    label = f"at {grf} GRF" if isinstance(grf, int) else f"in the {grf} mode"
    label += " after shortening live ranges" if build.shortened else ""
    if build.spread:
        return f"{label} with {build.num_warps} warps spread over the columns"
    return label if build.num_warps == case.num_warps else f"{label} with {build.num_warps} warps"


def _outcome(build: Build) -> str:
    if build.overflow_bytes:
        needed = build.overflow_bytes[0]
        return f"overflowed scratch ({needed:,} B)" if needed else "overflowed scratch"
    if build.error is not None:
        return f"failed ({build.error.splitlines()[0]})" if build.error else "failed"
    return f"spilled {build.spill_bytes:,} B" if build.spill_bytes else "clean"


def _reason(case: Case, builds: Sequence[Build], kept: Build) -> str:
    parts = [f"{_outcome(build)} {_label(case, build)}" for build in builds]
    policy = case.policy
    if _skips_small_build(case):
        parts.insert(0, f"predicted to spill at {SMALL_GRF} GRF")
    elif not policy.follows_spills:
        parts.insert(0, f"policy {policy}")
    if kept is not builds[-1]:
        parts.append(f"kept the build {_label(case, kept)}")
    over = _is_over(case, kept)
    if not case.large_modes and (over or policy.kind in ("always", "auto")):
        large = case.device.large_modes[0]
        limit = case.device.max_warps(large, case.simd)
        parts.append(
            f"{LEFT_SMALL}: at {large} GRF a work-group holds {limit} warps at SIMD{case.simd}, "
            f"and this one has {case.num_warps}"
        )
    elif over and policy.kind == "fit":
        if case.spread_obstacle:
            parts.append(f"warps not spread: {case.spread_obstacle}")
        parts.append(f"no more warps: {case.fixed_warps or 'the device allows none'}")
    elif over and len(builds) == 1 and kept.mode == "default":
        parts.append("the compiler had already chosen the largest mode")
    elif policy.follows_spills and kept.spill_bytes and not over:
        parts.append(f"within the threshold of {policy.threshold_bytes:,} B")
    return "; ".join(parts)
