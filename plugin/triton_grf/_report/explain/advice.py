"""Searches for the change that ends a kernel's spill. Each one that it weighs is really compiled.

It goes as a person would, and keeps each step that helps: the register mode, warps, stages, `fit`,
Intel's own options and variables, and then the kernel's constants.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from triton_grf_passes import IRError, parse, propose_warps

from ..._compat.triton.estimate import machine_of
from ..._core.counts import plural
from ..._core.devices import LARGE_GRF, SMALL_GRF
from ..._core.vendors import OtherGpu
from ..build.changes import Change, Changes
from ..build.executions import Executions
from ..build.trials import Trials
from ..model.details import Advice
from ..model.row import Row
from . import moves
from .paste import pasteable
from .spills import is_clean_only_when_large

# A step is kept if it leaves no more than this share of the spill. The second is as good as a cure.
_WORTHWHILE_SHARE, _NEARLY_CLEAN_SHARE = 0.9, 0.1
# Triton's least for a dot.
_LEAST_TILE_SIZE = 16
_FIT = Change({"large_grf": "fit"})
_ALWAYS_RIGHT = ("num_warps", "num_stages", "large_grf")


def _in_mode(grf: int) -> Change:
    word = "never" if grf == SMALL_GRF else "always" if grf == LARGE_GRF else str(grf)
    return Change({"large_grf": word})


@dataclass(frozen=True)
class _Outcome:
    change: Change
    grf: int
    num_warps: int | None
    spill_bytes: float
    # If it was executed and the outputs agree: the factor for each axis of the grid.
    grid_factors: tuple[int, ...] | None = None


class Search:
    def __init__(self, row: Row, trials: Trials, changes: Changes, most_builds: int) -> None:
        """`trials` has the kernel as it was written. A row with no spill figure did not build."""
        self._row, self._trials, self._changes = row, trials, changes
        self._executions = Executions(changes.job)
        self._most_builds, self._builds = most_builds, 0
        spill_bytes = math.inf if row.spill_bytes is None else row.spill_bytes
        self._first = self._best = _Outcome(Change(), row.grf or 0, row.num_warps, spill_bytes)
        # The steps so far that need no plugin.
        self._plain = self._first
        self._fitted: list[Change] = []
        self._rejected: list[str] = []
        self._ran_out = False

    def _rank(self, outcome: _Outcome) -> tuple[float, ...]:
        """Lowest is best. Among cures: sure ones, then whole ones, then those with no plugin."""
        first_bytes = self._first.spill_bytes if self._first.spill_bytes < math.inf else 0
        if outcome.spill_bytes > _NEARLY_CLEAN_SHARE * first_bytes:
            return 1, outcome.spill_bytes
        is_unsure = bool(outcome.change.constants) and outcome.grid_factors is None
        needs_plugin = outcome.change.options.get("large_grf") == "fit"
        return 0, is_unsure, outcome.spill_bytes > 0, needs_plugin, outcome.spill_bytes

    @property
    def _is_cured(self) -> bool:
        return self._rank(self._best)[0] == 0

    def _build(self, change: Change) -> _Outcome | None:
        if self._builds >= self._most_builds:
            self._ran_out = True
            return None
        with self._changes.compiled(change) as result:
            row = result[1].row if result else None
        self._builds += max(1, len(row.builds)) if row else 0
        if row is None or row.error or row.spill_bytes is None:
            return None
        return _Outcome(change, row.grf or 0, row.num_warps, row.spill_bytes)

    def _executed(self, outcome: _Outcome, step: Change) -> _Outcome | None:
        """None if the step changes the outputs, as a pass that is off by default may do too."""
        own = {name: value for name, value in step.options.items() if name not in _ALWAYS_RIGHT}
        settings = {**step.constants, **step.variables, **own}
        if not (settings and self._executions.is_possible):
            return replace(outcome, grid_factors=self._plain.grid_factors)
        if (factors := self._executions.agreeing_factors(outcome.change)) is None:
            self._rejected += (f"{name}={value}" for name, value in settings.items())
            return None
        return replace(outcome, grid_factors=factors if self._executions.is_conclusive else None)

    def _try(self, step: Change) -> bool:
        """Adds a step to those that need no plugin. Returns whether it helped, and so was kept."""
        if not self._plain.spill_bytes:
            return False
        outcome = self._build(self._plain.change | step)
        if not outcome or outcome.spill_bytes > _WORTHWHILE_SHARE * self._plain.spill_bytes:
            return False
        if not (outcome := self._executed(outcome, step)):
            return False
        self._plain = outcome
        self._best = min(self._best, outcome, key=self._rank)
        return True

    def _more_warps(self, grf: int) -> Iterator[int]:
        trials, kept = self._trials, self._trials.as_lowered()
        if not trials.num_warps or trials.fixed_warps():
            return
        most = trials.device.max_warps(grf, kept.simd if kept else 0)
        count = 2 * trials.num_warps
        if kept and kept.ttgir:
            with contextlib.suppress(IRError):
                machine = machine_of(trials.device)
                proposed = propose_warps(parse(kept.ttgir), machine, grf=grf, max_warps=most)
                # Skip only the hopeless counts, as the estimate may be one doubling too high.
                count = max(count, (proposed or 0) // 2)
        while count <= most:
            yield count
            count *= 2

    def _try_modes(self) -> int:
        """Returns the largest mode, which the later steps then ask for by name."""
        trials, row = self._trials, self._row
        asked = [build.mode for build in row.builds if isinstance(build.mode, int)]
        largest = trials.device.large_modes[-1]
        for grf in trials.device.large_modes:
            if grf > (row.grf or max(asked, default=SMALL_GRF)):
                self._try(_in_mode(grf))
        if self._plain.spill_bytes:
            kept, warps = trials.as_lowered(), trials.num_warps or 1
            most = trials.device.max_warps(largest, kept.simd) if kept else warps
            if warps <= most:
                self._plain = replace(self._plain, change=_in_mode(largest))
            elif not trials.fixed_warps():
                self._try(_in_mode(largest) | Change({"num_warps": most}))
        return largest

    def _try_full_occupancy(self) -> None:
        """More warps in the small mode have the same registers between them, and fill the core."""
        best, trials = self._best, self._trials
        if best.spill_bytes or best.grf <= SMALL_GRF or best.num_warps == trials.num_warps:
            return
        counts = [n for n in self._more_warps(SMALL_GRF) if n > (best.num_warps or 0)]
        self._take_first_clean_in_small_mode(best.change, counts[:2])

    def _take_first_clean_in_small_mode(self, change: Change, warp_counts: Iterable[int]) -> None:
        for count in warp_counts:
            outcome = self._build(change | _in_mode(SMALL_GRF) | Change({"num_warps": count}))
            if outcome and not outcome.spill_bytes:
                self._best = outcome
                return

    def _try_launch_options(self) -> None:
        is_other = isinstance(self._trials.device, OtherGpu)
        grf = (
            (self._row.grf or 0) if self._row.is_generated else 0 if is_other else self._try_modes()
        )
        failures = 0
        for count in self._more_warps(grf):
            failures += not self._try(Change({"num_warps": count}))
            # Once more warps only hold copies, still more will too.
            if failures > 1 and self._plain.spill_bytes < math.inf:
                break
        if not (is_other or self._row.is_generated):
            self._try_full_occupancy()
        if (self._trials.num_stages or 1) > 1:
            self._try(Change({"num_stages": 1}))

    def _try_fit(self, after: _Outcome) -> None:
        """`fit` chooses the warps itself, so any that were added are left out."""
        job = self._changes.job
        if (
            isinstance(self._trials.device, OtherGpu)
            or job.kind != "ttir"
            or not self._best.spill_bytes
        ):
            return
        options = {**after.change.options, "large_grf": "fit"}
        options.pop("num_warps", None)
        change = replace(after.change, options=options)
        if change in self._fitted or (change == _FIT and self._row.policy.startswith("fit")):
            return
        self._fitted.append(change)
        outcome = self._build(change)
        if outcome and outcome.spill_bytes <= _WORTHWHILE_SHARE * after.spill_bytes:
            self._best = min(
                self._best, replace(outcome, grid_factors=after.grid_factors), key=self._rank
            )

    def _try_constants(self, constants: dict[str, bool | int]) -> Iterator[None]:
        for name, value in constants.items():
            if isinstance(value, bool):
                self._try(Change(constants={name: not value}))
            while (
                type(value) is int and value > 1 and self._try(Change(constants={name: value // 2}))
            ):
                value //= 2
            yield

    def _try_all_halved(self, constants: dict[str, bool | int]) -> Iterator[None]:
        """Sizes may be bound to each other, or serve different parts that each spill."""
        while not self._is_cured:
            now = {name: self._plain.change.constants.get(name, v) for name, v in constants.items()}
            halved = {name: size // 2 for name, size in now.items() if size > _LEAST_TILE_SIZE}
            if len(halved) < 2 or not self._try(Change(constants=halved)):
                return
            yield

    def _try_constants_alone(self) -> None:
        """The steps that came before them may no longer be needed."""
        change = self._best.change
        mode = {name: value for name, value in change.options.items() if name == "large_grf"}
        alone = Change(mode, constants=change.constants)
        if change.constants and change != alone and not self._best.spill_bytes:
            outcome = self._build(alone)
            if outcome and not outcome.spill_bytes:
                self._best = self._executed(outcome, alone) or self._best

    def _steps(self) -> Iterator[None]:
        row = self._row
        if not row.is_generated or (row.inductor and row.inductor.options_prefix):
            self._try_launch_options()
            yield
        self._try_fit(self._first)
        yield
        # An autotuner has other configs, and one that is clean with the plugin is enough.
        if not self._plain.spill_bytes or (row.autotuned and not self._best.spill_bytes):
            return
        if not row.is_generated:
            for move in moves.of_intel(self._trials, self._changes):
                self._try(move)
                yield
        can_execute = self._executions.is_saved
        is_open = self._plain.spill_bytes and (can_execute or not self._is_cured)
        if is_open and (source := self._changes.source):
            likely, others = moves.constants_of(source, row)
            yield from self._try_constants(likely)
            yield from self._try_all_halved(likely)
            if not self._is_cured and self._executions.is_conclusive:
                yield from self._try_constants(others)
        self._try_constants_alone()
        self._try_fit(self._plain)
        yield

    def _steps_to_small_mode(self) -> Iterator[None]:
        self._take_first_clean_in_small_mode(Change(), self._more_warps(SMALL_GRF))
        yield

    def _advice(self) -> Advice | None:
        if (best := self._best) is self._first:
            return None
        options = dict(best.change.options)
        stages, is_fit = options.pop("num_stages", None), options.pop("large_grf", None) == "fit"
        asked_warps = options.pop("num_warps", None)
        advice = Advice(
            best.grf,
            best.num_warps,
            stages,
            int(best.spill_bytes),
            "fit" if is_fit else None,
            options,
            best.change.variables,
            best.change.constants,
            best.grid_factors is not None,
            list(factors) if max(factors := best.grid_factors or (1,)) > 1 else None,
        )
        return pasteable(advice, self._row, asked_warps, self._changes.job.tuned_config)

    def _notes(self) -> list[str]:
        best, dependence, notes = self._best, self._trials.dependence, []
        is_fit = best.change.options.get("large_grf") == "fit"
        if dependence and dependence.kind == "aliasing" and "num_warps" in best.change.options:
            notes.append(
                'another num_warps is safe if no two arguments overlap; large_grf="fit" always is'
            )
        if not best.spill_bytes:
            return notes
        if (fixed := self._trials.fixed_warps()) and not is_fit:
            notes.append(f"no other warp count was tried, as {fixed}")
        if rejected := ", ".join(self._rejected):
            notes.append(f"{rejected} would spill less, but then fails or gives other outputs")
        if self._ran_out:
            spent = plural(self._builds, "build")
            return [*notes, f"the search stopped after {spent}: --advice-builds allows more"]
        if not (self._is_cured or self._row.is_generated or self._changes.source):
            return [*notes, "smaller blocks may help, and were not tried: that needs its source"]
        return [*notes, "no change that was tried makes it clean"]

    def improvements(self) -> Iterator[tuple[Advice | None, list[str]]]:
        """The best advice so far, as any step could crash Triton. The last has all the notes."""
        is_small = is_clean_only_when_large(self._row)
        with contextlib.closing(self._executions):
            for _ in self._steps_to_small_mode() if is_small else self._steps():
                yield self._advice(), []
        yield self._advice(), self._notes()


def advise_on_failure(row: Row, trials: Trials) -> Advice | None:
    """For a kernel that Triton fails on, or that exceeds a limit: options that build."""
    warps = trials.num_warps
    changes: list[tuple[int | None, int | None]] = [(warps, 1)] * ((trials.num_stages or 1) > 1)
    if warps and not trials.fixed_warps():
        changes += [(count, None) for count in (warps // 2, 2 * warps) if count]
    for count, stages in changes:
        if (trial := trials.build(None, count, stages)).spill_bytes is not None:
            advice = Advice(trial.grf or 0, trial.num_warps, stages, trial.spill_bytes)
            return pasteable(
                advice, row, count if count != warps else None, trials.job.tuned_config
            )
    return None
