"""Whether a report passes: its own failures, and its comparison with an earlier one."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field

from .._core.devices import LARGE_GRF
from .model.row import Row
from .words import config_of, items_of, printable, size_text, title_of

# Inductor numbers its kernels in the order in which it writes them.
_ORDINAL = re.compile(r"^(triton_(?:poi|red|per|tem|for|spl|unk)_.*?)_\d+$")
_SETTINGS = {"compiler": "the compiler", "triton": "Triton's version", "policy": "the policy"}


@dataclass
class Comparison:
    worse: list[str] = field(default_factory=list)
    better: list[str] = field(default_factory=list)
    # Another block size or option, and the same result.
    changed: list[str] = field(default_factory=list)
    new: list[str] = field(default_factory=list)
    vanished: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Failures that the baseline has too.
    known_failures: list[Row] = field(default_factory=list)
    # Why it shows nothing of some kernels, or of any.
    gap: str | None = None

    @property
    def passes(self) -> bool:
        return not self.worse and self.gap is None

    def sections(self) -> list[tuple[str, list[str]]]:
        titled = {
            "Worse than the baseline": self.worse,
            "Better than the baseline": self.better,
            "Changed, and no worse": self.changed,
            "New": self.new,
            "Vanished": self.vanished,
            "Mind": self.notes,
        }
        return [(title, items) for title, items in titled.items() if items]

    def verdict(self) -> str:
        if self.passes:
            return "No kernel is worse than in the baseline."
        count = len(self.worse)
        worse = f"{count} kernel{' is' if count == 1 else 's are'} worse than in the baseline."
        return " ".join(filter(None, (worse if count else None, self.gap)))


def _mode_rank(row: Row) -> int:
    return 0 if not row.is_large else 1 if (row.grf or 0) <= LARGE_GRF else 2


def _found(row: Row, kind: str) -> int:
    return sum(finding.kind == kind for finding in row.findings or ())


def _standing(row: Row) -> tuple[int, ...]:
    """The lower, the better."""
    registers = row.spill_bytes or 0, _mode_rank(row)
    lacks = _found(row, "no-dpas"), _found(row, "no-block-io")
    return bool(row.error), not row.has_dpas, *registers, *lacks


def _lost_block_io(old: Row, new: Row) -> bool:
    """Never if either is from a log or from version 0.1, which do not say."""
    if not (old.machine_code and new.machine_code and old.machine_code.block_accesses):
        return False
    lost_some = _found(new, "no-block-io") > _found(old, "no-block-io")
    return lost_some or bool(old.machine_code.block_accesses - new.machine_code.block_accesses)


def _decline(old: Row, new: Row) -> str | None:
    if old.error or new.error:
        return None if old.error else "no longer compiles"
    faults = []
    if (new.spill_bytes or 0) > (old.spill_bytes or 0):
        faults.append(f"spills {size_text(new.spill_bytes)}, was {size_text(old.spill_bytes)}")
    if _mode_rank(new) > _mode_rank(old):
        faults.append(f"needs {new.grf} GRF, was {old.grf}")
    if old.has_dpas and new.has_dpas is False:
        faults.append("no longer uses DPAS")
    elif old.has_dpas and old.machine_code and _found(new, "no-dpas") > _found(old, "no-dpas"):
        faults.append("has a dot that no longer uses DPAS")
    if _lost_block_io(old, new):
        faults.append("has lost 2D block IO")
    return "; ".join(faults) or None


def _outcome(row: Row) -> str:
    if row.error:
        return "fails"
    spill = f"spills {size_text(row.spill_bytes)}" if row.spill_bytes else "clean"
    return f"{spill} at {row.grf} GRF" if row.is_large else spill


def _groups(rows: Iterable[Row], key: Callable[[Row], Hashable]) -> dict[Hashable, list[Row]]:
    """Each group has its worst row first."""
    groups = defaultdict(list)
    for row in sorted(rows, key=_standing, reverse=True):
        groups[key(row)].append(row)
    return groups


def _judge(before: Row, after: Row, into: Comparison, *, is_same: bool = True) -> None:
    was = ""
    if not is_same:
        best = "the best configs; " if after.is_tuned else ""
        was = printable(f" ({best}before: {config_of(before)})")
    if decline := _decline(before, after):
        into.worse.append(f"{title_of(after)}: {decline}{was}")
    elif _standing(after) < _standing(before):
        into.better.append(f"{title_of(after)}: {_outcome(after)}; before, {_outcome(before)}{was}")
    elif not is_same:
        into.changed.append(f"{title_of(after)}: {_outcome(after)}{was}")


def _pair(old: list[Row], new: list[Row], into: Comparison) -> tuple[list[Row], list[Row]]:
    """Rows of one identity: set the unchanged aside, match by rank, and return what is left."""
    earlier, changed = list(old), []
    for row in new:
        same = (n for n, other in enumerate(earlier) if _standing(other) == _standing(row))
        if (index := next(same, None)) is None:
            changed.append(row)
        else:
            _judge(earlier.pop(index), row, into)
    into.known_failures += [row for row in new if row.error][: sum(bool(r.error) for r in old)]
    for before, after in zip(earlier, changed, strict=False):
        _judge(before, after, into)
    return earlier[len(changed) :], changed[len(earlier) :]


def _contenders(rows: list[Row], tuned: set[str]) -> dict[Hashable, Row]:
    """What would run: the best config for each problem that is tuned, and every other row."""

    def problem(row: Row) -> Hashable:
        if not row.is_tuned:
            return id(row)
        return row.name, *(
            text for text in items_of(row.specialization) if text.partition("=")[0] not in tuned
        )

    return {key: group[-1] for key, group in _groups(rows, problem).items()}


def _compare_namesakes(
    old: list[Row], new: list[Row], gone: list[Row], added: list[Row], into: Comparison
) -> None:
    """For a kernel whose block sizes or options have changed, so that its identity has."""
    tuned = {name for row in (*old, *new) for name in row.tuned_constants}
    before, after = _contenders(old, tuned), _contenders(new, tuned)
    touched = {*_contenders(gone, tuned), *_contenders(added, tuned)}
    free = [row for key, row in before.items() if key in touched and key not in after]
    for key, row in after.items():
        if key not in touched:
            continue
        match = before.get(key)
        if match is None:
            # The most alike of those that are gone, and the worst among equals.
            match = max(
                free or before.values(),
                key=lambda other: len(
                    {*items_of(other.specialization)} & {*items_of(row.specialization)}
                ),
            )
            free = [other for other in free if other is not match]
        if (match.specialization, match.config) != (row.specialization, row.config) or any(
            row is other for other in added
        ):
            _judge(match, row, into, is_same=False)
        if row.error and match.error:
            into.known_failures.append(row)
    into.new += [f"{title_of(row)}: {_outcome(row)}" for row in added if row.is_tuned]
    into.vanished += [title_of(row) for row in gone if row.is_tuned or any(row is r for r in free)]


def _differences(baseline: list[Row], rows: list[Row]) -> Iterable[str]:
    for key, subject in _SETTINGS.items():
        before, now = ({getattr(row, key) for row in side} - {None} for side in (baseline, rows))
        if before and now and before != now:
            new, old = ("; ".join(sorted(values)) for values in (now, before))
            yield f"{subject} differs: {new} now, {old} before"
    for subject, side in (("the baseline", baseline), ("this report", rows)):
        if any(row.has_dpas and not row.error and not row.machine_code for row in side):
            yield f"{subject} does not say which kernels have 2D block IO, so that is not compared"


def compare(baseline: list[Row], rows: list[Row], *, is_whole: bool = True) -> Comparison:
    """`is_whole` is False if the program failed or was interrupted."""
    comparison = Comparison(notes=list(_differences(baseline, rows)))
    # A decision log, a cache folder and an IR file do not say how a kernel was specialised.
    labelled = all(any(row.specialization for row in side) for side in (baseline, rows))

    def identity(row: Row) -> Hashable:
        return (row.specialization, row.config) if labelled else row.warps_asked

    olds, news = (
        _groups(side, lambda row: (row.device, _ORDINAL.sub(r"\1", row.name)))
        for side in (baseline, rows)
    )
    for name in {**news, **olds}:
        old, new = olds.get(name, []), news.get(name, [])
        before, after = _groups(old, identity), _groups(new, identity)
        left = [_pair(before.get(k, []), after.get(k, []), comparison) for k in {**after, **before}]
        gone, added = ([row for pair in left for row in pair[side]] for side in (0, 1))
        if old and new:
            _compare_namesakes(old, new, gone, added, comparison)
        else:
            comparison.new += [f"{title_of(row)}: {_outcome(row)}" for row in added]
            comparison.vanished += map(title_of, gone)
    if not is_whole:
        comparison.gap = "The program did not finish, so some kernels were not compared."
    elif not olds.keys() & news.keys():
        comparison.gap = "No kernel matches the baseline: is it of this program and device?"
    elif failures(rows, comparison) and not comparison.worse:
        comparison.gap = "A kernel that the baseline lacks does not compile."
    return comparison


def failures(rows: list[Row], comparison: Comparison | None) -> list[Row]:
    """Rows that failed, less known ones and skipped configs of a kernel that has a working one."""
    working = {(row.name, row.device) for row in rows if not row.error}
    known = set(map(id, comparison.known_failures if comparison else ()))
    return [
        row
        for row in rows
        if row.error
        and id(row) not in known
        and not (row.is_skipped and (row.name, row.device) in working)
    ]


def passes(rows: list[Row], comparison: Comparison | None, *, fail_on_spill: bool) -> bool:
    if fail_on_spill and (not rows or any(row.spill_bytes for row in rows)):
        return False
    return not failures(rows, comparison) and (comparison is None or comparison.passes)
