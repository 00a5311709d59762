"""The report as a summary for a pull request: the verdict first, then what needs attention."""

from __future__ import annotations

from ..formatting import config_of, title_of
from ..gate.verdict import Comparison
from ..model.row import Row
from . import details_text, speed_text, summary
from .groups import groups_of
from .markdown_blocks import Bold, bullets, document, heading, paragraph, table

_MAX_ITEMS = 50


def _urgency(row: Row) -> tuple[bool, int]:
    return not row.error or row.is_skipped, -(row.spill_bytes or 0)


def _use(row: Row) -> str:
    return f". Use {paste}" if (paste := details_text.paste_text(row)) else ""


def lines(rows: list[Row], comparison: Comparison | None, caution: str | None = None) -> list[str]:
    """`caution` takes the verdict's place if there is no comparison."""
    verdict = comparison.verdict() if comparison else caution
    blocks = [heading("Register spills"), paragraph(verdict and Bold(verdict))]
    for title, items in comparison.sections() if comparison else ():
        blocks.append(bullets(items, title, _MAX_ITEMS))
    blocks.append(paragraph(summary.totals(rows)))
    groups = sorted(groups_of(rows), key=lambda group: min(map(_urgency, group.rows)))
    cells: list[list[str]] = []
    for group in groups:
        cells += group.table_rows(sorted(filter(summary.note_of, group.rows), key=_urgency), Bold)
    if cells:
        blocks.append(table([summary.HEADERS, *cells], summary.NUMERIC_COLUMNS, _MAX_ITEMS))
        blocks.append(paragraph(summary.legend(rows)))
    advice = (
        f"{title_of(row.name, row.device, config_of(row))}: {text}{_use(row)}"
        for row in sorted(rows, key=_urgency)
        if (text := details_text.advice_text(row))
    )
    blocks.append(bullets(advice, "Advice", _MAX_ITEMS))
    findings = (
        f"{subject}: {claim}. {advice}"
        for subject, texts in speed_text.finding_sections(groups)
        for claim, advice in texts
    )
    blocks += bullets(findings, "Findings", _MAX_ITEMS), paragraph(speed_text.versus_stock(rows))
    return document(blocks).splitlines()
