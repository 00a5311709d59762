"""Adds to a row what takes more work than its decision. None of it can fail the row."""

from __future__ import annotations

from typing import Any

from ..build.side_compiles import Lowered
from ..build.trials import Trials
from ..ir_files import describe
from ..job import Job, Row, Wishes
from ..render.summary import rewrites_of, warps_asked
from . import pressure, sources
from . import spills as explain
from .sweep import sweep


def _wants_explanation(row: Row, wishes: Wishes) -> bool:
    if wishes.explain == "none":
        return False
    troubled = bool(row["spill_bytes"]) or explain.overflowed(row)
    return troubled or (wishes.explain == "all" and explain.was_cured(row))


def _digests(details: Row) -> dict[str, str]:
    """By which a page that is written later knows whether the files are still the same."""
    estimate = details.get("pressure") or {}
    code = (details.get("explanation") or {}).get("code") or {}
    places = [estimate, *estimate.get("tensors", ()), *code.get("lines", ())]
    files = dict.fromkeys(place["file"] for place in places if place.get("file"))
    return {file: source.digest for file in files if (source := sources.read(file))}


def _add(details: Row, job: Job, row: Row, kept: Lowered | None, wishes: Wishes) -> None:
    explained = _wants_explanation(row, wishes)
    as_kept = as_written = Trials(job, row["num_warps"], kept)
    # `fit` may have changed the warp count, the order of the ops, or their layouts.
    if row["num_warps"] != warps_asked(row) or any(map(rewrites_of, row["builds"])):
        as_written = Trials(job, warps_asked(row))
    trials = as_written if explain.was_cured(row) else as_kept
    if wishes.sweep and row["builds"]:
        details["sweep"] = sweep(as_written, row["simd"])
    estimated = kept is not None and (wishes.pressure or wishes.explain == "all")
    if (explained or estimated) and (lowered := trials.as_lowered()) and lowered.ttgir:
        details["pressure"] = pressure.estimate(lowered.ttgir, trials.device)
    if explained:
        details["explanation"] = explain.explain(row, trials)


def unexplained(cause: str) -> dict[str, Any]:
    notes = [f"it could not be explained: {cause}"]
    return {"explanation": {"code": None, "advice": None, "notes": notes}}


def details_of(job: Job, row: Row, kept: Lowered | None, wishes: Wishes) -> dict[str, Any]:
    """The keys `explanation`, `pressure`, `sweep` and `sources`, as far as they are wanted."""
    details: Row = {}
    try:
        _add(details, job, row, kept, wishes)
    except Exception as error:  # the decision stands, whatever happens here
        details.update(unexplained(describe(error).partition("\n")[0]))
    details["sources"] = _digests(details)
    return {key: value for key, value in details.items() if value}
