"""Collects the kernels that a program asks for on a simulated GPU."""

from __future__ import annotations

import pickle
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from .._compat.prebuild.jobs import PLAN_FILE, HostCode, Job, Plan, Result
from .._core import settings
from .._core.simulation import Simulation
from .._core.tool_variables import CAPTURE_VARIABLE, PREBUILD_VARIABLE
from .._cpu import session
from .._report.collect.program import Program

_POLL_SECONDS = 0.05


def jobs_of_program(
    program: Program,
    gpu: Simulation,
    plan: Plan,
    work: Path,
    variables: Mapping[str, str | None],
    warn: Callable[[str], object],
    on_failure: Callable[[str], object],
) -> Iterator[Job | HostCode | Result]:
    folder = Path(tempfile.mkdtemp(dir=work))
    (folder / PLAN_FILE).write_bytes(pickle.dumps(plan))
    its_variables = {
        **session.plugin_variables(),
        **variables,
        **session.simulation_variables(gpu, warn),
        settings.LOG_VARIABLE: None,
        CAPTURE_VARIABLE: str(folder),
        PREBUILD_VARIABLE: str(folder),
        # A cached graph or autotuning result would hide kernels.
        "TORCHINDUCTOR_CACHE_DIR": str(folder / "inductor"),
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
    }
    with program.running(folder, its_variables) as process:
        status = None
        while status is None:
            status = process.wait(_POLL_SECONDS)
            for path in sorted(folder.glob("*.job")):
                yield pickle.loads(path.read_bytes())
                path.unlink()
    if status:
        hint = "" if gpu.executes else " (under --no-execute its checks of results fail)"
        on_failure(
            f"the program ended with status {status} for {gpu.name}, and may need more "
            f"kernels{hint}:\n{process.last_output()}"
        )
