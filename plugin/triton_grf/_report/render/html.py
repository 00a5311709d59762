"""The report as a self-contained HTML page, whose script builds the document from embedded JSON."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Iterator
from importlib import resources
from string import Template
from typing import Any

import msgspec

from ..._core.devices import LARGE_GRF, SMALL_GRF, find_device
from .. import sources
from ..formatting import size_text
from ..gate.verdict import Comparison
from ..model.row import Row
from . import details_text, speed_text, summary
from .groups import groups_of
from .speed_text import advice_of, place_of

_DATA_MARK = "<!-- data -->"
_MAX_EXCERPT_LINES = 400

# The lines that the page shows, by file and line number.
_Files = dict[str, dict[int, str]]


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath("page").joinpath(name).read_text("utf-8")


def _allowed(text: str) -> str:
    """The Content-Security-Policy hash that allows exactly this script or style."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _embedded(value: object) -> str:
    """JSON with `<` escaped, so that no name or source line can close the script element."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def _status(row: Row) -> str:
    if row.error:
        return "failed"
    return "spills" if row.spill_bytes else "large" if row.is_large else "clean"


def _excerpts(row: Row, files: _Files) -> list[dict[str, Any]]:
    """The line ranges of the functions that the row refers to. Their text is added to `files`.

    A file is shown only if its digest is that of the compiled one: a stored report may be old, or
    may be someone else's and name any path. Otherwise only the lines stored in the row are shown.
    """
    spans: dict[str, set[tuple[int, int]]] = {}
    quotes: dict[str, dict[int, str]] = {}
    digests = row.sources or {}
    read = {file: sources.read(file) for file in digests}
    for place in row.places():
        file, line = place.file or "", place.line or 0
        source = read.get(file)
        if source and source.digest == digests[file] and line <= len(source.lines):
            first, last = source.span_around(line)
            span = (first, last) if last - first < _MAX_EXCERPT_LINES else (line, line)
            if span not in spans.setdefault(file, set()):
                spans[file].add(span)
                shown = {n: source.lines[n - 1] for n in range(span[0], span[1] + 1)}
                files.setdefault(file, {}).update(shown)
        elif place.text:
            quotes.setdefault(file, {})[line] = place.text
    return [
        {
            "file": file,
            "title": sources.shown_path(file),
            "spans": sorted(spans.get(file, ())),
            "quotes": quotes.get(file, {}),
        }
        for file in {**spans, **quotes}
    ]


def _builds(row: Row) -> list[list[str]]:
    table = []
    for build in row.builds:
        grf = build.grf or (build.mode if isinstance(build.mode, int) else None)
        outcome = build.error or size_text(build.spill_bytes)
        kept = row.keeps(build)
        cells = summary.registers_text(row.device, grf), build.num_warps or "-"
        notes = ["kept"] * kept + summary.rewrites_of(build)
        table.append([*map(str, cells), outcome.partition("\n")[0], ", ".join(notes)])
    return table


def _small_spill_rank(row: Row, cell: str) -> float:
    """The sort key of the "At 128 GRF" column. An estimated spill sorts just above no spill."""
    small = [b for b in row.builds if 0 < (b.grf or 0) <= SMALL_GRF]
    if cell in ("overflow", "failed"):
        return 2.0**53
    if cell == "predicted":
        return 0.5
    return (small[0].spill_bytes or 0) if small and cell != "-" else -1


def _pressure(row: Row, home: str | None) -> dict[str, Any] | None:
    if not (pressure := row.pressure):
        return None
    device = find_device(row.device)
    return {
        "peak_registers": pressure.peak_registers,
        "file": pressure.file,
        "registers": pressure.registers,
        "lines": pressure.lines,
        "budgets": [SMALL_GRF, *(device.large_modes if device else [LARGE_GRF])],
        "peak": details_text.place_text(pressure.peak, home),
        "tensors": [
            [*details_text.tensor_cells(tensor), details_text.place_text(tensor, home)]
            for tensor in pressure.tensors
        ],
    }


def _kernel(row: Row, config: str, group: int, files: _Files) -> dict[str, Any]:
    cells = summary.cells_of(row)
    whole_config, cells[1] = cells[1], config
    explanation, code = row.explanation, row.machine_code
    figures = (_small_spill_rank(row, cells[3]), row.grf or 0, row.spill_bytes or 0)
    kernel = {
        "cells": cells,
        "keys": [*cells[:3], *figures, cells[6]],
        "config": whole_config,
        "group": group,
        "findings": [
            [found.kind, found.file, found.line, place_of(found), found.text, advice_of(found)]
            for found in row.findings or ()
        ],
        "machine": code
        and [[line.file, line.line, speed_text.code_text(line)] for line in code.lines],
        "occupancy": code and speed_text.occupancy_text(code),
        "status": _status(row),
        "policy": row.policy,
        "reason": row.reason,
        "error": row.error,
        "specialization": row.specialization,
        "builds": _builds(row),
        "code": explanation and msgspec.to_builtins(explanation.code),
        "advice": details_text.advice_text(row),
        "notes": explanation and explanation.notes,
        "pressure": _pressure(row, details_text.home_file(row)),
        "excerpts": _excerpts(row, files),
        "sweep": [cells[1:] for cells in details_text.sweep_cells(row)],
    }
    return {key: value for key, value in kernel.items() if value}


def chunks(
    rows: list[Row], comparison: Comparison | None = None, caution: str | None = None
) -> Iterator[str]:
    """The page in pieces, a kernel at a time, so that it is never all in memory."""
    style, script = _asset("style.css"), "\n".join(map(_asset, ("detail.js", "table.js")))
    head, tail = _asset("page.html").split(_DATA_MARK)
    yield Template(head).substitute(
        style=style, allowed_style=_allowed(style), allowed_script=_allowed(script)
    )
    files: _Files = {}
    yield '{"kernels":['
    groups, comma = groups_of(rows), ""
    for number, group in enumerate(groups, 1):
        for row, config in zip(group.rows, group.configs(), strict=True):
            yield comma + _embedded(_kernel(row, config, number, files))
            comma = ","
    rest = {
        "files": files,
        "outcomes": {n: group.outcome() for n, group in enumerate(groups, 1) if group.has_configs},
        "stock": speed_text.versus_stock(rows),
        "headers": summary.HEADERS,
        "sweepHeaders": details_text.SWEEP_HEADERS[1:],
        "sweepLegend": details_text.SWEEP_LEGEND,
        "compilers": sorted({row.compiler for row in rows if row.compiler}),
        "legend": [*summary.caveats(rows), summary.legend(rows)],
        "gate": {"verdict": comparison.verdict(), "parts": comparison.sections()}
        if comparison
        else caution and {"verdict": caution, "parts": []},
    }
    yield "]," + _embedded(rest).removeprefix("{")
    yield Template(tail).substitute(script=script)
