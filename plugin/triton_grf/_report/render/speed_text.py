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

_NAMES_SHOWN = 3


def place_of(finding: PerformanceFinding) -> str:
    return f"{os.path.basename(finding.file or '')}:{finding.line}" if finding.line else ""


def advice_of(finding: PerformanceFinding) -> str:
    if not finding.can_improve:
        return f"It {finding.advice}"
    return f"Advice{', checked by compiling' if finding.checked else ''}: {finding.advice}"


def _finding_texts(group: Group) -> list[tuple[str, str]]:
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


def _generated_texts(rows: list[Row]) -> list[tuple[str, str]]:
    """Each advice once for all of Inductor's kernels, with no lines: nobody reads their files."""
    having: dict[str, dict[str, dict[int, str]]] = {}
    for row in rows:
        for finding in row.findings or ():
            kinds = having.setdefault(advice_of(finding), {})
            kinds.setdefault(finding.kind, {})[id(row)] = row.name
    texts = []
    for advice, kinds in having.items():
        names = list(dict.fromkeys(name for each in kinds.values() for name in each.values()))
        more = f" and {len(names) - _NAMES_SHOWN:,} more" * (len(names) > _NAMES_SHOWN)
        counts = (f"{kind} in {plural(len(each), 'config')}" for kind, each in kinds.items())
        claim = f"{', '.join(counts)}, of {', '.join(names[:_NAMES_SHOWN])}{more}"
        texts.append((printable(claim), printable(advice)))
    return texts


def finding_sections(groups: list[Group]) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """Each subject that has findings, with their descriptions and advice."""
    generated = [row for group in groups for row in group.rows if row.is_generated]
    own = (Group(rows) for each in groups if (rows := [r for r in each.rows if not r.is_generated]))
    sections = [(group.name, _finding_texts(group)) for group in own]
    sections.append(("Inductor's kernels", _generated_texts(generated)))
    return ((subject, texts) for subject, texts in sections if texts)


def finding_lines(groups: list[Group]) -> Iterator[str]:
    for subject, texts in finding_sections(groups):
        yield from ("", f"Why {subject} may be slow:")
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
