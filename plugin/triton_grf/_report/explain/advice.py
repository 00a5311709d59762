"""Looks for a change of options that stops a kernel spilling. Each one is really compiled."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from triton_grf_passes import IRError, parse, propose_warps

from ..._compat.triton.estimate import machine_of
from ..build.decide import decide
from ..build.side_compiles import Lowered, throwaway_cache
from ..build.trials import Trials
from ..model.details import Advice

# A GRF mode, a warp count and, if it is not the kernel's own, a stage count.
_Change = tuple[int | None, int | None, int | None]


def _more_warps(trials: Trials, grf: int | None, kept: Lowered | None) -> Iterator[int]:
    if not trials.num_warps or trials.fixed_warps():
        return
    most = trials.device.max_warps(grf or 0, kept.simd if kept else 0)
    count = 2 * trials.num_warps
    if kept and kept.ttgir and grf:
        with contextlib.suppress(IRError):
            machine = machine_of(trials.device)
            proposed = propose_warps(parse(kept.ttgir), machine, grf=grf, max_warps=most)
            # Skip only the hopeless counts, as the estimate may be one doubling too high.
            count = max(count, (proposed or 0) // 2)
    while count <= most:
        yield count
        count *= 2


def _changes(trials: Trials, modes: list[int]) -> Iterator[_Change]:
    """The changes to try, least intrusive first. `modes` starts with the mode that spilled."""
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


def advise(trials: Trials, modes: list[int], spill_bytes: int | None) -> Advice | None:
    """The first change that ends the spill, or else the best one that lowers it.

    `modes` are the GRF modes to consider, none on other vendors' GPUs. A `spill_bytes` of
    None stands for a kernel that does not build.
    """
    best = None
    for change in _changes(trials, modes):
        trial = trials.build(*change)
        if trial.spill_bytes is not None and (
            spill_bytes is None or trial.spill_bytes < spill_bytes
        ):
            spill_bytes = trial.spill_bytes
            best = Advice(trial.grf or 0, trial.num_warps, change[2], spill_bytes)
        if spill_bytes == 0:
            break
    return best


def advise_fit(trials: Trials, spill_bytes: int | None) -> Advice | None:
    """For a kernel whose accesses would race at another warp count: `fit` puts them in order."""
    with throwaway_cache():
        row = decide(replace(trials.job, options={**trials.job.options, "large_grf": "fit"})).row
    if row.error or row.spill_bytes is None or row.num_warps == row.requested_warps:
        return None
    helps = spill_bytes is None or row.spill_bytes < spill_bytes
    return Advice(row.grf or 0, row.num_warps, None, row.spill_bytes, "fit") if helps else None


def advise_on_failure(trials: Trials) -> Advice | None:
    """For a kernel that Triton fails on, or that exceeds a limit: options that build."""
    warps = trials.num_warps
    changes: list[_Change] = [(None, warps, 1)] * ((trials.num_stages or 1) > 1)
    if warps and not trials.fixed_warps():
        changes += [(None, count, None) for count in (warps // 2, 2 * warps) if count]
    for change in changes:
        if (trial := trials.build(*change)).spill_bytes is not None:
            return Advice(trial.grf or 0, trial.num_warps, change[2], trial.spill_bytes)
    return None
