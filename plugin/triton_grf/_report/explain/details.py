"""Adds explanations, findings and sweeps to a row. A failure here never fails the row."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from triton_grf_passes import IRError

from ..._core import log
from ..._core.errors import ToolError
from .. import sources
from ..build.changes import Changes
from ..build.decide import Compiled
from ..build.trials import Trials
from ..ir_files import describe
from ..model.details import Explanation
from ..model.job import AnalysisOptions, Job
from ..model.row import Row
from . import pressure, spills
from .advice import Search, advise_on_failure
from .ranks import with_cost
from .speed.remedies import examined, with_checked_advice
from .stock import stock_build
from .sweep import sweep


def _wants_explanation(row: Row, analysis: AnalysisOptions) -> bool:
    if analysis.explain == "none":
        return False
    has_spill = bool(row.spill_bytes) or spills.overflowed(row)
    return has_spill or (analysis.explain == "all" and spills.is_clean_only_when_large(row))


def _spill_details(
    row: Row, compiled: Compiled, as_kept: Trials, as_written: Trials, analysis: AnalysisOptions
) -> Iterator[Row]:
    explained = _wants_explanation(row, analysis)
    trials = as_written if spills.is_clean_only_when_large(row) else as_kept
    if analysis.sweep and row.builds:
        yield (row := replace(row, sweep=sweep(as_written, row.simd or 1)))
    estimated = compiled.lowered is not None and (analysis.pressure or analysis.explain == "all")
    if (explained or estimated) and (lowered := trials.as_lowered()) and lowered.ttgir:
        yield (row := replace(row, pressure=pressure.estimate(lowered.ttgir, trials.device)))
    if explained:
        yield replace(row, explanation=spills.explain(row, trials))


def _rows_with_more_detail(
    job: Job, compiled: Compiled, analysis: AnalysisOptions
) -> Iterator[Row]:
    """The row with one more detail each time, the cheapest first."""
    row, may_build = compiled.row, analysis.explain != "none"
    as_kept = as_written = Trials(job, row.num_warps, compiled.lowered)
    # `fit` may have changed the warp count, the order of the ops, or their layouts.
    if row.num_warps != row.requested_warps or any(b.spread or b.shortened for b in row.builds):
        as_written = Trials(job, row.requested_warps)
    if compiled.binary and not row.error:
        yield (row := _with_findings(job, compiled))
        if job.kind != "spv":
            yield (row := replace(row, stock=stock_build(row, as_written, may_build=may_build)))
    if job.contest and compiled.lowered and not row.error:
        yield (row := with_cost(row, job.contest, compiled.lowered))
    for detailed in _spill_details(row, compiled, as_kept, as_written, analysis):
        yield (row := detailed)
    if may_build and not job.error:
        yield from _with_advice(row, as_written, analysis)


def _with_advice(row: Row, as_written: Trials, analysis: AnalysisOptions) -> Iterator[Row]:
    changes, is_ttir = Changes(as_written.job), as_written.job.kind == "ttir"
    if row.findings and is_ttir:
        yield (row := with_checked_advice(row, as_written, changes))
    if known := row.explanation:
        # A kernel that needs no large mode after all has a note of that.
        if row.spill_bytes != 0 or (known.code and known.code.spill_bytes):
            search = Search(row, as_written, changes, analysis.advice_builds)
            for advice, notes in search.improvements():
                yield replace(row, explanation=Explanation(known.code, advice, known.notes + notes))
    elif (
        row.error and is_ttir and not row.is_skipped and (fix := advise_on_failure(row, as_written))
    ):
        yield replace(row, explanation=Explanation(None, fix, []))


def _with_findings(job: Job, compiled: Compiled) -> Row:
    try:
        return examined(job, compiled)
    except (IRError, ToolError) as error:
        log.warn_once(f"some kernels have no findings: {error}")
        return compiled.row


def unexplained(row: Row, cause: str) -> Row:
    known = row.explanation or Explanation(None, None, [])
    notes = [*known.notes, f"it could not be explained: {cause}"]
    return replace(row, explanation=Explanation(known.code, known.advice, notes))


def _with_digests(row: Row) -> Row:
    """Add hashes of the source files, by which a later page can tell if they have changed."""
    files = dict.fromkeys(place.file for place in row.places() if place.file)
    digests = {file: source.digest for file in files if (source := sources.read(file))}
    return replace(row, sources=digests or None, findings=row.findings or [])


def with_details(
    job: Job, compiled: Compiled, analysis: AnalysisOptions, on_progress: Callable[[Row], object]
) -> Row:
    """`on_progress` gets the row before each step, any of which could crash Triton."""
    row = _with_digests(compiled.row)
    on_progress(row)
    try:
        for detailed in _rows_with_more_detail(job, compiled, analysis):
            on_progress(row := _with_digests(detailed))
    except Exception as error:  # the decision stands, whatever happens here
        row = unexplained(row, describe(error).partition("\n")[0])
    return row
