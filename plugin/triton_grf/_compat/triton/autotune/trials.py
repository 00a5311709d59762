"""The work done ahead under `all`, `prune` and `first`, for Triton's and Inductor's autotuners."""

from __future__ import annotations

import collections
import functools
import math
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

from ...._core import context, events, log, settings, signals
from ...._core.heavy_spills import HEAVY_BYTES, tolerated_bytes
from ...._core.record import DROPPED_KEY, Decision
from ...._native import cores
from ..cache_records import is_bypassed
from ..load.driver_cache import gpu_key
from ..load.sycl_module import current_gpu
from . import screen
from .ahead import AheadCompile, is_possible
from .screen import Spill
from .served import unless_prebuilt
from .threads import Job, most_threads, run_all

# Autotuners pass over a config for these. Any other error ends their search.
_SKIPPED_ERRORS = ("OutOfResources", "CompileTimeAssertionFailure")


@dataclass
class Trial:
    """One config, and the compile that its launch is expected to ask for."""

    config: Any
    # None if that is not known, or has failed: the config is then left to the autotuner.
    compile: AheadCompile | None
    spill: Spill | None = None
    # Why it is not to be timed.
    dropped: str | None = None

    @classmethod
    def of(cls, config: Any, request: Callable[[], AheadCompile]) -> Trial:
        try:
            compile = request()
        except Exception as error:  # the real launch meets it again, if it is more than a bad guess
            signals.reraise(error)
            return cls(config, None)
        return cls(config, None if compile.is_overridden else unless_prebuilt(compile))

    @property
    def measured_bytes(self) -> int | None:
        return self.spill.spill_bytes if self.spill and self.spill.measured_on else None

    @property
    def estimated_bytes(self) -> int | None:
        return self.spill.spill_bytes if self.spill and not self.spill.measured_on else None


def weight(config: Any) -> float:
    """A guess at how many elements each warp holds, as a logarithm."""
    sizes = (size for size in config.kwargs.values() if type(size) is int and size > 0)
    return sum(map(math.log2, sizes)) - math.log2(config.num_warps or 1)


def _in_building_order(trials: Sequence[Trial]) -> list[tuple[int, Trial]]:
    """Heaviest first. Configs that differ only in `num_stages` may share a build, so come last."""
    seen: collections.Counter[str] = collections.Counter()
    keys = []
    for trial in trials:
        shape = repr((trial.config.kwargs, trial.config.num_warps))
        keys.append((seen[shape], -weight(trial.config)))
        seen[shape] += 1
    return sorted(enumerate(trials), key=lambda pair: keys[pair[0]])


