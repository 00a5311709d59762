"""The report as a summary for a pull request: the verdict first, and what needs a look."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..gate.verdict import Comparison
from ..model.row import Row
from ..words import printable
from . import speed_text, summary
from .groups import Group, groups_of

# A comment on GitHub holds 65,536 characters.
_MOST_ITEMS = 50
_MORE_ITEMS = "- and {:,} more"


def escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|~&#@$!])", r"\\\1", printable(text))


def _capped(lines: list[str], rest: str) -> Iterator[str]:
    yield from lines[:_MOST_ITEMS]
    if len(lines) > _MOST_ITEMS:
        yield rest.format(len(lines) - _MOST_ITEMS)


def _table_lines(group: Group) -> Iterator[str]:
    """The rows that need a look, the worst first."""
    notable = [
        pair for pair in zip(group.rows, group.configs(), strict=True) if summary.note_of(pair[0])
    ]
    if notable and group.has_configs:
        yield f"| {escaped(group.name)} | | | | | | **{escaped(group.outcome())}** |"
    for row, config in sorted(notable, key=lambda pair: _urgency(pair[0])):
        cells = "" if group.has_configs else group.name, config, *summary.cells_of(row)[2:]
        yield f"| {' | '.join(map(escaped, cells))} |"


def _urgency(row: Row) -> tuple[bool, int]:
    return not row.error or row.is_skipped, -(row.spill_bytes or 0)


def lines(rows: list[Row], comparison: Comparison | None, gap: str | None = None) -> Iterator[str]:
    yield from ("### Register spills", "")
    if comparison is not None:
        yield from (f"**{comparison.verdict()}**", "")
        for title, items in comparison.sections():
            yield from (f"{title}:", "")
            yield from _capped([f"- {escaped(item)}" for item in items], _MORE_ITEMS)
            yield ""
    elif gap is not None:
        yield from (f"**{gap}**", "")
    yield summary.totals(rows)
    groups = sorted(groups_of(rows), key=lambda group: min(map(_urgency, group.rows)))
    if table := [line for group in groups for line in _table_lines(group)]:
        yield from ("", f"| {' | '.join(summary.HEADERS)} |", "|---|---|---|--:|--:|--:|---|")
        yield from _capped(table, "\n{:,} more are in the full report.")
        yield from ("", summary.legend(rows))
    findings = [
        f"- {escaped(f'{group.name}: {claim}. {advice}')}"
        for group in groups
        for claim, advice in speed_text.finding_texts(group)
    ]
    if findings:
        yield from ("", "Findings:", "", *_capped(findings, _MORE_ITEMS))
    if stock := speed_text.beside_stock(rows):
        yield from ("", escaped(stock))
