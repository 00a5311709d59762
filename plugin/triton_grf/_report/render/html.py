"""The report as a self-contained HTML page, whose script builds the document from embedded JSON."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Iterator
from importlib import resources
from string import Template
from typing import Any

from ..._core.counts import plural
from ..gate import verdict
from ..gate.verdict import Comparison
from ..model.row import Row
from . import details_text, page_data, speed_text, summary
from .groups import groups_of

_DATA_MARK = "<!-- data -->"
# Each may use those before it.
_SCRIPTS = ("dom", "source", "chart", "detail", "filter", "address", "table", "main")


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath("page").joinpath(name).read_text("utf-8")


def _allowed(text: str) -> str:
    """The Content-Security-Policy hash that allows exactly this script or style."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _embedded(value: object) -> str:
    """JSON with `<` escaped, so that no name or source line can close the script element."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def _verdict(
    rows: list[Row], comparison: Comparison | None, caution: str | None, fail_on_spill: bool
) -> dict[str, Any] | None:
    """What the checks that were asked for came to, as in the command's exit status."""
    if comparison is None and not fail_on_spill:
        return {"outcome": "incomplete", "sentences": [caution], "parts": []} if caution else None
    sentences = [comparison.verdict() if comparison else caution]
    if fail_on_spill:
        spilling = sum(bool(row.spill_bytes) for row in rows)
        count = f"{spilling:,} of {plural(len(rows), 'kernel')} spill{'s' * (spilling == 1)}"
        found = count if spilling else "no kernel spills" if rows else "no kernel was found"
        sentences.append(f"--fail-on-spill: {found}.")
    if comparison is None and (failed := verdict.failures(rows, None)):
        sentences.append(f"{plural(len(failed), 'kernel')} did not build.")
    passes = not caution and verdict.passes(rows, comparison, fail_on_spill=fail_on_spill)
    return {
        "outcome": "passed" if passes else "failed",
        "sentences": list(filter(None, sentences)),
        "parts": comparison.sections() if comparison else [],
    }


def chunks(
    rows: list[Row],
    comparison: Comparison | None = None,
    caution: str | None = None,
    *,
    fail_on_spill: bool = False,
) -> Iterator[str]:
    """The page in pieces, a kernel at a time, so that it is never all in memory."""
    style, script = _asset("style.css"), "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    head, tail = _asset("page.html").split(_DATA_MARK)
    yield Template(head).substitute(
        style=style, allowed_style=_allowed(style), allowed_script=_allowed(script)
    )
    files: page_data.Files = {}
    failing = set(map(id, verdict.failures(rows, None)))
    yield '{"kernels":['
    groups, comma = groups_of(rows), ""
    for number, group in enumerate(groups):
        for row, config in zip(group.rows, group.configs(), strict=True):
            place = {"group": number, "fails": id(row) in failing}
            yield comma + _embedded(page_data.kernel(row, config, files) | place)
            comma = ","
    rest = {
        "files": files,
        "hasConfigs": [group.has_configs for group in groups],
        "stock": speed_text.versus_stock(rows),
        "headers": summary.HEADERS,
        "sweepHeaders": details_text.SWEEP_HEADERS[1:],
        "sweepLegend": details_text.SWEEP_LEGEND,
        "compilers": sorted({row.compiler for row in rows if row.compiler}),
        "legend": [*summary.caveats(rows), summary.legend(rows)],
        "verdict": _verdict(rows, comparison, caution, fail_on_spill),
    }
    yield "]," + _embedded(rest).removeprefix("{")
    yield Template(tail).substitute(script=script)
