"""What the HTML page shows of one row, as values for its script."""

from __future__ import annotations

from typing import Any

import msgspec

from ..._core.counts import plural
from ..._core.devices import LARGE_GRF, SMALL_GRF, find_device
from ..._core.vendors import find_other
from .. import sources
from ..explain.spills import is_clean_only_when_large
from ..formatting import size_text
from ..model.details import SourceLocation, SweepCell
from ..model.row import Row
from . import details_text, speed_text, summary
from .speed_text import advice_of, place_of

_MAX_EXCERPT_LINES = 400

# The lines that the page shows, by file and line number.
Files = dict[str, dict[int, str]]


def _status(row: Row) -> str:
    if row.error:
        return "skipped" if row.is_skipped else "failed"
    return "spills" if row.spill_bytes else "large" if row.is_large else "clean"


def _excerpts(row: Row, files: Files) -> list[dict[str, Any]]:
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


def _build_text(row: Row, grf: int | None, num_warps: int | None) -> str:
    """Such as "256 GRF, 8 warps"."""
    unit = "registers per lane" if find_other(row.device) else "GRF"
    parts = [f"{grf} {unit}"] * bool(grf) + [plural(num_warps or 0, "warp")] * bool(num_warps)
    return ", ".join(parts)


def _explained_warps(row: Row) -> int | None:
    """The warp count of the build that the spill code and the pressure are from."""
    return row.requested_warps if is_clean_only_when_large(row) else row.num_warps


def _builds(row: Row) -> list[dict[str, Any]]:
    table = []
    for build in row.builds:
        grf = build.grf or (build.mode if isinstance(build.mode, int) else None)
        outcome = (build.error or size_text(build.spill_bytes)).partition("\n")[0]
        cells = summary.registers_text(row.device, grf), str(build.num_warps or "-"), outcome
        table.append(
            {
                "cells": [*cells, ", ".join(summary.rewrites_of(build))],
                "status": "failed" if build.error else "spills" if build.spill_bytes else "clean",
                "marks": ["kept"] * row.keeps(build),
            }
        )
    return table


def _best_clean(sweep: list[SweepCell]) -> SweepCell | None:
    return min(
        (cell for cell in sweep if cell.error is None and cell.spill_bytes == 0),
        key=lambda cell: (-(cell.occupancy_percent or 0), cell.instructions or 0),
        default=None,
    )


def _sweep(row: Row) -> list[dict[str, Any]]:
    best = _best_clean(row.sweep or [])
    return [
        {
            "cells": [*texts[1:-1], cell.error or ""],
            "status": "failed" if cell.error else "spills" if cell.spill_bytes else "clean",
            "marks": ["kept"] * row.keeps(cell) + ["best"] * (cell is best),
        }
        for cell, texts in zip(row.sweep or (), details_text.sweep_cells(row), strict=True)
    ]


def _small_spill_rank(row: Row, cell: str) -> float:
    """The sort key of the "At 128 GRF" column. An estimated spill sorts just above no spill."""
    small = [b for b in row.builds if 0 < (b.grf or 0) <= SMALL_GRF]
    if cell in ("overflow", "failed"):
        return 2.0**53
    if cell == "predicted":
        return 0.5
    return (small[0].spill_bytes or 0) if small and cell != "-" else -1


def _code(row: Row) -> dict[str, Any] | None:
    if not (row.explanation and (code := row.explanation.code)):
        return None
    build = _build_text(row, code.grf, _explained_warps(row))
    return {**msgspec.to_builtins(code), "build": build, "isKept": code.grf == row.grf}


def _pressure(row: Row) -> dict[str, Any] | None:
    if not (pressure := row.pressure):
        return None
    device, home = find_device(row.device), details_text.home_file(row)

    def place(at: SourceLocation) -> dict[str, Any]:
        return {"file": at.file, "line": at.line, "place": details_text.place_text(at, home)}

    return {
        "build": _build_text(row, None, _explained_warps(row)),
        "file": pressure.file,
        "registers": pressure.registers,
        "lines": pressure.lines,
        "budgets": [SMALL_GRF, *(device.large_modes if device else [LARGE_GRF])],
        "peak": {**place(pressure.peak), "registers": pressure.peak_registers},
        "tensors": [
            {**place(tensor), "cells": details_text.tensor_cells(tensor)}
            for tensor in pressure.tensors
        ],
    }


def _advice(row: Row) -> dict[str, Any] | None:
    if not (text := details_text.advice_text(row)):
        return None
    advice = row.explanation and row.explanation.advice
    is_sure = advice and (advice.executed or not advice.constants)
    label = details_text.advice_label(row).capitalize()
    return {
        "label": label,
        "text": text,
        "isClean": bool(is_sure and advice and not advice.spill_bytes),
    }


def _findings(row: Row) -> list[dict[str, Any]]:
    return [
        {**msgspec.to_builtins(found), "place": place_of(found), "advice": advice_of(found)}
        for found in row.findings or ()
    ]


def kernel(row: Row, config: str, files: Files) -> dict[str, Any]:
    """`config` is what tells the row from its kernel's others. Its source is added to `files`."""
    cells = summary.cells_of(row)
    whole_config, cells[1] = cells[1], config
    code = row.machine_code
    figures = (_small_spill_rank(row, cells[3]), row.grf or 0, row.spill_bytes or 0)
    values = {
        "cells": cells,
        "keys": [*cells[:3], *figures, cells[6]],
        "config": whole_config,
        "warps": row.num_warps,
        "status": _status(row),
        "error": row.error,
        "advice": _advice(row),
        "paste": details_text.paste_text(row),
        "findings": _findings(row),
        "notes": [*map(str, row.workarounds), *(row.explanation.notes if row.explanation else ())],
        "kept": _build_text(row, row.grf, row.num_warps),
        "machine": code
        and [[line.file, line.line, speed_text.code_text(line)] for line in code.lines],
        "occupancy": code and speed_text.occupancy_text(code),
        "policy": row.policy,
        "reason": row.reason,
        "specialization": row.specialization,
        "builds": _builds(row),
        "code": _code(row),
        "pressure": _pressure(row),
        "excerpts": _excerpts(row, files),
        "sweep": _sweep(row),
    }
    return {key: value for key, value in values.items() if value}