@dataclass(frozen=True)
class TrialCompiler:
    """Compiles trials into a search's cache."""

    # Triton's number for the GPU. None in a process that will not load the kernels.
    device_index: int | None
    allows_threads: bool = True
    cache: dict[Hashable, Any] = field(default_factory=dict)

    def searching(
        self, on_cache_miss: Callable[[], object] | None = None
    ) -> AbstractContextManager[None]:
        """A block in which real compiles use the search's cache."""
        return context.scope(search_cache=self.cache, on_cache_miss=on_cache_miss)

    def most_threads(self) -> int:
        return most_threads() if self.allows_threads else 1

    def has_cores(self) -> bool:
        return is_possible() and self.most_threads() > 1 and cores.idle_cores() > 0

    def _attempt(self, trial: Trial, work: Callable[[AheadCompile], object]) -> bool:
        """Returns False after an error that will end the autotuner's search."""
        if trial.compile is None:
            return True
        started = events.Work(trial.compile.source.name, time.time())
        try:
            with context.scope(search_cache=self.cache, is_ahead=True, on_cache_miss=None):
                work(trial.compile)
        except Exception as error:  # the real launch meets it again, where it always would have
            signals.reraise(error)
            trial.compile = trial.spill = None
            return type(error).__name__ in _SKIPPED_ERRORS
        finally:
            events.work_ended.emit(started)
        return True

    def _compile(self, trials: Sequence[Trial], *, screened: bool) -> None:
        gpu = None if self.device_index is None else current_gpu()

        def finish(trial: Trial, compile: AheadCompile) -> None:
            is_heavy = screened and (least_bytes := compile.estimate()) > HEAVY_BYTES
            trial.spill = Spill(least_bytes) if is_heavy else None
            if not is_heavy:
                compile.finish(gpu)

        def jobs() -> Iterator[Job]:
            last_reached = len(trials)
            for position, trial in _in_building_order(trials):
                if position > last_reached:
                    trial.compile = None
                elif not self._attempt(trial, AheadCompile.run_front_end):
                    last_reached = position
                elif trial.compile:
                    yield functools.partial(self._attempt, trial, functools.partial(finish, trial))

        run_all(jobs(), self.most_threads())

    def compile_missing(self, trials: Sequence[Trial]) -> None:
        """Compile in parallel the configs that Triton's cache lacks."""
        missing = [
            trial
            for trial in trials
            if trial.compile and not (trial.compile.is_cached() or trial.compile.is_refused())
        ]
        if len(missing) > 1:
            self._compile(missing, screened=False)

    def _measure(self, trial: Trial, compile: AheadCompile) -> None:
        if (spill_bytes := compile.spill_bytes(self.device_index)) is None:
            trial.compile = trial.spill = None
        else:
            trial.spill = Spill(spill_bytes, gpu_key(compile.backend.target.arch))

    def _assess(self, trials: Sequence[Trial], *, screened: bool) -> None:
        """Find each config's spill. One whose spill cannot be found is left to the autotuner."""
        unbuilt = []
        for trial in trials:
            trial.spill = None
            if trial.compile and trial.compile.is_refused():
                trial.compile = None
            elif trial.compile and not trial.compile.read_cached():
                unbuilt.append(trial)
        self._compile(unbuilt, screened=screened)
        for trial in trials:
            if trial.spill is None:
                self._attempt(trial, functools.partial(self._measure, trial))
            _remember(trial)

    def prune(self, trials: Sequence[Trial]) -> None:
        """Set `dropped` on the configs that spill heavily. The least spilling one always stays."""
        for trial in trials:
            trial.spill = trial.spill or _recalled(trial)
        self._assess([trial for trial in trials if trial.spill is None], screened=True)
        while True:
            measured = [each.measured_bytes for each in trials if each.measured_bytes is not None]
            estimates = [each.estimated_bytes for each in trials if each.estimated_bytes]
            limit_bytes = tolerated_bytes(measured) if measured else min(estimates, default=0)
            wave = [each for each in trials if 0 < (each.estimated_bytes or 0) <= limit_bytes]
            if not wave:
                break
            self._assess(wave, screened=False)
        least = f"where another spills {min(measured, default=0):,} B"
        for trial in trials:
            trial.dropped = None
            if trial.estimated_bytes:
                trial.dropped = f"estimated to spill {trial.estimated_bytes:,} B or more, {least}"
            elif (trial.measured_bytes or 0) > limit_bytes:
                trial.dropped = f"spills {trial.measured_bytes:,} B, {least}"

    def _estimate(self, trial: Trial, compile: AheadCompile) -> None:
        trial.spill = _recalled(trial)
        if trial.spill is None and not compile.is_cached():
            compile.run_front_end()
            if (least_bytes := compile.estimate()) > HEAVY_BYTES:
                trial.spill = Spill(least_bytes)
                _remember(trial)

    def _lightest_first(
        self, configs: Sequence[Any], guess: Callable[[Any], Trial]
    ) -> Iterator[Any]:
        heavy = []
        for config in sorted(configs, key=weight):
            trial = guess(config) if is_possible() else Trial(config, None)
            self._attempt(trial, functools.partial(self._estimate, trial))
            if trial.estimated_bytes:
                heavy.append(trial)
            else:
                yield config
        yield from (each.config for each in sorted(heavy, key=lambda t: t.estimated_bytes or 0))

    def first(
        self, configs: Sequence[Any], guess: Callable[[Any], Trial], build: Callable[[Any], object]
    ) -> list[Trial]:
        """Try `build`, a real compile, until a config passes. Returns the others, as dropped.

        If none does, the first config's error is raised.
        """
        errors: dict[int, Exception] = {}
        try:
            for config in self._lightest_first(configs, guess):
                try:
                    build(config)
                except Exception as error:
                    signals.reraise(error)
                    errors[id(config)] = error
                    continue
                others = (each for each in configs if each is not config)
                return [Trial(each, None, dropped=_why(errors.get(id(each)))) for each in others]
            raise errors[id(configs[0])]
        finally:
            # Their tracebacks lead back here and to the launch's tensors.
            errors.clear()


def _why(error: Exception | None) -> str:
    if error is None:
        return "another was the first to build"
    return f"does not build: {str(error).strip() or repr(error)}"


def _recalled(trial: Trial) -> Spill | None:
    if trial.compile is None or is_bypassed():
        return None
    spill = screen.record_for(trial.compile.key).read()
    if spill and spill.measured_on:
        return spill if spill.measured_on == gpu_key(trial.compile.backend.target.arch) else None
    return spill if spill and spill.spill_bytes > HEAVY_BYTES else None


def _remember(trial: Trial) -> None:
    if trial.compile and trial.spill and not is_bypassed():
        screen.record_for(trial.compile.key).write(trial.spill)


def log_drops(trials: Sequence[Trial], name: str, device: str) -> None:
    policy = str(settings.policy_table().for_kernel(name))
    for trial in trials:
        if trial.dropped:
            record = Decision(name, device, policy, trial.dropped, error="dropped by the autotuner")
            log.publish({**record.to_json(), DROPPED_KEY: str(trial.config)})
