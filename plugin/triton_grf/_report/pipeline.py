"""Runs a report from end to end: from the request to its rows."""

from __future__ import annotations

import contextlib
import functools
import os
import tempfile
import warnings
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from .._core import settings
from .._core.devices import Device, find_device
from .._core.errors import InputError, ToolError
from .._core.policy import parse_table
from .._core.products import require_product
from .._core.simulation import Simulation
from .._core.vendors import find_other, require_any
from .._native.cores import usable_cores
from .._native.locate import require_ocloc
from . import files, store
from .collect import inputs
from .collect.program import Program
from .collect.program_jobs import jobs_of_program
from .explain.ranks import ranked
from .ir_files import require_triton
from .model.job import DEFAULT_ADVICE_BUILDS, AnalysisOptions, Job
from .model.row import Row, by_kernel
from .pool import evaluate_all
from .store import Warn

DEFAULT_DEVICES = ("bmg", "pvc")
_NO_KERNEL = "the program launched no Triton kernel: does it need arguments, or --any-device?"


class ProgramError(ToolError):
    """The program that was reported on failed. `rows` are its kernels up to that point."""

    def __init__(self, message: str, rows: list[Row] | None = None) -> None:
        super().__init__(message)
        self.rows = rows or []


@dataclass(frozen=True, kw_only=True)
class Request:
    input: Path | None = None
    module: str | None = None
    arguments: Sequence[str] = ()
    execute: bool = True
    any_device: bool = False
    # None means `DEFAULT_DEVICES`, or every device if the input holds stored records.
    devices: Sequence[str] | None = None
    kernels: Sequence[str] = ()
    policy: str | None = None
    num_warps: int | None = None
    jobs: int | None = None
    analysis: AnalysisOptions = field(default_factory=AnalysisOptions)

    @property
    def gpus(self) -> list[str]:
        """The names as the user gave them, one for each product."""
        given = DEFAULT_DEVICES if self.devices is None else self.devices
        names = [name.strip() for name in ",".join(given).split(",") if name.strip()]
        return list({require_product(name): name for name in names or [""]}.values())

    @property
    def device_names(self) -> list[str]:
        return list(dict.fromkeys(require_any(name).name for name in self.gpus))

    def wants(self, name: str) -> bool:
        return not self.kernels or any(fnmatchcase(name, glob) for glob in self.kernels)

    def selects(self, name: str, device: str) -> bool:
        """True if a stored row or a baseline's kernel passes `--kernel` and `--device`."""
        return self.wants(name) and (
            self.devices is None or (find_device(device) or find_other(device)) in self._named
        )

    @functools.cached_property
    def _named(self) -> list[Device]:
        return [require_any(name) for name in self.device_names]

    def check(self) -> None:
        """Raises `InputError` for any fault that can be found before the work starts."""
        if (self.input is None) == (self.module is None):
            raise InputError("give one INPUT or -m MODULE, and then the program's own arguments")
        if self.input is not None and not self.input.exists():
            raise InputError(f"{self.input} does not exist: check the path")
        if self.num_warps is not None:
            if self.input is None or self.input.suffix.lower() != ".ttir":
                raise InputError("--num-warps is for a .ttir file; other inputs name their own")
            if self.num_warps < 1 or self.num_warps.bit_count() != 1:
                raise InputError(f"--num-warps {self.num_warps} is not a power of two")
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"jobs is {self.jobs}: give a whole number above zero")
        if type(budget := self.analysis.advice_builds) is not int or budget < 1:
            raise InputError(f"advice_builds is {budget!r}: give a whole number above zero")
        if self.analysis.explain not in ("none", "spills", "all"):
            raise InputError(f"explain is {self.analysis.explain!r}: use 'spills', 'all' or 'none'")
        _ = self.device_names
        if self.policy is None:
            settings.validate()
        else:
            parse_table(self.policy)
            settings.uses_estimate()
            settings.timeout_seconds()


@dataclass
class Report:
    rows: list[Row]
    # A message for each run of the program that failed.
    failures: list[str] = field(default_factory=list)
    # The signal's exception or the error that ended it early. `rows` are those that were finished.
    ended_by: BaseException | None = None
    # True if its input was an incomplete report or log.
    lacks_records: bool = False

    @property
    def is_complete(self) -> bool:
        return not (self.failures or self.ended_by or self.lacks_records)


def _refuse_program_arguments(request: Request) -> None:
    if request.arguments:
        word = request.arguments[0]
        raise InputError(f"{word} is no option of the report's, and {request.input} is no program")


def _program(request: Request) -> Program | None:
    if request.input is None:
        return Program.of_module(request.module or "", list(request.arguments))
    if request.input.is_dir() or request.input.suffix.lower() in inputs.KERNEL_SUFFIXES:
        _refuse_program_arguments(request)
        return None
    hint = "other inputs end in .ttir, .ttgir, .spv, .json or .jsonl"
    return Program.of_script(request.input, list(request.arguments), hint)


def _variables(request: Request, work: Path, warn: Warn) -> dict[str, str]:
    """The environment variables to set for the program and the workers."""
    variables = {}
    if request.policy is not None:
        variables[settings.POLICY_VARIABLE] = str(parse_table(request.policy))
    # Triton fails every compile whose result it cannot cache.
    home = Path(os.environ.get("TRITON_HOME") or os.path.expanduser("~"))
    cache = Path(settings.text_of("TRITON_CACHE_DIR") or home / ".triton" / "cache")
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=cache, buffering=0) as trial:
            trial.write(b"test")
    except OSError as error:
        warn(f"cannot write to Triton's cache {cache} ({error.strerror}), so nothing is kept there")
        variables["TRITON_CACHE_DIR"] = str(work / "cache")
    return variables


