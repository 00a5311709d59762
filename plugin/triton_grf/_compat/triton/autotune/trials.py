"""What becomes of an autotuner's configs under each setting, whoever's autotuner it is."""

from __future__ import annotations

import collections
import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ...._core import log, settings
from ...._core.once import sharing
from ...._core.record import DROPPED_KEY, Decision
from .. import screen
from .threads import run_all

# A config stays unless it spills more than this many times the least of its siblings.
_TOLERATED_RATIO = 2


@dataclass
class Trial:
    """One config. With neither a result nor an error, it is left to the autotuner."""

    config: Any
    # May be called in any thread.
    compile: Callable[[], Any]
    was_attempted: bool = False
    result: Any = None
    error: Exception | None = None
    # The least that it would spill, if an estimate has stopped its compile.
    estimated_bytes: int | None = None
    # Why it is not to be timed.
    dropped: str | None = None


# Makes sure that a result can be launched, in the caller's thread. Gives its spill, if known.
Inspect = Callable[[Any], int | None]


def is_skipped(error: Exception | None) -> bool:
    """Whether autotuners pass over a config for this, which no thread can have caused."""
    return type(error).__name__ in ("OutOfResources", "CompileTimeAssertionFailure")


def _weight(config: Any) -> float:
    """A guess at the elements that each warp holds, as a logarithm."""
    sizes = (size for size in config.kwargs.values() if type(size) is int and size > 0)
    return sum(map(math.log2, sizes)) - math.log2(config.num_warps or 1)


def _in_building_order(trials: Sequence[Trial]) -> list[Trial]:
    """The heaviest first. Those that differ only in their stages often share a build: last."""
    seen: collections.Counter[str] = collections.Counter()
    keys = {}
    for trial in trials:
        shape = repr((trial.config.kwargs, trial.config.num_warps))
        keys[id(trial)] = seen[shape], -_weight(trial.config)
        seen[shape] += 1
    return sorted(trials, key=lambda trial: keys[id(trial)])


def _attempt(trial: Trial, screened: bool) -> bool:
    trial.was_attempted, trial.error = True, None
    try:
        with screen.screening() if screened else contextlib.nullcontext():
            trial.result = trial.compile()
        trial.estimated_bytes = None
    except screen.Heavy as heavy:
        trial.estimated_bytes = heavy.spill_bytes
    except Exception as error:  # the autotuner meets it again, where it always would have
        trial.error, trial.estimated_bytes = error, None
    return trial.error is None or is_skipped(trial.error)


def _compile_all(trials: Sequence[Trial], *, screened: bool, alone: bool) -> None:
    waiting = _in_building_order(trials)
    while run_all([functools.partial(_attempt, each, screened) for each in waiting], alone=alone):
        # Triton's front end is not wholly thread-safe, so a failure counts once it is met alone.
        failed = [each for each in waiting if each.error and not is_skipped(each.error)]
        if not failed or not all(_attempt(each, screened) for each in failed):
            return
        waiting = [each for each in waiting if not each.was_attempted]


def _spill_bytes(trial: Trial, inspect: Inspect) -> int | None:
    if trial.result is None:
        return None
    try:
        return inspect(trial.result)
    except Exception as error:  # as for a compile
        trial.result, trial.error = None, error
        return None


def _stopped(trials: Sequence[Trial]) -> list[Trial]:
    stopped = (trial for trial in trials if trial.estimated_bytes is not None)
    return sorted(stopped, key=lambda trial: trial.estimated_bytes or 0)


def _prune(trials: Sequence[Trial], inspect: Inspect, alone: bool) -> None:
    measured: dict[int, int] = {}
    wave, screened, limit_bytes = list(trials), True, math.inf
    while wave:
        _compile_all(wave, screened=screened, alone=alone)
        spills = ((id(trial), _spill_bytes(trial, inspect)) for trial in wave)
        measured.update((key, spill) for key, spill in spills if spill is not None)
        stopped, screened = _stopped(trials), False
        if measured:
            limit_bytes = max(screen.HEAVY_BYTES, _TOLERATED_RATIO * min(measured.values()))
            wave = [trial for trial in stopped if (trial.estimated_bytes or 0) <= limit_bytes]
        else:
            wave = [each for each in stopped if each.estimated_bytes == stopped[0].estimated_bytes]
    least = f"where another spills {min(measured.values(), default=0):,} B"
    for trial in trials:
        if trial.estimated_bytes is not None:
            trial.dropped = f"estimated to spill {trial.estimated_bytes:,} B or more, {least}"
        elif measured.get(id(trial), 0) > limit_bytes:
            trial.dropped = f"spills {measured[id(trial)]:,} B, {least}"


def _first(trials: Sequence[Trial], inspect: Inspect) -> None:
    def builds(trial: Trial, screened: bool) -> bool:
        _attempt(trial, screened)
        _spill_bytes(trial, inspect)
        return trial.result is not None

    lightest_first = sorted(trials, key=lambda trial: _weight(trial.config))
    taken = next((trial for trial in lightest_first if builds(trial, True)), None)
    taken = taken or next((trial for trial in _stopped(trials) if builds(trial, False)), None)
    # With none, the autotuner goes on to raise its own error.
    for trial in trials if taken else ():
        if trial.error is not None:
            trial.dropped = f"does not build: {str(trial.error).strip() or repr(trial.error)}"
        elif trial is not taken:
            trial.dropped = "another was the first to build"


def settle(trials: Sequence[Trial], setting: str, inspect: Inspect, *, alone: bool = False) -> None:
    """Fill in the trials. At least one is not dropped. `alone` forbids other threads."""
    with sharing():
        if setting == "prune":
            _prune(trials, inspect, alone)
        elif setting == "first":
            _first(trials, inspect)
        else:
            _compile_all(trials, screened=False, alone=alone)


def log_drops(trials: Sequence[Trial], name: str, device: str) -> None:
    policy = str(settings.policy_table().for_kernel(name))
    for trial in trials:
        if trial.dropped:
            record = Decision(name, device, policy, trial.dropped, error="dropped by the autotuner")
            log.publish({**record.to_json(), DROPPED_KEY: str(trial.config)})
