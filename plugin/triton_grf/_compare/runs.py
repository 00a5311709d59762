"""Runs the program under each policy, each time in a fresh process."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib import util
from pathlib import Path

from .._compat.probe import records
from .._compat.probe.records import Run, Store
from .._core import settings
from .._core.devices import require_device
from .._core.errors import InputError, PolicyError, ToolError
from .._core.handover import CAPTURE_VARIABLE, COMPARE_VARIABLE, SIMULATION_VARIABLES
from .._core.policy import parse_table
from .._core.simulation import Simulation
from .._cpu import session
from .._report.collect.program import Program, end_program, last_lines
from .._report.words import printable

POLICIES = ("stock", "spill", "fit", "always", "never", "auto")
DEFAULT_RUNS = 3
DEFAULT_DEVICE = "bmg"
_UNWANTED = (CAPTURE_VARIABLE, *SIMULATION_VARIABLES, "TRITON_INTERPRET")
# Triton's, Inductor's and the driver's.
_CACHES = ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "NEO_CACHE_DIR")
_WARNING = re.compile(rb"RuntimeWarning: triton-grf: (.*)")

Say = Callable[[str], object]


@dataclass(frozen=True)
class Plan:
    program: Program
    # The first is the reference.
    policies: list[str]
    runs: int = DEFAULT_RUNS
    timed: bool = True
    # What makes the kernels execute on the CPU device. Empty on a GPU.
    simulation: Mapping[str, str] = field(default_factory=dict)
    # Each policy starts with empty caches, so that its first run gives its compile time.
    cold: bool = True


@dataclass
class Results:
    # The runs that ended, in order. Only a policy's last can have failed.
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


def policies_named(texts: Iterable[str]) -> list[str]:
    """Each once, in its usual spelling."""
    try:
        return list(dict.fromkeys(str(parse_table(text)) for text in texts))
    except PolicyError as error:
        raise PolicyError(f"--policy takes one value, and can be repeated: {error}") from None


def plan_for_this_machine(
    program: Program, policies: list[str], runs: int, device: str | None, say: Say
) -> Plan:
    """Raises now for whatever would fail every run."""
    try:
        require_device(device or DEFAULT_DEVICE)
    except InputError as error:
        raise InputError(f"{error}; a --device for the program goes after --") from None
    settings.validate()
    session.plugin_variables()
    if util.find_spec("numpy") is None:
        raise ToolError("outputs are compared with NumPy, which is missing: pip install numpy")
    if program.any_device or not session.has_xpu():
        gpu = Simulation(device or DEFAULT_DEVICE, executes=True, any_device=program.any_device)
        simulation = session.simulation_variables(gpu, say)
        return Plan(program, policies, runs, timed=False, simulation=simulation)
    if device:
        say("running on this machine's XPU; --device is unused")
    return Plan(program, policies, runs)


def _environment(plan: Plan, policy: str, folder: Path) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if name not in _UNWANTED}
    if parse_table(policy).is_stock:
        environment.pop(settings.AUTOTUNE_VARIABLE, None)
    for variable in _CACHES if plan.cold else ():
        cache = folder.parent / f"{variable.lower()}-{plan.policies.index(policy)}"
        cache.mkdir(exist_ok=True)
        environment[variable] = str(cache)
    return {
        "PYTHONHASHSEED": "0",
        **environment,
        **plan.simulation,
        # A plot window would wait for ever.
        "MPLBACKEND": "agg",
        settings.POLICY_VARIABLE: policy,
        COMPARE_VARIABLE: f"{'timed' if plan.timed else 'untimed'}:{folder}",
    }


def run_once(plan: Plan, policy: str, folder: Path) -> Run:
    folder.mkdir()
    output = folder / "output"
    process = plan.program.start(_environment(plan, policy, folder), output)
    try:
        status = process.wait()
    finally:
        end_program(process)
    run = records.read(folder)
    run.status = status if status >= 0 else 128 - status
    run.output = "\n".join(f"    {printable(line)}" for line in last_lines(output))
    with output.open("rb") as lines:
        found = (match[1] for match in map(_WARNING.search, lines) if match)
        run.warnings = [text.decode(errors="replace").strip() for text in dict.fromkeys(found)]
    return run


def _schedule(plan: Plan) -> list[str]:
    """Rounds in alternating order, so that a GPU that warms up or slows down favours no policy."""
    if not plan.timed:
        # Only the reference is run again, to see what differs from run to run.
        return plan.policies + plan.policies[:1] * (plan.runs > 1)
    orders = (plan.policies[:: -1 if turn % 2 else 1] for turn in range(plan.runs))
    return [policy for order in orders for policy in order]


@contextlib.contextmanager
def conducted(plan: Plan, say: Say) -> Iterator[Results]:
    """The results' store lasts as long as the context."""
    schedule = _schedule(plan)
    with tempfile.TemporaryDirectory(prefix="triton-grf-", ignore_cleanup_errors=True) as work:
        results = Results({policy: [] for policy in plan.policies}, Store(Path(work, "0")))
        try:
            for number, policy in enumerate(schedule):
                if any(run.status for run in results.runs[policy]):
                    continue
                say(f"run {number + 1} of {len(schedule)}: {policy}")
                run = run_once(plan, policy, Path(work, str(number)))
                results.runs[policy].append(run)
                if number == 0 and not (run.compiles or run.cases):
                    # No policy can change a program that compiles nothing.
                    break
        except (KeyboardInterrupt, SystemExit) as signalled:
            results.ended_by = signalled
        yield results
