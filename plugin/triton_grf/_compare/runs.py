"""Runs the program under each policy, each time in a fresh process."""

from __future__ import annotations

import contextlib
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from .._compat.probe import records
from .._compat.probe.records import Run, Store
from .._core import settings
from .._core.policy import parse_table
from .._core.tool_variables import COMPARE_VARIABLE
from .._report.collect.program import Program

POLICIES = ("stock", "spill", "fit", "always", "never", "auto")
DEFAULT_RUNS = 3
# The caches of Triton, Inductor and Intel's driver.
_CACHE_VARIABLES = ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "NEO_CACHE_DIR")
_WARNING = re.compile(rb"RuntimeWarning: triton-grf: (.*)")


@dataclass(frozen=True)
class Experiment:
    """A program, the policies to run it under, and the number of runs under each."""

    program: Program
    # The first is the reference.
    policies: list[str]
    runs: int = DEFAULT_RUNS
    # The variables that make the kernels execute on the CPU device. Empty on a GPU.
    simulation: Mapping[str, str] = field(default_factory=dict)

    @property
    def timed(self) -> bool:
        return not self.simulation


@dataclass
class Results:
    # The runs that ended, in order. Only a policy's last run can have failed.
    runs: dict[str, list[Run]]
    store: Store
    # The exception of a signal that ended the comparison early.
    ended_by: BaseException | None = None

    @property
    def interrupted(self) -> bool:
        return self.ended_by is not None

    @property
    def has_failure(self) -> bool:
        return any(run.status for runs in self.runs.values() for run in runs)


def run_once(experiment: Experiment, policy: str, folder: Path) -> Run:
    folder.mkdir()
    variables: dict[str, str | None] = {**experiment.simulation, settings.POLICY_VARIABLE: policy}
    variables[COMPARE_VARIABLE] = f"{'timed' if experiment.timed else 'untimed'}:{folder}"
    if parse_table(policy).is_stock:
        variables[settings.AUTOTUNE_VARIABLE] = None
    # Each policy has its own caches, so that its first run gives its cold compile time.
    for variable in _CACHE_VARIABLES:
        cache = folder.parent / f"{variable.lower()}-{experiment.policies.index(policy)}"
        cache.mkdir(exist_ok=True)
        variables[variable] = str(cache)
    with experiment.program.running(folder, variables) as process:
        status = process.wait()
    run = records.read(folder)
    run.status, run.output = status or 0, process.last_output()
    with process.output.open("rb") as lines:
        found = (match[1] for match in map(_WARNING.search, lines) if match)
        run.warnings = [text.decode(errors="replace").strip() for text in dict.fromkeys(found)]
    return run


def _schedule(experiment: Experiment) -> list[str]:
    """Rounds in alternating order, so that a GPU that warms up or slows down favours no policy."""
    policies = experiment.policies
    if not experiment.timed:
        # Only the reference is run again, to see which outputs differ from run to run.
        return [*policies, policies[0]]
    return [name for turn in range(experiment.runs) for name in policies[:: -1 if turn % 2 else 1]]


@contextlib.contextmanager
def run_all(experiment: Experiment, say: Callable[[str], object]) -> Iterator[Results]:
    """The arrays in the results' store can be read until the context ends."""
    schedule = _schedule(experiment)
    with tempfile.TemporaryDirectory(prefix="triton-grf-", ignore_cleanup_errors=True) as work:
        results = Results({policy: [] for policy in experiment.policies}, Store(Path(work, "0")))
        try:
            for number, policy in enumerate(schedule):
                if any(run.status for run in results.runs[policy]):
                    continue
                say(f"run {number + 1} of {len(schedule)}: {policy}")
                run = run_once(experiment, policy, Path(work, str(number)))
                results.runs[policy].append(run)
                if number == 0 and not (run.compiles or run.cases):
                    # No policy can change a program that compiles nothing.
                    break
        except (KeyboardInterrupt, SystemExit) as signalled:
            results.ended_by = signalled
        yield results
