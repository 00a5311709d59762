"""Looks for a change of options that stops a kernel spilling. Each one is really compiled."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..._triton.forecast import machine_of
from ..build.side_compiles import Lowered
from ..build.trials import Trial, Trials

# A register mode, a warp count and, if it is not the kernel's own, a stage count.
_Change = tuple[int | None, int | None, int | None]


def _more_warps(trials: Trials, grf: int | None, kept: Lowered | None) -> Iterator[int]:
    from triton_grf_passes._api import propose_warps

    if not trials.num_warps or trials.fixed_warps():
        return
    most = trials.device.max_warps(grf or 0, kept.simd if kept else 0)
    count = 2 * trials.num_warps
    if kept and kept.ttgir and grf:
        proposed = propose_warps(kept.ttgir, machine_of(trials.device), grf=grf, max_warps=most)
        # The estimate only saves builds that are hopeless: it may be one doubling too careful.
        count = max(count, (proposed or 0) // 2)
    while count <= most:
        yield count
        count *= 2


def _changes(trials: Trials, modes: list[int]) -> Iterator[_Change]:
    """The least intrusive first. `modes` start with the one that spilled."""
    warps, largest = trials.num_warps, modes[-1] if modes else None
    kept = trials.as_lowered()
    yield from ((grf, warps, None) for grf in modes[1:])
    if kept and warps and largest and not trials.fixed_warps():
        most = trials.device.max_warps(largest, kept.simd)
        if warps > most:
            yield largest, most, None
    yield from ((largest, count, None) for count in _more_warps(trials, largest, kept))
    if (trials.num_stages or 1) > 1:
        yield largest, warps, 1


def _record(trial: Trial, num_stages: int | None) -> dict[str, Any]:
    return {
        "grf": trial.grf,
        "num_warps": trial.num_warps,
        "num_stages": num_stages,
        "spill_bytes": trial.spill_bytes,
    }


def advise(trials: Trials, modes: list[int], spill_bytes: int | None) -> dict[str, Any] | None:
    """The first change that is clean; failing that, the best if it beats `spill_bytes`.

    `modes` are the register modes to consider, none on other vendors' GPUs. A `spill_bytes` of
    None stands for a kernel that does not build.
    """
    best = None
    for change in _changes(trials, modes):
        trial = trials.build(*change)
        if trial.spill_bytes is not None and (
            spill_bytes is None or trial.spill_bytes < spill_bytes
        ):
            best, spill_bytes = _record(trial, change[2]), trial.spill_bytes
        if spill_bytes == 0:
            break
    return best
