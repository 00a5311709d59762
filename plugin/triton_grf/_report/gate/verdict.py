"""Decides whether a report passes, from its own failures and its comparison with a baseline."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ..._core.devices import find_device
from ..formatting import printable, title_of
from ..model.row import Row
from .baseline import Baseline
from .kernels import SETTINGS, Build, Kernel, kernels_of
from .matching import BuildMatcher, Match, match_kernels
from .results import outcome, rank, regression

_SUBJECTS = {"compiler": "the compiler", "triton": "Triton's version", "policy": "the policy"}


@dataclass
class Comparison:
    worse: list[str] = field(default_factory=list)
    better: list[str] = field(default_factory=list)
    # Builds with another name, block size or option, and the same result.
    changed: list[str] = field(default_factory=list)
    new: list[str] = field(default_factory=list)
    vanished: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Failures that the baseline has too.
    known_failures: list[Row] = field(default_factory=list)
    # Why some kernels could not be compared, which fails the gate.
    not_compared: str | None = None

    @property
    def passes(self) -> bool:
        return not self.worse and self.not_compared is None

    def sections(self) -> list[tuple[str, list[str]]]:
        titled = {
            "Worse than the baseline": self.worse,
            "Better than the baseline": self.better,
            "Changed, and no worse": self.changed,
            "New": self.new,
            "Vanished": self.vanished,
            "Notes": self.notes,
        }
        return [(title, items) for title, items in titled.items() if items]

    def verdict(self) -> str:
        if self.passes:
            return "No kernel is worse than in the baseline."
        count = len(self.worse)
        worse = f"{count} kernel{' is' if count == 1 else 's are'} worse than in the baseline."
        return " ".join(filter(None, (worse if count else None, self.not_compared)))


def _config_of(build: Build) -> str:
    # A kernel may take `num_warps` as a constant too.
    return ", ".join(dict.fromkeys((*build.constants.values(), *build.options.values())))


def _title(kernel: Kernel, build: Build) -> str:
    return title_of(kernel.name, kernel.device, _config_of(build))


def _as_new(kernel: Kernel, build: Build) -> str:
    return f"{_title(kernel, build)}: {outcome(build.result, kernel.device)}"


def _what_was(old: Kernel, new: Kernel, before: Build, after: Build) -> str:
    """The build's name and inputs in the baseline, where they differ from those it has now."""
    parts = [old.name] * (old.stem != new.stem)
    earlier, now = before.constants | before.options, after.constants | after.options
    if not (earlier.items() <= now.items() or now.items() <= earlier.items()):
        parts.append(_config_of(before))
    if after.arguments:
        parts += [text for k, text in before.arguments.items() if after.arguments.get(k) != text]
    return ", ".join(parts)


def _judge(old: Kernel, new: Kernel, match: Match, into: Comparison) -> None:
    before, after, device = match.before, match.after, new.device
    if before is None or after is None:
        into.vanished += [_title(old, before)] if before else []
        into.new += [_as_new(new, after)] if after else []
        return
    if was := _what_was(old, new, before, after):
        was = printable(f" ({'the best configs; ' * match.are_best}before: {was})")
    if before.result.fails and after.row is not None and after.row.error:
        into.known_failures.append(after.row)
    if faults := regression(before.result, after.result, device):
        into.worse.append(f"{_title(new, after)}: {faults}{was}")
    elif _is_better(before, after, device):
        into.better.append(f"{_as_new(new, after)}; before, {outcome(before.result, device)}{was}")
    elif was:
        into.changed.append(_as_new(new, after) + was)
    if before.result.findings is not None and not before.result.fails and _is_unread(after):
        into.not_compared = (
            "A kernel's machine code could not be read, so its findings are unknown."
        )


def _is_better(before: Build, after: Build, device: str) -> bool:
    old, new = before.result, after.result
    return rank(new, device) < rank(old, device) and bool(regression(new, old, device))


def _is_unread(build: Build) -> bool:
    """True if reading the machine code failed. Logs and version 0.1's reports never tried to."""
    return build.result.findings is None and bool(build.row and build.row.findings is not None)


def _notes(baseline: list[Kernel], kernels: list[Kernel]) -> Iterator[str]:
    sides = {"the baseline": baseline, "this report": kernels}
    for key in SETTINGS:
        before, now = ({k.settings[key] for k in s if key in k.settings} for s in sides.values())
        if before and now and before != now:
            new, old = ("; ".join(sorted(values)) for values in (now, before))
            yield f"{_SUBJECTS[key]} differs: {new} now, {old} before"
    for subject, side in sides.items():
        intels = (build for k in side if find_device(k.device) for build in k.builds)
        if any(build.result.findings is None for build in intels):
            yield f"{subject} lacks findings and 2D block IO, so those are not compared"


def compare(baseline: Baseline, rows: list[Row], *, is_complete: bool = True) -> Comparison:
    """`is_complete` is False if the program failed or was interrupted."""
    kernels = kernels_of(rows)
    comparison = Comparison(notes=list(_notes(baseline.kernels, kernels)))
    matched = match_kernels(baseline.kernels, kernels)
    for old, new in matched:
        if old and new:
            for match in BuildMatcher(old, new).matches():
                _judge(old, new, match, comparison)
        elif old:
            file = f" in {old.file}" if old.file else ""
            lost = printable(f"{old.name}{file} on {old.device}: no longer launched")
            (comparison.worse if is_complete else comparison.vanished).append(lost)
        elif new:
            comparison.new += [_as_new(new, build) for build in new.builds]
    unknown = sorted({k.device for k in kernels} - {k.device for k in baseline.kernels})
    reason = comparison.not_compared
    if not is_complete:
        reason = "The program did not finish, so some kernels were not compared."
    elif not baseline.is_complete:
        reason = "The baseline is incomplete: write it again, from a run that succeeds."
    elif not any(old and new for old, new in matched):
        reason = "No kernel matches the baseline: is it of this program and device?"
    elif devices := printable(" and ".join(unknown)):
        reason = f"The baseline lacks {devices}: write it again, or give its --device."
    elif failures(rows, comparison) and not comparison.worse:
        reason = "A kernel that the baseline lacks does not compile."
    return replace(comparison, not_compared=reason)


def failures(rows: list[Row], comparison: Comparison | None) -> list[Row]:
    """Failed rows, except those that the baseline has and skipped configs of a working kernel."""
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
