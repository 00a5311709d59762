"""`--sweep`: one kernel built in every GRF mode at every useful warp count."""

from __future__ import annotations

from collections.abc import Iterator

from ..._core.devices import SMALL_GRF, Device
from ..._core.occupancy import occupancy
from ..build.trials import Trial, Trials
from ..model.details import SweepCell

# Triton's default. With fewer, a heavy kernel only takes minutes to show that it spills more.
_FEWEST_WARPS = 4


def _warp_counts(trials: Trials, simd: int) -> Iterator[int | None]:
    if not trials.num_warps or trials.fixed_warps():
        yield trials.num_warps
        return
    count = min(trials.num_warps, _FEWEST_WARPS)
    while count <= max(trials.num_warps, trials.device.max_warps(SMALL_GRF, simd)):
        yield count
        count *= 2


def _cell(trial: Trial, device: Device) -> SweepCell:
    percent = None
    if trial.error is None and trial.grf:
        shape = trial.num_warps or 1, trial.shared_bytes or 0
        percent, _ = occupancy(device, trial.grf, *shape)
    error = trial.error and trial.error.partition("\n")[0]
    return SweepCell(
        trial.grf, trial.num_warps, trial.spill_bytes, trial.instructions, percent, error
    )


def sweep(trials: Trials, simd: int) -> list[SweepCell]:
    device = trials.device
    modes: list[int | None] = [SMALL_GRF, *device.large_modes] if device.large_modes else [None]
    return [
        _cell(trials.build(grf, num_warps, listed=True), device)
        for num_warps in _warp_counts(trials, simd)
        for grf in modes
    ]
