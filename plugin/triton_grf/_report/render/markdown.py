"""The report as a summary for a pull request: the verdict first, and what needs a look."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..gate import Comparison
from ..model.row import Row
from ..words import printable
from . import summary

# A comment on GitHub holds 65,536 characters.
_MOST_ITEMS = 50


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|~&#@$!])", r"\\\1", printable(text))


def _table(rows: list[Row]) -> Iterator[str]:
    yield f"| {' | '.join(summary.HEADERS)} |"
    yield "|---|---|---|--:|--:|--:|---|"
    for row in rows[:_MOST_ITEMS]:
        yield f"| {' | '.join(map(_escaped, summary.cells_of(row)))} |"
    if len(rows) > _MOST_ITEMS:
        yield from ("", f"{len(rows) - _MOST_ITEMS:,} more are in the full report.")


def lines(rows: list[Row], comparison: Comparison | None, gap: str | None = None) -> Iterator[str]:
    yield from ("### Register spills", "")
    if comparison is not None:
        yield from (f"**{comparison.verdict()}**", "")
        for title, items in comparison.sections():
            yield from (f"{title}:", "")
            yield from (f"- {_escaped(item)}" for item in items[:_MOST_ITEMS])
            if len(items) > _MOST_ITEMS:
                yield f"- and {len(items) - _MOST_ITEMS:,} more"
            yield ""
    elif gap is not None:
        yield from (f"**{gap}**", "")
    yield summary.totals(rows)
    notable = [row for row in rows if summary.note_of(row)]
    notable.sort(key=lambda row: (not row.error, -(row.spill_bytes or 0)))
    if notable:
        yield from ("", *_table(notable), "", summary.legend(notable))
