"""Runs the user's program, and collects the kernels that it asks for."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from importlib import util
from importlib.machinery import PathFinder
from pathlib import Path

from ..._core.errors import InputError
from ..._core.handover import CAPTURE_VARIABLE, EXECUTE_VARIABLE, MISSED_BRANCHES_FILE
from ..._core.settings import LOG_VARIABLE, POLICY_VARIABLE
from ..._core.vendors import find_other
from ..._core.workers import end_child, start_child
from ..._cpu import session
from .. import files
from ..model.job import Job

_POLL_SECONDS = 0.02
_OUTPUT_LINES_SHOWN = 12
_OUTPUT_BYTES_READ = 64 * 1024
_MAX_SCRIPT_BYTES = 16 * 1024 * 1024
_OTHER_INPUTS = "other inputs end in .ttir, .ttgir, .spv, .json or .jsonl"


def last_lines(output: Path) -> list[str]:
    with output.open("rb") as printed:
        printed.seek(max(0, printed.seek(0, os.SEEK_END) - _OUTPUT_BYTES_READ))
        return printed.read().decode(errors="replace").splitlines()[-_OUTPUT_LINES_SHOWN:]


@dataclass
class Program:
    """`arguments` are Python's own: a script or `-m MODULE`, and then the program's."""

    arguments: list[str]
    executes: bool = False
    missed_branches: dict[str, None] = field(default_factory=dict)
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
        """All that it prints goes to `output`. The caller is to `end_child` it."""
        command = [sys.executable, "-m", f"{__package__}.runner", *self.arguments]
        with output.open("wb") as file:
            return start_child(command, env=environment, stdout=file, stderr=file)

    def jobs(self, devices: list[str], work: Path, given: Mapping[str, str]) -> Iterator[Job]:
        """Once for each device, as a program may choose its kernels by what it runs on.

        On a real XPU there is only that one to choose by, so one run serves all the devices.
        """
        is_real = self.executes and session.has_xpu()
        if self.executes and not is_real and (other := next(filter(find_other, devices), None)):
            raise InputError(f"--execute cannot run kernels for {other}: leave one of the two out")
        for served in [devices] if is_real else [[device] for device in devices]:
            device, folder = served[0], work / served[0]
            folder.mkdir()
            environment = self._environment(device, folder, given)
            if self.executes and not is_real:
                environment |= session.execution_variables(device)
            for job in self._run(device, folder, environment):
                yield from (replace(job, device=name) for name in served)

    def _environment(self, device: str, folder: Path, given: Mapping[str, str]) -> dict[str, str]:
        unwanted = (LOG_VARIABLE, EXECUTE_VARIABLE, "TRITON_INTERPRET")
        environment = {name: value for name, value in given.items() if name not in unwanted}
        environment[POLICY_VARIABLE] = given.get(POLICY_VARIABLE, "").strip() or "spill"
        # A plot window would wait for ever.
        environment["MPLBACKEND"] = "agg"
        if not self.executes:
            cache = str(folder / "cache")
            return {
                **environment,
                CAPTURE_VARIABLE: f"{device}:{folder}",
                "TRITON_CACHE_DIR": cache,
            }
        return {
            **environment,
            CAPTURE_VARIABLE: f":{folder}",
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
            end_child(process)
        if (missed := folder / MISSED_BRANCHES_FILE).is_file():
            self.missed_branches |= dict.fromkeys(missed.read_text("utf-8").splitlines())
        if process.returncode:
            tail = "".join(f"\n    {line}" for line in last_lines(folder / "output"))
            hint = "" if self.executes else " (no kernel runs, so outputs are unset; see --execute)"
            self.failures.append(
                f"the program ended with status {process.returncode} for {device}, so kernels "
                f"after that point are missing{hint}:{tail}"
            )
