"""The report as plain text."""

from __future__ import annotations

import shutil
from collections.abc import Iterator

from tabulate import tabulate

from ..formatting import config_of, printable, size_text, title_of
from ..gate.verdict import Comparison
from ..model.row import Row
from . import details_text, speed_text, summary
from .groups import Group, groups_of

_ALIGNMENT = ("left", "left", "left", "right", "right", "right", "left")
# The columns that may wrap (config, note, name), in that order, and the least width of each.
_WRAPPED_COLUMNS = {1: 24, -1: 48, 0: 48}
_ERROR_LINES_SHOWN = 30
_SPILLING_CONFIGS_SHOWN = 4


def _columns() -> int:
    return shutil.get_terminal_size((200, 24)).columns


def _widths(table: list[list[str]]) -> list[int | None]:
    """The column widths at which the table fits the terminal."""
    widths = [max(map(len, column)) + 2 for column in zip(summary.HEADERS, *table, strict=True)]
    excess = sum(widths) + 2 * len(widths) - _columns()
    limits: list[int | None] = [None] * len(widths)
    for column, narrowest in _WRAPPED_COLUMNS.items():
        cut = max(0, min(excess, widths[column] - narrowest))
        limits[column] = widths[column] - cut
        excess -= cut
    return limits


def _details(row: Row, title: str, previous: Row | None) -> Iterator[str]:
    if row.error:
        yield f"{title} {'is skipped' if row.is_skipped else 'failed'}:"
        yield from (f"  {printable(line)}" for line in _shortened(row.error))
    elif row.explanation or (row.spill_bytes and row.reason) or row.has_too_many_warps:
        yield from (f"{title}:", f"  {printable(row.reason)}")
    elif row.workarounds:
        yield f"{title}:"
    yield from (f"  {printable(str(each))}" for each in row.workarounds)
    yield from details_text.explanation_lines(row, previous, _columns())


def _group_details(group: Group) -> Iterator[str]:
    """Each row's details. Of many configs that spill, only those that spill least are shown."""
    spilling = sorted(
        (r for r in group.rows if r.spill_bytes and not r.error), key=lambda r: r.spill_bytes or 0
    )
    hidden = set(map(id, spilling[_SPILLING_CONFIGS_SHOWN:])) if group.has_configs else set()
    previous = None
    for row, config in zip(group.rows, group.configs(), strict=True):
        title = title_of(row.name, row.device, config if group.has_configs else config_of(row))
        if id(row) not in hidden and (details := list(_details(row, title, previous))):
            yield from ("", *details)
            previous = row
    if hidden:
        yield from ("", f"{group.name}: --html and --json have {len(hidden):,} more that spill.")


def _shortened(error: str) -> list[str]:
    lines = error.splitlines()
    return lines if len(lines) <= _ERROR_LINES_SHOWN else [*lines[: _ERROR_LINES_SHOWN - 1], "..."]


def lines(rows: list[Row]) -> Iterator[str]:
    groups = groups_of(rows)
    rows = [row for group in groups for row in group.rows]
    if rows:
        table = [line for group in groups for line in group.table_rows(group.rows)]
        yield tabulate(
            table,
            summary.HEADERS,
            colalign=_ALIGNMENT,
            maxcolwidths=_widths(table),
            disable_numparse=True,
        )
    for group in groups:
        yield from _group_details(group)
    yield from speed_text.finding_lines(groups)
    yield from details_text.sweep_lines(rows)
    if caveats := summary.caveats(rows):
        yield from ("", *caveats)
    yield from ("", summary.totals(rows), summary.legend(rows))
    yield from filter(None, [speed_text.versus_stock(rows)])


def verdict_lines(
    rows: list[Row], comparison: Comparison | None, fail_on_spill: bool
) -> Iterator[str]:
    if comparison is not None:
        for title, items in comparison.sections():
            yield from ("", f"{title}:", *(f"  {printable(item)}" for item in items))
        yield from ("", comparison.verdict())
    if fail_on_spill and (spilling := [row for row in rows if row.spill_bytes]):
        yield from ("", "--fail-on-spill:")
        for row in spilling:
            title = title_of(row.name, row.device, config_of(row))
            yield f"  {title}: spills {size_text(row.spill_bytes)}"
