"""Findings and machine code in words, and what the policy changes beside stock Triton."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator

from ..model.details import CodeLine, Finding, MachineCode
from ..model.row import Row
from ..words import plural, printable
from .groups import Group


def place_of(finding: Finding) -> str:
    return f"{os.path.basename(finding.file or '')}:{finding.line}" if finding.line else ""


def advice_of(finding: Finding) -> str:
    return f"Advice{', checked by compiling' if finding.checked else ''}: {finding.advice}"


def finding_texts(group: Group) -> list[tuple[str, str]]:
    """What is so and what to do, once for all the configs and devices that share it."""
    having: dict[tuple[object, ...], list[tuple[Row, Finding]]] = {}
    for row in group.rows:
        for finding in row.findings or ():
            key = finding.kind, finding.file, finding.line, advice_of(finding)
            having.setdefault(key, []).append((row, finding))
    texts = []
    for cases in having.values():
        rows, finding = [row for row, _ in cases], cases[0][1]
        devices = dict.fromkeys(row.device for row in rows)
        count = sum(row.device in devices for row in group.rows)
        share = f", {len(rows)} of {count} configs" if group.has_configs else ""
        subject = " at ".join(filter(None, (finding.kind, place_of(finding))))
        claim = f"{subject} ({', '.join(devices)}{share}): {finding.text}"
        texts.append((printable(claim), printable(advice_of(finding))))
    return texts


def finding_lines(groups: list[Group]) -> Iterator[str]:
    for group in groups:
        if texts := finding_texts(group):
            yield from ("", f"Why {group.name} may be slow:")
            for claim, advice in texts:
                yield from (f"  {claim}", f"    {advice}")


def code_text(line: CodeLine) -> str:
    width = f"{line.lane_bytes} B" if line.lane_bytes else None
    words = line.operation, line.form, width, "in a loop" if line.in_loop else None
    return f"{line.instructions:,} \u00d7 {' '.join(filter(None, words))}"


def occupancy_text(code: MachineCode) -> str:
    limit = f", limited by {code.occupancy_limit}" if code.occupancy_limit else ""
    return f"Occupancy, calculated: {code.occupancy_percent}%{limit}"


def _change(row: Row) -> str | None:
    assert row.stock is not None
    ours, theirs = row.spill_bytes or 0, row.stock.spill_bytes
    if ours != theirs:
        return (
            "adds spills to"
            if ours > theirs
            else "cuts the spills of"
            if ours
            else "ends the spills of"
        )
    if row.grf != row.stock.grf:
        return f"gives {'more' if (row.grf or 0) > row.stock.grf else 'fewer'} registers to"
    return None


def beside_stock(rows: list[Row]) -> str | None:
    """None if no row knows, as in a log or on another vendor's GPU."""
    known = [row for row in rows if row.stock]
    if not known:
        return None
    changes = Counter(filter(None, map(_change, known)))
    parts = [f"{change} {plural(count, 'kernel')}" for change, count in changes.items()]
    ours, theirs = (
        sum(len(row.builds) for row in known),
        sum(r.stock.builds for r in known if r.stock),
    )
    if ours != theirs:
        parts.append(f"takes {plural(ours, 'build')} in place of {theirs:,}")
    unknown = sum(bool(row.machine_code and not row.stock) for row in rows)
    rest = f"; that leaves out {plural(unknown, 'kernel')} that stock was not built for" * bool(
        unknown
    )
    outcome = " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:]))) or "changes nothing"
    return printable(f"Beside stock Triton {known[0].triton}, the policy {outcome}{rest}.")
