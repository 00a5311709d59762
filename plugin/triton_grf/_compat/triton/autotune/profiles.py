"""Builds configs with IGC's cost model switched on. The results serve every problem size."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ...._core import context, signals
from ...._core.devices import Device
from ...._native.costs import COST_FLAGS, Region, read_regions
from ...._native.ranking import Build
from ..cache_records import CacheRecord, is_bypassed
from ..metadata import DECISION_KEY, builds_in, was_interrupted
from .ahead import AheadCompile
from .threads import Job, most_threads, run_all

_FILE_NAME = "costs.grf"


@dataclass(frozen=True)
class Profile:
    """One config as the policy builds it. After an `error` nothing else is set."""

    error: str | None = None
    ttir: str = ""
    build: Build | None = None
    regions: list[Region] = field(default_factory=list)


def failure(error: Exception) -> Profile:
    signals.reraise(error)
    lines = str(getattr(error, "error_message", None) or error).strip().splitlines()
    return Profile(f"{type(error).__name__}: {lines[0]}" if lines else type(error).__name__)


def _finish(compile: AheadCompile, device: Device) -> Profile:
    compile.run_next_stage()
    ttir = str(compile.output)
    compile.finish(None)
    metadata = compile.metadata
    if DECISION_KEY not in metadata:
        return Profile("ocloc did not build it")
    grf, spill_bytes = (metadata[DECISION_KEY][key] for key in ("grf", "spill_bytes"))
    build = Build(grf, metadata["num_warps"], spill_bytes, metadata["shared"])
    if build.num_warps > (most := device.max_warps(grf, metadata["threads_per_warp"])):
        profile = Profile(f"OutOfResources: a work-group holds {most} warps")
    elif build.shared_bytes > device.shared_memory_bytes:
        profile = Profile(f"OutOfResources: it needs {build.shared_bytes:,} B of shared memory")
    else:
        profile = Profile(None, ttir, build, read_regions(compile.output, device))
    if not (is_bypassed() or was_interrupted(builds_in(metadata))):
        CacheRecord(compile.key, _FILE_NAME, Profile).write(profile)
    return profile


def profiles_of(compiles: Sequence[AheadCompile], device: Device) -> list[Profile]:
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
                found[compile.key] = _finish(compile, device)
        except Exception as error:  # one config's failure is part of the answer
            found[compile.key] = failure(error)

    def jobs() -> Iterator[Job]:
        for key, compile in {each.key: each for each in compiles}.items():
            if not is_bypassed() and (stored := CacheRecord(key, _FILE_NAME, Profile).read()):
                found[key] = stored
                continue
            try:
                with scope():
                    compile.run_front_end()
            except Exception as error:  # as above
                found[key] = failure(error)
            else:
                yield functools.partial(finish, compile)

    run_all(jobs(), most_threads())
    return [found[compile.key] for compile in compiles]
