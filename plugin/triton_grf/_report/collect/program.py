"""Runs the user's program in a child process, for `report` and for `compare`."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib import util
from importlib.machinery import PathFinder
from pathlib import Path

from ..._core.errors import InputError
from ..._core.tool_variables import CAPTURE_VARIABLE, COMPARE_VARIABLE, SIMULATION_VARIABLES
from ..._core.workers import end_child, start_child
from .. import files
from ..formatting import printable

_CLEAN_UP_SECONDS = 2.0
_OUTPUT_LINES_SHOWN = 12
_OUTPUT_BYTES_READ = 64 * 1024
_MAX_SCRIPT_BYTES = 16 * 1024 * 1024
# An enclosing command may have set these, and Triton's interpreter would compile nothing.
_NOT_INHERITED = (CAPTURE_VARIABLE, COMPARE_VARIABLE, *SIMULATION_VARIABLES, "TRITON_INTERPRET")


@dataclass(frozen=True)
class ProgramProcess:
    process: subprocess.Popen[bytes]
    # The file that receives its standard output and standard error.
    output: Path

    def wait(self, timeout_seconds: float | None = None) -> int | None:
        """The exit status as a shell gives it, or None if the program is still running."""
        try:
            status = self.process.wait(timeout_seconds)
        except subprocess.TimeoutExpired:
            return None
        return status if status >= 0 else 128 - status

    def last_output(self) -> str:
        """The last lines that the program printed, indented for an error message."""
        with self.output.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _OUTPUT_BYTES_READ))
            lines = file.read().decode(errors="replace").splitlines()[-_OUTPUT_LINES_SHOWN:]
        return "\n".join(f"    {printable(line)}" for line in lines)

    def close(self) -> None:
        """Send Ctrl-C, allow a moment for clean-up, and kill the program with its children."""
        try:
            if os.name != "nt":
                self.process.send_signal(signal.SIGINT)
                self.wait(_CLEAN_UP_SECONDS)
        finally:
            end_child(self.process)


@dataclass(frozen=True)
class Program:
    # As given to Python: a script or `-m MODULE`, followed by the program's own arguments.
    arguments: list[str]

    @classmethod
    def of_module(cls, name: str, arguments: list[str]) -> Program:
        """Checks that the module exists, without importing it or its packages."""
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
    def of_script(cls, path: Path, arguments: list[str], hint: str) -> Program:
        """`hint` ends the error message if the file is not Python source."""
        source = files.read(path, _MAX_SCRIPT_BYTES, "a script")
        try:
            compile(source, str(path), "exec", dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise InputError(f"{path} is not a Python script ({error}); {hint}") from None
        return cls([str(path), *arguments])

    @contextlib.contextmanager
    def running(
        self, folder: Path, variables: Mapping[str, str | None]
    ) -> Iterator[ProgramProcess]:
        """Runs it until the context ends, with its output in `folder`. None unsets a variable."""
        environment = {
            # Sets iterate in the same order in every run.
            "PYTHONHASHSEED": "0",
            **os.environ,
            **dict.fromkeys(_NOT_INHERITED),
            # A plot window would wait for ever.
            "MPLBACKEND": "agg",
            **variables,
        }
        defined = {name: value for name, value in environment.items() if value is not None}
        command = [sys.executable, "-m", f"{__package__}.runner", *self.arguments]
        with (output := folder / "output").open("wb") as file:
            child = start_child(command, env=defined, stdout=file, stderr=file)
        with contextlib.closing(ProgramProcess(child, output)) as process:
            yield process
