"""The report as plain text."""

from __future__ import annotations

import shutil
from collections.abc import Iterator

from tabulate import tabulate

from ..gate.verdict import Comparison
from ..model.row import Row
from ..words import printable, size_text, title_of
from . import details_text, speed_text, summary
from .groups import Group, groups_of

_ALIGNMENT = ("left", "left", "left", "right", "right", "right", "left")
_NARROWEST_COLUMN = 24
_ERROR_LINES_SHOWN = 30
_SPILLING_CONFIGS_SHOWN = 4


def _columns() -> int:
    return shutil.get_terminal_size((200, 24)).columns


def _widths(table: list[list[str]]) -> list[int | None]:
    """Wrap the config, the note and then the name, until the table fits the terminal."""
    widths = [max(map(len, column)) + 2 for column in zip(summary.HEADERS, *table, strict=True)]
    excess = sum(widths) + 2 * len(widths) - _columns()
    limits: list[int | None] = [None] * len(widths)
    for column, narrowest in (
        (1, _NARROWEST_COLUMN),
        (-1, 2 * _NARROWEST_COLUMN),
        (0, 2 * _NARROWEST_COLUMN),
    ):
        cut = max(0, min(excess, widths[column] - narrowest))
        limits[column] = widths[column] - cut
        excess -= cut
    return limits


def _details(row: Row, title: str, previous: Row | None) -> Iterator[str]:
    if row.error:
        yield f"{title} {'is skipped' if row.is_skipped else 'failed'}:"
        yield from (f"  {printable(line)}" for line in _shortened(row.error))
    elif row.explanation or (row.spill_bytes and row.reason) or row.is_held_small:
        yield from (f"{title}:", f"  {printable(row.reason)}")
    yield from details_text.explanation_lines(row, previous, _columns())


def _group_details(group: Group) -> Iterator[str]:
    """Of many configs that spill, only those that are nearest to being clean."""
    spilling = sorted(
        (r for r in group.rows if r.spill_bytes and not r.error), key=lambda r: r.spill_bytes or 0
    )
    hidden = set(map(id, spilling[_SPILLING_CONFIGS_SHOWN:])) if group.has_configs else set()
    previous = None
    for row, config in zip(group.rows, group.configs(), strict=True):
        title = (
            printable(f"{row.name} on {row.device} ({config})")
            if group.has_configs
            else title_of(row)
        )
        if id(row) not in hidden and (details := list(_details(row, title, previous))):
            yield from ("", *details)
            previous = row
    if hidden:
        yield from ("", f"{group.name}: --html and --json have {len(hidden):,} more that spill.")


def _shortened(error: str) -> list[str]:
    lines = error.splitlines()
    return lines if len(lines) <= _ERROR_LINES_SHOWN else [*lines[: _ERROR_LINES_SHOWN - 1], "..."]


def _table_lines(group: Group) -> Iterator[list[str]]:
    if group.has_configs:
        yield [group.name, *[""] * (len(summary.HEADERS) - 2), group.outcome()]
    for row, config in zip(group.rows, group.configs(), strict=True):
        yield ["" if group.has_configs else group.name, config, *summary.cells_of(row)[2:]]


def lines(rows: list[Row]) -> Iterator[str]:
    groups = groups_of(rows)
    rows = [row for group in groups for row in group.rows]
    if rows:
        table = [line for group in groups for line in _table_lines(group)]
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
    yield from filter(None, [speed_text.beside_stock(rows)])


def verdict_lines(
    rows: list[Row], comparison: Comparison | None, fail_on_spill: bool
) -> Iterator[str]:
    if comparison is not None:
        for title, items in comparison.sections():
            yield from ("", f"{title}:", *(f"  {printable(item)}" for item in items))
        yield from ("", comparison.verdict())
    if fail_on_spill and (spilling := [row for row in rows if row.spill_bytes]):
        yield from ("", "--fail-on-spill:")
        yield from (f"  {title_of(row)}: spills {size_text(row.spill_bytes)}" for row in spilling)
