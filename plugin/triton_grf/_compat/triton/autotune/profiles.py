"""Builds configs with IGC's cost model switched on. The results serve every problem size."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...._core import context, signals
from ...._native.costs import COST_FLAGS
from ..cache_records import CacheRecord, is_bypassed
from ..metadata import DECISION_KEY, builds_in, was_interrupted
from .ahead import AheadCompile
from .threads import Job, most_threads, run_all

_FILE_NAME = "profile.grf"


@dataclass(frozen=True)
class Profile:
    """One config as the policy builds it. After an `error` nothing else is set."""

    error: str | None = None
    ttir: str = ""
    # The zebin, in hexadecimal.
    binary: str = ""
    grf: int = 0
    num_warps: int = 0
    spill_bytes: int = 0
    shared_bytes: int = 0


def _failure(error: Exception) -> Profile:
    signals.reraise(error)
    lines = str(getattr(error, "error_message", None) or error).strip().splitlines()
    return Profile(f"{type(error).__name__}: {lines[0]}" if lines else type(error).__name__)


def _finish(compile: AheadCompile) -> Profile:
    compile.run_next_stage()
    ttir = str(compile.output)
    compile.finish(None)
    decision, metadata = compile.metadata[DECISION_KEY], compile.metadata
    figures = decision["grf"], metadata["num_warps"], decision["spill_bytes"], metadata["shared"]
    profile = Profile(None, ttir, compile.output.hex(), *figures)
    if not (is_bypassed() or was_interrupted(builds_in(metadata))):
        CacheRecord(compile.key, _FILE_NAME, Profile).write(profile)
    return profile


def profiles_of(compiles: Sequence[AheadCompile]) -> list[Profile]:
    """Each compile must be a native one that has not begun. They share the idle cores."""
    found: dict[str, Profile] = {}
    scope = functools.partial(
        context.scope,
        search_cache={},
        is_ahead=True,
        on_cache_miss=None,
        extra_build_flags=COST_FLAGS,
    )

    def finish(compile: AheadCompile) -> None:
        try:
            with scope():
                found[compile.key] = _finish(compile)
        except Exception as error:  # one config's failure is part of the answer
            found[compile.key] = _failure(error)

    def jobs() -> Iterator[Job]:
        for key, compile in {each.key: each for each in compiles}.items():
            if not is_bypassed() and (stored := CacheRecord(key, _FILE_NAME, Profile).read()):
                found[key] = stored
                continue
            try:
                with scope():
                    compile.run_front_end()
            except Exception as error:  # as above
                found[key] = _failure(error)
            else:
                yield functools.partial(finish, compile)

    run_all(jobs(), most_threads())
    return [found[compile.key] for compile in compiles]