def _jobs(
    request: Request, work: Path, variables: dict[str, str], warn: Warn, on_failure: Warn
) -> Generator[Job]:
    devices, path = request.device_names, request.input or Path()
    if program := _program(request):
        if request.execute and (other := next(filter(find_other, request.gpus), None)):
            raise InputError(
                f"kernels for {other} cannot be executed: add --no-execute, which only compiles "
                "and leaves the program with garbage for results"
            )
        require_triton(devices)
        gpus = [Simulation(name, request.execute, request.any_device) for name in request.gpus]
        advises = request.analysis.explain != "none"
        jobs: Iterable[Job] = jobs_of_program(
            program, gpus, work, variables, warn, on_failure, advises=advises
        )
    elif path.is_dir():
        jobs = inputs.jobs_of_cache(path, devices, warn)
    else:
        jobs = inputs.jobs_of_file(path, devices, request.num_warps, work)
    for device in devices:
        if not find_other(device):
            require_ocloc(device)
    yield from jobs


def _compiled(request: Request, warn: Warn, on_row: Callable[[Row], object]) -> Report:
    analysis, report = request.analysis, Report([])
    if analysis.save_folder is not None:
        files.ensure_folder(analysis.save_folder)
        analysis = replace(analysis, save_folder=analysis.save_folder.resolve())
    finished: dict[int, Row] = {}
    names: set[str] = set()

    def is_wanted(job: Job) -> bool:
        names.add(job.name)
        if not request.wants(job.name):
            job.discard_launch()
        return request.wants(job.name)

    def keep(number: int, row: Row) -> None:
        finished[number] = row
        on_row(row)

    with tempfile.TemporaryDirectory(prefix="triton-grf-", ignore_cleanup_errors=True) as work:
        variables = _variables(request, Path(work), warn)
        jobs = _jobs(request, Path(work), variables, warn, report.failures.append)
        try:
            with contextlib.closing(jobs):
                cores = request.jobs or usable_cores()
                evaluate_all(filter(is_wanted, jobs), analysis, cores, os.environ | variables, keep)
        except (KeyboardInterrupt, SystemExit) as signalled:
            report.ended_by = signalled
        except Exception as error:
            if not finished:
                raise
            report.ended_by = error
    for group in by_kernel(ranked([finished[number] for number in sorted(finished)])):
        report.rows += group
    if not report.rows and report.is_complete:
        warn(_no_match(names) if names else _NO_KERNEL)
    return report


def _no_match(names: set[str]) -> str:
    return f"--kernel matches none of {', '.join(sorted(names)[:20])}"


def _recorded(request: Request, path: Path, warn: Warn) -> Report:
    _refuse_program_arguments(request)
    analysis = request.analysis
    needs = {"policy": request.policy, "save": analysis.save_folder, "sweep": analysis.sweep}
    for name, value in needs.items():
        if value not in (None, False):
            raise InputError(f"--{name} needs kernels to compile, and {path} holds only records")
    rows, is_complete = store.read(path, warn)
    if rows and not any(request.wants(row.name) for row in rows):
        warn(_no_match({row.name for row in rows}))
    selected = [row for row in rows if request.selects(row.name, row.device)]
    return Report(selected, lacks_records=not is_complete)


def run(request: Request, warn: Warn, on_row: Callable[[Row], object]) -> Report:
    """Call `request.check` first. In the result, a kernel's rows for all devices are adjacent."""
    if request.input is not None and inputs.holds_records(request.input):
        return _recorded(request, request.input, warn)
    return _compiled(request, warn, on_row)


def report(
    input: str | os.PathLike[str] | None = None,
    *,
    module: str | None = None,
    arguments: Sequence[str] = (),
    execute: bool = True,
    any_device: bool = False,
    devices: str | Sequence[str] | None = None,
    kernels: str | Sequence[str] = (),
    policy: str | None = None,
    explain: Literal["spills", "all", "none"] = "spills",
    sweep: bool = False,
    advice_builds: int = DEFAULT_ADVICE_BUILDS,
    num_warps: int | None = None,
    jobs: int | None = None,
    on_row: Callable[[Row], object] | None = None,
) -> list[Row]:
    """The rows of `triton-grf report` for these options. A kernel that fails has an `error`.

    With `execute=False` a program's launches do nothing, so its results are garbage.
    `on_row` is called, from another thread, as each row is compiled. Raises `InputError`,
    `ToolError`, and `ProgramError` if the program itself fails.
    """
    request = Request(
        input=None if input is None else Path(input),
        module=module,
        arguments=[str(argument) for argument in arguments],
        execute=execute,
        any_device=any_device,
        devices=[devices] if isinstance(devices, str) else devices,
        kernels=[kernels] if isinstance(kernels, str) else kernels,
        policy=policy,
        num_warps=num_warps,
        jobs=jobs,
        analysis=AnalysisOptions(explain=explain, sweep=sweep, advice_builds=advice_builds),
    )
    request.check()
    result = run(request, warnings.warn, on_row or (lambda row: None))
    if result.ended_by:
        raise result.ended_by
    if result.failures:
        raise ProgramError("\n".join(result.failures), result.rows)
    return result.rows
