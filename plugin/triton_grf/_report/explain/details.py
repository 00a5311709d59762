"""Adds to a row what takes more work than its decision. None of it can fail the row."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from .. import sources
from ..build.decide import Compiled
from ..build.trials import Trials
from ..ir_files import describe
from ..model.details import Explanation
from ..model.job import Job, Wishes
from ..model.row import Row
from . import pressure, spills
from .sweep import sweep


def _wants_explanation(row: Row, wishes: Wishes) -> bool:
    if wishes.explain == "none":
        return False
    troubled = bool(row.spill_bytes) or spills.overflowed(row)
    return troubled or (wishes.explain == "all" and spills.was_cured(row))


def _growing(job: Job, compiled: Compiled, wishes: Wishes) -> Iterator[Row]:
    """The row with one more detail each time."""
    row, kept = compiled.row, compiled.lowered
    explained = _wants_explanation(row, wishes)
    as_kept = as_written = Trials(job, row.num_warps, kept)
    # `fit` may have changed the warp count, the order of the ops, or their layouts.
    if row.num_warps != row.warps_asked or any(b.spread or b.shortened for b in row.builds):
        as_written = Trials(job, row.warps_asked)
    trials = as_written if spills.was_cured(row) else as_kept
    if wishes.sweep and row.builds:
        yield (row := replace(row, sweep=sweep(as_written, row.simd or 1)))
    estimated = kept is not None and (wishes.pressure or wishes.explain == "all")
    if (explained or estimated) and (lowered := trials.as_lowered()) and lowered.ttgir:
        yield (row := replace(row, pressure=pressure.estimate(lowered.ttgir, trials.device)))
    if explained:
        yield replace(row, explanation=spills.explain(row, trials))


def unexplained(row: Row, cause: str) -> Row:
    return replace(
        row, explanation=Explanation(None, None, [f"it could not be explained: {cause}"])
    )


def with_details(job: Job, compiled: Compiled, wishes: Wishes) -> Row:
    row = compiled.row
    try:
        for grown in _growing(job, compiled, wishes):
            row = grown
    except Exception as error:  # the decision stands, whatever happens here
        row = unexplained(row, describe(error).partition("\n")[0])
    # By these a page that is written later knows whether the files are still the same.
    files = dict.fromkeys(place.file for place in row.places() if place.file)
    digests = {file: source.digest for file in files if (source := sources.read(file))}
    return replace(row, sources=digests or None)
