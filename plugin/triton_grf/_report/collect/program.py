"""Runs the user's program, and collects the kernels that it asks for."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from importlib import util
from importlib.machinery import PathFinder
from pathlib import Path

from ..._core.errors import InputError, ToolError
from ..._core.handover import CAPTURE_VARIABLE, SIMULATION_VARIABLES
from ..._core.settings import LOG_VARIABLE, POLICY_VARIABLE
from ..._core.simulation import Simulation
from ..._core.workers import end_child, start_child
from ..._cpu import session
from .. import files
from ..model.job import Job

_POLL_SECONDS = 0.02
_CLEAN_UP_SECONDS = 2.0
_OUTPUT_LINES_SHOWN = 12
_OUTPUT_BYTES_READ = 64 * 1024
_MAX_SCRIPT_BYTES = 16 * 1024 * 1024
_OTHER_INPUTS = "other inputs end in .ttir, .ttgir, .spv, .json or .jsonl"
_NOT_EXECUTED = (
    "no kernel is executed, so the program's results are garbage, and so is whatever it saves"
)


def last_lines(output: Path) -> list[str]:
    with output.open("rb") as printed:
        printed.seek(max(0, printed.seek(0, os.SEEK_END) - _OUTPUT_BYTES_READ))
        return printed.read().decode(errors="replace").splitlines()[-_OUTPUT_LINES_SHOWN:]


def end_program(process: subprocess.Popen[bytes]) -> None:
    """One that still runs first gets a moment for its own clean-up, as after Ctrl-C."""
    try:
        if os.name != "nt":
            process.send_signal(signal.SIGINT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_CLEAN_UP_SECONDS)
    finally:
        end_child(process)


@dataclass
class Program:
    """`arguments` are Python's own: a script or `-m MODULE`, and then the program's."""

    arguments: list[str]
    executes: bool = True
    any_device: bool = False
    # For each run that did not end well, the end of its output.
    failures: list[str] = field(default_factory=list)

    @classmethod
    def of_module(cls, name: str, arguments: list[str]) -> Program:
        """Look the module up without importing it or its packages."""
        top, *rest = name.split(".")
        spec = PathFinder.find_spec(top, [os.getcwd()]) if top else None
        if spec is None and top not in ("", "__main__"):
            spec = util.find_spec(top)
        for part in rest:
            folders = list((spec and spec.submodule_search_locations) or [])
            spec = PathFinder.find_spec(part, folders) if part else None
        if spec is None:
            raise InputError(f"no module named {name!r}: check the name and the folder")
        return cls(["-m", name, *arguments])

    @classmethod
    def of_script(cls, path: Path, arguments: list[str], advice: str = _OTHER_INPUTS) -> Program:
        source = files.read(path, _MAX_SCRIPT_BYTES, "a script")
        try:
            compile(source, str(path), "exec", dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise InputError(f"{path} is not a Python script ({error}); {advice}") from None
        return cls([str(path), *arguments])

    def start(self, environment: Mapping[str, str], output: Path) -> subprocess.Popen[bytes]:
        """All that it prints goes to `output`. The caller is to `end_program` it."""
        command = [sys.executable, "-m", f"{__package__}.runner", *self.arguments]
        with output.open("wb") as file:
            return start_child(command, env=environment, stdout=file, stderr=file)

    def jobs(
        self, gpus: list[str], work: Path, given: Mapping[str, str], say: Callable[[str], object]
    ) -> Iterator[Job]:
        """Once for each GPU that was named, as a program may choose its kernels by what it runs on.

        On a real XPU there is only that one to choose by, so one run serves all the devices.
        """
        simulations = [Simulation(name, self.executes, self.any_device) for name in gpus]
        is_real = self.executes and not self.any_device and session.has_xpu()
        if not self.executes:
            say(_NOT_EXECUTED)
        seen: set[str] = set()
        for number, served in enumerate([simulations] if is_real else zip(simulations)):
            folder = work / f"run-{number}"
            folder.mkdir()
            environment = self._environment(folder, given)
            if not is_real:
                environment |= self._simulation_variables(served[0], say)
            earlier = frozenset(seen)
            for job in self._run(served[0].name, folder, environment):
                for device in dict.fromkeys(each.device.name for each in served):
                    # Two cards of one architecture build the same.
                    identity = repr(replace(job, device=device, path=""))
                    seen.add(identity)
                    if identity not in earlier:
                        yield replace(job, device=device)

    def _simulation_variables(
        self, simulation: Simulation, say: Callable[[str], object]
    ) -> dict[str, str]:
        variables = session.simulation_variables(replace(simulation, executes=False), say)
        try:
            return session.simulation_variables(simulation, say) if self.executes else variables
        except ToolError as error:
            raise ToolError(f"{error}; or only compile the kernels, with --no-execute") from None

    def _environment(self, folder: Path, given: Mapping[str, str]) -> dict[str, str]:
        unwanted = (LOG_VARIABLE, *SIMULATION_VARIABLES, "TRITON_INTERPRET")
        environment = {name: value for name, value in given.items() if name not in unwanted}
        environment[POLICY_VARIABLE] = given.get(POLICY_VARIABLE, "").strip() or "spill"
        # A plot window would wait for ever.
        environment["MPLBACKEND"] = "agg"
        environment[CAPTURE_VARIABLE] = str(folder)
        if not self.executes:
            return {**environment, "TRITON_CACHE_DIR": str(folder / "cache")}
        return {
            **environment,
            # A remembered graph or winner would hide kernels, and a worker would not say whose.
            "TORCHINDUCTOR_CACHE_DIR": str(folder / "inductor"),
            "TORCHINDUCTOR_COMPILE_THREADS": "1",
        }

    def _run(self, device: str, folder: Path, environment: Mapping[str, str]) -> Iterator[Job]:
        process = self.start(environment, folder / "output")
        try:
            while True:
                ended = process.poll() is not None
                for path in sorted(folder.glob("*.job")):
                    job = Job.from_bytes(path.read_bytes())
                    path.unlink()
                    yield job
                if ended:
                    break
                time.sleep(_POLL_SECONDS)
        finally:
            end_program(process)
        if process.returncode:
            tail = "".join(f"\n    {line}" for line in last_lines(folder / "output"))
            hint = "" if self.executes else " (under --no-execute its checks of results fail)"
            self.failures.append(
                f"the program ended with status {process.returncode} for {device}, so kernels "
                f"after that point are missing{hint}:{tail}"
            )
