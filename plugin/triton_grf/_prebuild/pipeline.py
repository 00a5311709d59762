"""Runs a prebuild, or a check of a bundle, from the request to a result for each kernel."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .._bundle.store import Bundle
from .._compat.prebuild.building import compiler_for
from .._compat.prebuild.jobs import HostCode, Job, Plan, Result
from .._compat.prebuild.launchers import helpers
from .._core import settings
from .._core.devices import require_device
from .._core.errors import InputError
from .._core.policy import parse_table
from .._core.products import require_product
from .._core.simulation import Simulation
from .._cpu.session import unsimulated
from .._native.cores import usable_cores
from .._report.collect.program import Program
from .._report.ir_files import require_triton
from .from_cache import jobs_of_cache
from .from_program import jobs_of_program
from .pool import Pool

Warn = Callable[[str], object]
# They would describe this machine's GPU, or serve the kernels that are to be built.
_NOT_INHERITED = (
    "TRITON_INTEL_DEVICE_ARCH",
    "TRITON_INTEL_DEVICE_EXTENSIONS",
    settings.PREBUILT_VARIABLE,
    settings.PREBUILT_ONLY_VARIABLE,
)


@dataclass(frozen=True, kw_only=True)
class Request:
    # A Triton cache, or else a program.
    input: Path | Program
    bundle: Path
    devices: Sequence[str]
    only_checks: bool = False
    also_lts: bool = False
    launchers: bool = False
    execute: bool = True
    any_device: bool = False
    policy: str | None = None
    jobs: int | None = None


@dataclass
class Outcome:
    results: list[Result] = field(default_factory=list)
    # A message for each run of the program that failed, and each part of a cache that was skipped.
    failures: list[str] = field(default_factory=list)


def _gpus(devices: Sequence[str]) -> list[str]:
    """The names as the user gave them, one for each product."""
    names = [name.strip() for name in ",".join(devices).split(",") if name.strip()]
    for name in names or [""]:
        require_device(name)
    return list({require_product(name): name for name in names}.values())


def _variables(request: Request) -> dict[str, str | None]:
    """The changes to the environment of the program and the workers. None unsets a variable."""
    variables: dict[str, str | None] = dict.fromkeys(_NOT_INHERITED)
    if request.policy is None:
        settings.validate()
    policies = settings.policy_table() if request.policy is None else parse_table(request.policy)
    if policies.is_stock:
        raise InputError("under the policy 'stock' no bundle is used: give another with --policy")
    return {**variables, settings.POLICY_VARIABLE: str(policies)}


def run(request: Request, warn: Warn, on_result: Callable[[Result], object]) -> Outcome:
    gpus, variables = _gpus(request.devices), _variables(request)
    merged = {**unsimulated(os.environ), **variables}
    environment = {name: value for name, value in merged.items() if value is not None}
    require_triton(gpus)
    compilers = {gpu: None if request.only_checks else compiler_for(gpu) for gpu in gpus}
    folder = request.bundle.absolute()
    bundle = Bundle(folder) if request.only_checks else Bundle.for_writing(folder)
    plans = [
        Plan(bundle.name, gpu, request.also_lts, compilers[gpu], request.launchers) for gpu in gpus
    ]
    outcome, submitted, finished = Outcome(), set[str](), set[str]()

    def collect(work: Path) -> Generator[Job | HostCode | Result]:
        fail = outcome.failures.append
        if request.launchers:
            yield from helpers(also_lts=request.also_lts)
        for plan in plans:
            if isinstance(request.input, Path):
                yield from jobs_of_cache(request.input, plan, environment, fail)
            else:
                gpu = Simulation(plan.gpu, request.execute, request.any_device)
                yield from jobs_of_program(request.input, gpu, plan, work, variables, warn, fail)

    def keep(result: Result) -> None:
        if not result.identity or result.identity not in finished:
            finished.add(result.identity)
            outcome.results.append(result)
            on_result(result)

    with (
        tempfile.TemporaryDirectory(prefix="triton-grf-", ignore_cleanup_errors=True) as work,
        Pool(request.jobs or usable_cores(), environment, Path(work), keep) as pool,
        contextlib.closing(collect(Path(work))) as collected,
    ):
        for each in collected:
            # Two cards with one IP version, or two processes of the program, ask for the same.
            if each.identity and each.identity in submitted:
                continue
            submitted.add(each.identity)
            if isinstance(each, Result):
                keep(each)
            else:
                pool.submit(each)
        pool.finish()
    outcome.failures = list(dict.fromkeys(outcome.failures))
    return outcome
