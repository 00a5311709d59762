"""Describes findings and machine code, and how the policy's results differ from stock Triton's."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator

from ..._core.counts import plural
from ..formatting import printable
from ..model.details import CodeLine, MachineCode, PerformanceFinding, StockBuild
from ..model.row import Row
from .groups import Group


def place_of(finding: PerformanceFinding) -> str:
    return f"{os.path.basename(finding.file or '')}:{finding.line}" if finding.line else ""


def advice_of(finding: PerformanceFinding) -> str:
    return f"Advice{', checked by compiling' if finding.checked else ''}: {finding.advice}"


def finding_texts(group: Group) -> list[tuple[str, str]]:
    """Each finding's description and advice, once for all the configs and devices that share it."""
    having: dict[tuple[object, ...], list[tuple[Row, PerformanceFinding]]] = {}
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


def _change(row: Row, stock: StockBuild) -> str | None:
    if (row.spill_bytes or 0) > stock.spill_bytes:
        return "adds spills to"
    if (row.spill_bytes or 0) < stock.spill_bytes:
        return "cuts the spills of" if row.spill_bytes else "ends the spills of"
    if row.grf != stock.grf:
        return f"gives {'more' if (row.grf or 0) > stock.grf else 'fewer'} registers to"
    return None


def versus_stock(rows: list[Row]) -> str | None:
    """None if no row has stock Triton's result, as in a log or on another vendor's GPU."""
    known = [(row, row.stock) for row in rows if row.stock]
    if not known:
        return None
    changes = Counter(filter(None, (_change(*pair) for pair in known)))
    parts = [f"{change} {plural(count, 'kernel')}" for change, count in changes.items()]
    ours = sum(len(row.builds) for row, _ in known)
    theirs = sum(stock.builds for _, stock in known)
    if ours != theirs:
        parts.append(f"takes {plural(ours, 'build')} in place of {theirs:,}")
    unknown = sum(bool(row.machine_code and not row.stock) for row in rows)
    outcome = " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:]))) or "changes nothing"
    if unknown:
        outcome += f"; that leaves out {plural(unknown, 'kernel')} that stock was not built for"
    return printable(f"Compared with stock Triton {known[0][0].triton}, the policy {outcome}.")
