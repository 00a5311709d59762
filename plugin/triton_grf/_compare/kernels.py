"""Groups the runs' records by kernel name, and compares each policy's with the reference's."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Mapping, Sequence

from .._compat.probe.records import Compile, Run, Store
from . import agreement
from .model import CaseResult, CaseRow, Kernel, KernelResult

Runs = Mapping[str, Sequence[Run]]


def busy_seconds(compiles: Iterable[Compile]) -> float:
    """The time during which at least one compile was running."""
    total = reached = 0.0
    for each in sorted(compiles, key=lambda each: each.began_seconds):
        total += max(0.0, each.ended_seconds - max(each.began_seconds, reached))
        reached = max(reached, each.ended_seconds)
    return total


def _case_row(case: tuple[str, str], runs: Runs, reference: str, store: Store) -> CaseRow:
    found = {
        policy: [run.cases[case] for run in its_runs if case in run.cases]
        for policy, its_runs in runs.items()
    }
    results = {
        policy: CaseResult(
            [each.build for each in cases],
            [each.time_us for each in cases if each.time_us is not None],
            agreement.judge(store, found[reference], cases),
        )
        for policy, cases in found.items()
        if cases
    }
    first = next(cases[0] for cases in (found[reference], *found.values()) if cases)
    return CaseRow(first.arguments, runs[reference][0].launches[case], results)


def _totals_us(
    rows: Sequence[CaseRow], launches: int, policy: str, runs: Runs, reference: str
) -> list[float]:
    """The kernel's time in each run, weighted for every policy by the reference's launch counts."""

    def is_timed(row: CaseRow, name: str) -> bool:
        return name in row.policies and len(row.policies[name].times_us) == len(runs[name])

    timed = [row for row in rows if is_timed(row, reference)]
    if not timed or not all(is_timed(row, policy) for row in timed):
        return []
    # Launches that were only counted are taken to be like those that were timed.
    scale = launches / sum(row.launches for row in timed)
    return [
        scale * sum(row.launches * row.policies[policy].times_us[run] for row in timed)
        for run in range(len(runs[policy]))
    ]


def _weight(row: CaseRow, reference: str) -> tuple[float, int]:
    times_us = row.policies[reference].times_us if reference in row.policies else []
    return row.launches * statistics.median(times_us or [0.0]), row.launches


def gather(runs: Runs, reference: str, store: Store) -> list[Kernel]:
    """The kernels, in the order of their first launches. Each policy in `runs` must have a run."""
    every_run = [*runs[reference], *(run for its_runs in runs.values() for run in its_runs)]
    keys: dict[str, dict[str, None]] = {}
    for name, key in (case for run in every_run for case in run.cases):
        keys.setdefault(name, {})[key] = None
    kernels = []
    for name, its_keys in keys.items():
        rows = [_case_row((name, key), runs, reference, store) for key in its_keys]
        rows.sort(key=lambda row: _weight(row, reference), reverse=True)
        launches = sum(runs[reference][0].launches[name, key] for key in (*its_keys, ""))
        results = {
            policy: KernelResult(
                busy_seconds(each for each in its_runs[0].compiles if each.name == name),
                agreement.worst(r.policies[policy].outputs for r in rows if policy in r.policies),
                _totals_us(rows, launches, policy, runs, reference),
            )
            for policy, its_runs in runs.items()
            if any(policy in row.policies for row in rows)
        }
        kernels.append(Kernel(name, launches, results, rows))
    return kernels
