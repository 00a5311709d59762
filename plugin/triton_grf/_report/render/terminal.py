"""The report as plain text."""

from __future__ import annotations

import shutil
from collections.abc import Iterator

from tabulate import tabulate

from ..job import Row
from . import details_text, summary

_ALIGNMENT = ("left", "left", "left", "right", "right", "right", "left")
_NARROWEST_COLUMN = 24
_ERROR_LINES_SHOWN = 30


def _columns() -> int:
    return shutil.get_terminal_size((200, 24)).columns


def _widths(table: list[list[str]]) -> list[int | None]:
    """Wrap the config, and then the name, until the table fits the terminal."""
    widths = [max(map(len, column)) + 2 for column in zip(summary.HEADERS, *table, strict=True)]
    excess = sum(widths) + 2 * len(widths) - _columns()
    limits: list[int | None] = [None] * len(widths)
    for column, narrowest in ((1, _NARROWEST_COLUMN), (0, 2 * _NARROWEST_COLUMN)):
        cut = max(0, min(excess, widths[column] - narrowest))
        limits[column] = widths[column] - cut
        excess -= cut
    return limits


def _details(row: Row, previous: Row | None) -> Iterator[str]:
    if row["error"]:
        yield f"{summary.title_of(row)} {'is skipped' if summary.is_skipped(row) else 'failed'}:"
        yield from (f"  {summary.printable(line)}" for line in _shortened(row["error"]))
    elif (
        row.get("explanation")
        or (row["spill_bytes"] and row["reason"])
        or summary.is_held_small(row)
    ):
        yield f"{summary.title_of(row)}:"
        yield f"  {summary.printable(row['reason'] or '')}"
    yield from details_text.explanation_lines(row, previous, _columns())


def _shortened(error: str) -> list[str]:
    lines = error.splitlines()
    return lines if len(lines) <= _ERROR_LINES_SHOWN else [*lines[: _ERROR_LINES_SHOWN - 1], "..."]


def lines(rows: list[Row]) -> Iterator[str]:
    if rows:
        table = [summary.cells_of(row) for row in rows]
        yield tabulate(
            table,
            summary.HEADERS,
            colalign=_ALIGNMENT,
            maxcolwidths=_widths(table),
            disable_numparse=True,
        )
    for previous, row in zip([None, *rows], rows, strict=False):
        if details := list(_details(row, previous)):
            yield from ("", *details)
    yield from details_text.sweep_lines(rows)
    if caveats := summary.caveats(rows):
        yield from ("", *caveats)
    yield from ("", summary.totals(rows), summary.legend(rows))
