"""Turns the runs into a comparison, with notes on what it could not establish."""

from __future__ import annotations

import platform
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from .._compat.probe.records import MOST_CASES_PER_NAME, SAMPLED_ELEMENTS, Run
from .._version import __version__
from . import agreement
from .advice import advise, median_us, total_us
from .kernels import Runs, busy_seconds, gather
from .model import Comparison, Kernel, PolicyResult
from .runs import Experiment, Results

_MAX_NAMES = 5
_SAMPLED = f"only {SAMPLED_ELEMENTS:,} elements of a large output were checked"


def _listed(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    rest = len(distinct) - _MAX_NAMES
    return ", ".join(distinct[:_MAX_NAMES]) + (f" and {rest} more" if rest > 0 else "")


def _machine(experiment: Experiment, runs: Sequence[Run]) -> dict[str, str]:
    seen = next((run.machine for run in runs if run.machine), None)
    decisions = (case.decision or {} for run in runs for case in run.cases.values())
    facts = {
        "GPU": seen and seen.gpu,
        "driver": None if experiment.simulation else seen and seen.driver,
        "compiler": _listed(filter(None, (each.get("compiler") for each in decisions))),
        "torch": seen and seen.torch,
        "Triton": seen and seen.triton,
        "triton-grf": __version__,
        "Python": platform.python_version(),
        "system": f"{platform.system()} {platform.release()}",
    }
    return {name: str(value) for name, value in facts.items() if value}


def _output_notes(kernels: Sequence[Kernel], policies: Iterable[str], base: str) -> Iterator[str]:
    def having(verdict: str, *names: str) -> list[Kernel]:
        results = ((k, [k.policies[n].outputs for n in names if n in k.policies]) for k in kernels)
        return [kernel for kernel, verdicts in results if verdict in verdicts]

    for policy in policies:
        if wrong := having("differs", policy):
            configs = [
                {build.config for build in row.policies[name].builds}
                for row in wrong[0].cases
                if policy in row.policies and row.policies[policy].outputs == "differs"
                for name in (base, policy)
            ]
            tuned = " (for which the autotuner chose another config)" * (configs[0] != configs[1])
            yield (
                f"Outputs under {policy} differ from those under {base}, first in "
                f"{wrong[0].name}{tuned}, so {policy} is not advised."
            )
    if varying := having("varies", *policies):
        yield (
            f"Outputs differ between two runs under {base} itself, so as much is tolerated "
            f"between policies: {_listed(kernel.name for kernel in varying)}."
        )
    if unchecked := having("unchecked", base):
        names = _listed(kernel.name for kernel in unchecked)
        yield f"No output was seen to change, so none was checked: {names}."


def _coverage_notes(kernels: Sequence[Kernel], runs: Runs, base: str, timed: bool) -> Iterator[str]:
    remarks: dict[str, list[str]] = {}
    for case in (case for its in runs.values() for run in its for case in run.cases.values()):
        if case.remark:
            remarks.setdefault(case.remark, []).append(case.name)
        if any(sample.is_partial for sample in case.outputs):
            remarks.setdefault(_SAMPLED, []).append(case.name)
    for remark, names in remarks.items():
        yield f"{_listed(names)}: {remark}."
    if counted := [name for name, key in runs[base][0].launches if not key]:
        yield (
            f"{_listed(counted)}: launches beyond {MOST_CASES_PER_NAME} cases, or into a graph, "
            "were counted and not measured."
        )
    uneven = [
        kernel.name
        for kernel in kernels
        if len(kernel.policies) < len(runs)
        or (timed and not all(result.totals_us for result in kernel.policies.values()))
    ]
    if uneven:
        yield f"{_listed(uneven)}: not measured alike in every run, so not compared in full."


def _notes(
    timed: bool, results: Results, kernels: list[Kernel], runs: Runs, base: str
) -> list[str]:
    notes = [
        f"Under {policy} the program ended with status {run.status}, so {policy} is not advised."
        for policy, its_runs in results.runs.items()
        for run in its_runs
        if run.status
    ]
    if results.interrupted:
        notes.append("The comparison was interrupted: these are the runs that had ended.")
    if runs:
        notes += _output_notes(kernels, list(runs), base)
        notes += _coverage_notes(kernels, runs, base, timed)
    warnings = (text for its in results.runs.values() for run in its for text in run.warnings)
    return notes + [f"The plugin warned: {text}" for text in dict.fromkeys(warnings)]


def summarise(experiment: Experiment, results: Results) -> Comparison:
    good = {name: [run for run in its if not run.status] for name, its in results.runs.items()}
    runs = {name: its_runs for name, its_runs in good.items() if its_runs}
    # Stock Triton may fail a program that a policy saves.
    never_failed = [name for name, its_runs in runs.items() if its_runs == results.runs[name]]
    reference = next(iter(never_failed or runs or experiment.policies))
    kernels = gather(runs, reference, results.store) if runs else []
    notes = _notes(experiment.timed, results, kernels, runs, reference)
    kernels.sort(key=lambda kernel: median_us(kernel, reference) or 0.0, reverse=True)
    policies = [
        PolicyResult(
            name,
            len(good[name]),
            its_runs[-1].status,
            busy_seconds(good[name][0].compiles) if good[name] else None,
            agreement.worst(k.policies[name].outputs for k in kernels if name in k.policies),
            total_us(kernels, name, reference),
        )
        for name, its_runs in results.runs.items()
        if its_runs
    ]
    every_run = [run for its_runs in results.runs.values() for run in its_runs]
    compiled = (each.name for run in every_run for each in run.compiles if each.name)
    # The program's arguments are left out: they may hold secrets, and the result gets pasted.
    first, *rest = experiment.program.arguments
    return Comparison(
        program=f"-m {rest[0]}" if first == "-m" else Path(first).name,
        machine=_machine(experiment, every_run),
        timed=experiment.timed,
        interrupted=results.interrupted,
        reference=reference,
        policies=policies,
        kernels=kernels,
        notes=notes,
        advice=advise(kernels, policies, reference, compiled),
    )
