"""Collects a job for each kernel that the user's program compiles."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from ..._core import settings
from ..._core.errors import ToolError
from ..._core.simulation import Simulation
from ..._core.tool_variables import CAPTURE_VARIABLE
from ..._cpu import session
from ..model.job import Job
from .capture import ADVICE_MARK
from .program import Program, ProgramProcess

_POLL_SECONDS = 0.02
_NOT_EXECUTED = (
    "no kernel is executed, so the program's results are garbage, and so is whatever it saves"
)


def _simulation_variables(gpu: Simulation, warn: Callable[[str], object]) -> dict[str, str]:
    """Suggests `--no-execute` only if what is missing is needed for executing alone."""
    variables = session.simulation_variables(replace(gpu, executes=False), warn)
    try:
        return session.simulation_variables(gpu, warn) if gpu.executes else variables
    except ToolError as error:
        raise ToolError(f"{error}; or only compile the kernels, with --no-execute") from None


def _capture_variables(folder: Path, executes: bool) -> dict[str, str | None]:
    variables = {
        settings.POLICY_VARIABLE: settings.text_of(settings.POLICY_VARIABLE) or "spill",
        settings.LOG_VARIABLE: None,
        CAPTURE_VARIABLE: str(folder),
    }
    if not executes:
        return {**variables, "TRITON_CACHE_DIR": str(folder / "cache")}
    # A cached graph or autotuning result would hide kernels, and Inductor's compile workers would
    # not say which config a kernel belongs to.
    cache = str(folder / "inductor")
    return {**variables, "TORCHINDUCTOR_CACHE_DIR": cache, "TORCHINDUCTOR_COMPILE_THREADS": "1"}


def _written_jobs(process: ProgramProcess, folder: Path) -> Iterator[Job]:
    has_ended = False
    while not has_ended:
        has_ended = process.wait(_POLL_SECONDS) is not None
        for path in sorted(folder.glob("*.job")):
            job = pickle.loads(path.read_bytes())
            path.unlink()
            yield job


def jobs_of_program(
    program: Program,
    gpus: list[Simulation],
    work: Path,
    variables: Mapping[str, str],
    warn: Callable[[str], object],
    on_failure: Callable[[str], object],
    *,
    advises: bool = False,
) -> Iterator[Job]:
    """Runs the program once on each simulated GPU, as it may choose its kernels by the GPU.

    On a real XPU it runs once, and the kernels of that run are compiled for all of `gpus`.
    """
    executes = gpus[0].executes
    uses_xpu = executes and not gpus[0].any_device and session.has_xpu()
    if not executes:
        warn(_NOT_EXECUTED)
    seen: set[str] = set()
    for number, served in enumerate([gpus] if uses_xpu else zip(gpus)):
        (folder := work / f"run-{number}").mkdir()
        if advises:
            (folder / ADVICE_MARK).touch()
        simulation = {} if uses_xpu else _simulation_variables(served[0], warn)
        its_variables = {**_capture_variables(folder, executes), **variables, **simulation}
        earlier = frozenset(seen)
        with program.running(folder, its_variables) as process:
            for job in _written_jobs(process, folder):
                for device in dict.fromkeys(gpu.device.name for gpu in served):
                    # Two products of one architecture give the same builds.
                    seen.add(identity := repr(replace(job, device=device, path="")))
                    if identity not in earlier:
                        yield replace(job, device=device)
                    else:
                        job.discard_launch()
        if status := process.wait():
            hint = "" if executes else " (under --no-execute its checks of results fail)"
            on_failure(
                f"the program ended with status {status} for {served[0].name}, so kernels after "
                f"that point are missing{hint}:\n{process.last_output()}"
            )
