"""A pool of workers that keep Intel's compiler loaded, and keep its crashes from the user."""

from __future__ import annotations

import atexit
import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from .._core import signals
from .._core.workers import Worker, WorkerDiedError
from . import in_worker
from .identity import compiler_settings, is_observed
from .level_zero import LOADER
from .ocloc import Ocloc, compile_arguments, probe
from .result import Run, describe_exit, describe_timeout

# Bounds whatever the compiler leaks.
_BUILDS_PER_WORKER = 250
_LOG_TAIL_CHARACTERS = 8192
# A driver's worker holds a context on the GPU, so it exits sooner.
_OCLOC_IDLE_SECONDS, _DRIVER_IDLE_SECONDS = 120, 5


class _Compiler(NamedTuple):
    """How to start a worker, and what to call in it."""

    # The command that goes before Python, for libraries that need another C library.
    loader: tuple[str, ...]
    build: Callable[..., in_worker.Result]
    # The first arguments of `build`, which name the libraries and the GPU.
    arguments: tuple[str, ...]
    # None for the program's own, where the driver looks for its configuration.
    folder: str | None
    idle_seconds: int

    def new_worker(self) -> Worker:
        # The tools' variables would make the worker a simulated GPU's program.
        environment = {k: v for k, v in os.environ.items() if not k.startswith("_TRITON_GRF_")}
        python = [*self.loader, os.path.realpath(sys.executable), "-I", "-S", "-B"]
        return Worker(
            environment,
            _BUILDS_PER_WORKER,
            python=python,
            folder=self.folder,
            idle_seconds=self.idle_seconds,
        )


def _of_ocloc(ocloc: Ocloc) -> _Compiler | None:
    if libraries := probe(ocloc).libraries:
        return _Compiler(ocloc.loader, in_worker.run_ocloc, libraries, "/", _OCLOC_IDLE_SECONDS)
    return None


@functools.cache
def _of_driver(gpu: str) -> _Compiler | None:
    """The driver as this process has loaded it, by the same dynamic linker."""
    with signals.suppress(OSError, StopIteration):
        words = os.fsdecode(Path("/proc/self/cmdline").read_bytes()).split("\0")[:-1]
        is_under_linker = Path("/proc/self/exe").resolve().name.startswith("ld-")
        linker = tuple(words[: len(words) - len(sys.orig_argv)]) if is_under_linker else ()
        mapped = os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines()
        library = next(line[line.index("/") :] for line in mapped if f"/{LOADER}" in line)
        return _Compiler(linker, in_worker.run_driver, (library, gpu), None, _DRIVER_IDLE_SECONDS)
    return None


def _build_in(worker: Worker, compiler: _Compiler, job: Any, timeout_seconds: float) -> Run | None:
    """None if the worker ended before it began the build, which is then not to blame."""
    began: list[object] = []
    try:
        status, log_bytes, binary = worker.call(
            compiler.build,
            *compiler.arguments,
            *job,
            on_progress=began.append,
            timeout_seconds=timeout_seconds,
        )
    except WorkerDiedError as death:
        if death.timed_out:
            return Run("", failure=describe_timeout(timeout_seconds))
        tail = death.output[-_LOG_TAIL_CHARACTERS:]
        return Run(tail, failure=describe_exit(death.status)) if began else None
    except OSError as error:
        signals.reraise(error)
        return None
    log = log_bytes.rstrip(b"\0").decode(errors="replace")
    if not status:
        return Run(log, binary)
    # A failed build may have left the compiler's state corrupt.
    worker.stop()
    log += worker.output[-_LOG_TAIL_CHARACTERS:]
    return Run(log, failure=f"the compiler reported error {status}")


class _Pool:
    """Idle workers by compiler. A build that finds none starts one, so callers never queue."""

    def __init__(self) -> None:
        # The key has the compiler's settings too, as it reads them once per process.
        self._idle: dict[tuple[_Compiler, str], list[Worker]] = {}
        self._unusable: set[_Compiler] = set()

    def _idle_workers(self, compiler: _Compiler) -> list[Worker] | None:
        """None if that compiler cannot run in a worker."""
        has_python = bool(sys.executable) and not getattr(sys, "frozen", False)
        if not has_python or sys.platform != "linux" or compiler in self._unusable or is_observed():
            return None
        return self._idle.setdefault((compiler, compiler_settings()), [])

    def warm(self, ocloc: Ocloc) -> None:
        """Start the first worker now, while the caller does something else."""
        compiler = None if self._idle else _of_ocloc(ocloc)
        if compiler and (idle := self._idle_workers(compiler)) is not None:
            with signals.suppress(OSError):
                (worker := compiler.new_worker()).start()
                idle.append(worker)

    def run(
        self, ocloc: Ocloc, spirv: bytes, arch: str, flags: str, timeout_seconds: float
    ) -> Run | None:
        """Have ocloc build in a worker. None if it cannot run in one."""
        words = map(os.fsencode, ("ocloc", *compile_arguments("kernel.spv", arch, flags)))
        return self._build(_of_ocloc(ocloc), (list(words), spirv), timeout_seconds)

    def run_driver(self, gpu: str, spirv: bytes, flags: str, timeout_seconds: float) -> Run | None:
        """Have the driver build in a worker, for the GPU with that identity. None if it cannot."""
        return self._build(_of_driver(gpu), (flags.encode(), spirv), timeout_seconds)

    def _build(self, compiler: _Compiler | None, job: Any, timeout_seconds: float) -> Run | None:
        if compiler is None or (idle := self._idle_workers(compiler)) is None:
            return None
        try:
            worker = idle.pop()
        except IndexError:
            worker = compiler.new_worker()
        try:
            # An idle worker may exit just as it is called, so a new process gets a second try.
            for _ in range(2):
                if run := _build_in(worker, compiler, job, timeout_seconds):
                    return run
        finally:
            idle.append(worker)
        self._unusable.add(compiler)
        return None

    def process_ids(self) -> list[int]:
        return [w.process.pid for idle in self._idle.values() for w in idle if w.process]

    def stop(self) -> None:
        while self._idle:
            for worker in self._idle.popitem()[1]:
                worker.stop()


POOL = _Pool()
atexit.register(POOL.stop)
