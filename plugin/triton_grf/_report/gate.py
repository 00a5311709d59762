"""Whether a report passes: its own failures, and its comparison with an earlier one."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field

from .._core.devices import LARGE_GRF
from .job import Row
from .render.summary import is_large, is_skipped, size_text, title_of, warps_asked

# Inductor numbers its kernels in the order in which it writes them.
_ORDINAL = re.compile(r"^(triton_(?:poi|red|per|tem|for|spl|unk)_.*?)_\d+$")


@dataclass
class Comparison:
    worse: list[str] = field(default_factory=list)
    better: list[str] = field(default_factory=list)
    new: list[str] = field(default_factory=list)
    vanished: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Failures that the baseline has too.
    known_failures: list[Row] = field(default_factory=list)

    def sections(self) -> list[tuple[str, list[str]]]:
        titled = {
            "Worse than the baseline": self.worse,
            "Better than the baseline": self.better,
            "New": self.new,
            "Vanished": self.vanished,
            "Mind": self.notes,
        }
        return [(title, items) for title, items in titled.items() if items]

    def verdict(self) -> str:
        if not self.worse:
            return "No kernel is worse than in the baseline."
        count = len(self.worse)
        return f"{count} kernel{' is' if count == 1 else 's are'} worse than in the baseline."


def _mode_rank(row: Row) -> int:
    return 0 if not is_large(row) else 1 if row["grf"] <= LARGE_GRF else 2


def _standing(row: Row) -> tuple[bool, int, int]:
    return bool(row["error"]), row["spill_bytes"] or 0, _mode_rank(row)


def _decline(old: Row, new: Row) -> str | None:
    if old["error"] or new["error"]:
        return None if old["error"] else "no longer compiles"
    faults = []
    if (new["spill_bytes"] or 0) > (old["spill_bytes"] or 0):
        faults.append(
            f"spills {size_text(new['spill_bytes'])}, was {size_text(old['spill_bytes'])}"
        )
    if _mode_rank(new) > _mode_rank(old):
        faults.append(f"needs {new['grf']} GRF, was {old['grf']}")
    return "; ".join(faults) or None


def _outcome(row: Row) -> str:
    if row["error"]:
        return "fails"
    spill = f"spills {size_text(row['spill_bytes'])}" if row["spill_bytes"] else "clean"
    return f"{spill} at {row['grf']} GRF" if is_large(row) else spill


def _groups(rows: list[Row], labelled: bool) -> dict[tuple[object, ...], list[Row]]:
    """Rows by identity. Kernels that differ only in their code share one, worst first."""
    groups = defaultdict(list)
    for row in sorted(rows, key=_standing, reverse=True):
        labels = (row.get("specialization"), row.get("config")) if labelled else (warps_asked(row),)
        identity = (row["device"], _ORDINAL.sub(r"\1", row["name"]), *labels)
        groups[identity].append(row)
    return groups


def _pair(old: list[Row], new: list[Row], into: Comparison) -> None:
    """Set unchanged kernels aside, then match what is left by rank."""
    unmatched = defaultdict(list)
    for row in old:
        unmatched[_standing(row)].append(row)
    changed = [
        row for row in new if not (unmatched[_standing(row)] and unmatched[_standing(row)].pop())
    ]
    earlier = [row for rows in unmatched.values() for row in rows]
    failed_before = sum(bool(row["error"]) for row in old)
    into.known_failures += [row for row in new if row["error"]][:failed_before]
    for before, after in zip(earlier, changed, strict=False):
        if decline := _decline(before, after):
            into.worse.append(f"{title_of(after)}: {decline}")
        else:
            into.better.append(f"{title_of(after)}: {_outcome(after)}; before, {_outcome(before)}")
    into.new += [f"{title_of(row)}: {_outcome(row)}" for row in changed[len(earlier) :]]
    into.vanished += [title_of(row) for row in earlier[len(changed) :]]


def _differences(key: str, baseline: list[Row], rows: list[Row]) -> list[str]:
    before, now = ({str(row[key]) for row in side if row.get(key)} for side in (baseline, rows))
    if not before or not now or before == now:
        return []
    return [f"the {key} differs: {'; '.join(sorted(now))} now, {'; '.join(sorted(before))} before"]


def compare(baseline: list[Row], rows: list[Row]) -> Comparison:
    comparison = Comparison()
    # A decision log, a cache folder and an IR file do not say how a kernel was specialised.
    labelled = all(any(row.get("specialization") for row in side) for side in (baseline, rows))
    old, new = _groups(baseline, labelled), _groups(rows, labelled)
    for identity in {**new, **old}:
        _pair(old.get(identity, []), new.get(identity, []), comparison)
    for key in ("compiler", "policy"):
        comparison.notes += _differences(key, baseline, rows)
    if rows and len(comparison.new) == len(rows):
        comparison.notes.append("no kernel matches the baseline: is it of this program and device?")
    return comparison


def failures(rows: list[Row], comparison: Comparison | None) -> list[Row]:
    """Rows that failed, less known ones and skipped configs of a kernel that has a working one."""
    working = {(row["name"], row["device"]) for row in rows if not row["error"]}
    known = set(map(id, comparison.known_failures if comparison else ()))
    return [
        row
        for row in rows
        if row["error"]
        and id(row) not in known
        and not (is_skipped(row) and (row["name"], row["device"]) in working)
    ]
