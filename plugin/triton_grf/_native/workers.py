"""Warm worker processes: Intel's compiler stays loaded, and its crashes stay out of ours."""

from __future__ import annotations

import atexit
import contextlib
import functools
import marshal
import os
import select
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any, NamedTuple

from .._core import signals
from .cores import usable_cores
from .identity import compiler_settings, is_observed
from .level_zero import LOADER
from .ocloc import Ocloc, compile_arguments, probe
from .result import Run, describe_exit, describe_timeout

# Bounds whatever the compiler leaks.
_BUILDS_PER_WORKER = 250
_LOG_TAIL_BYTES = 8192
_SCRIPT = str(Path(__file__).with_name("_worker_main.py"))


class _NotStartedError(Exception):
    """The worker was gone before it took the request, so the request is not to blame."""


class _OverdueError(Exception):
    """Not a `TimeoutError`, which the program's own alarm may raise at any moment."""


class _Compiler(NamedTuple):
    """How to start a worker."""

    # What goes before Python, for libraries that need another C library.
    loader: tuple[str, ...]
    # For the worker's `main`: its kind, and what to open.
    arguments: tuple[str, ...]
    # None for the program's own, where the driver looks for its configuration.
    folder: str | None


def _of_ocloc(ocloc: Ocloc) -> _Compiler | None:
    libraries = probe(ocloc).libraries
    return _Compiler(ocloc.loader, ("ocloc", *libraries), "/") if libraries else None


@functools.cache
def _of_driver(gpu: str) -> _Compiler | None:
    """The driver as this process has loaded it, by the same dynamic linker."""
    with signals.suppress(OSError, StopIteration):
        words = os.fsdecode(Path("/proc/self/cmdline").read_bytes()).split("\0")[:-1]
        is_under_linker = Path("/proc/self/exe").resolve().name.startswith("ld-")
        linker = words[: len(words) - len(sys.orig_argv)] if is_under_linker else []
        mapped = os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines()
        library = next(line[line.index("/") :] for line in mapped if f"/{LOADER}" in line)
        return _Compiler(tuple(linker), ("driver", library, gpu), None)
    return None


def _milliseconds_until(deadline: float) -> float:
    return max(0.0, 1000 * (deadline - time.monotonic()))


class _Worker:
    def __init__(self, compiler: _Compiler) -> None:
        python = [os.path.realpath(sys.executable), "-I", "-S", "-B", _SCRIPT]
        self.builds = 0
        # The compiler reads them once per process.
        self.settings = compiler_settings()
        self._messages = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (lives with the worker)
        # Not a pipe: writing to a dead worker's would kill a program that does not ignore SIGPIPE.
        self._channel, theirs = socket.socketpair()
        with theirs:
            # The program may have given all new sockets a time limit.
            theirs.setblocking(True)
            self._channel.setblocking(False)
            self.process = subprocess.Popen(
                [*compiler.loader, *python, str(os.getpid()), *compiler.arguments],
                cwd=compiler.folder,
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=self._messages,
                # Ctrl-C is for the user's program to handle.
                start_new_session=True,
            )

    def build(self, arguments: object, spirv: bytes, timeout_seconds: float) -> Run:
        deadline = time.monotonic() + timeout_seconds
        started = False
        try:
            self._send((arguments, spirv), deadline)
            started = self._receive(deadline) == "started"
            status, log, binary = self._receive(deadline)
        except _OverdueError:
            return Run("", failure=describe_timeout(timeout_seconds))
        except (EOFError, ConnectionError) as error:
            signals.reraise(error)
            if not started:
                raise _NotStartedError from None
            failure = describe_exit(self.process.wait())
            return Run(self._last_messages(), failure=failure)
        self.builds += 1
        log = log.rstrip(b"\0").decode(errors="replace")
        if status:
            return Run(log + self._last_messages(), failure=f"the compiler reported error {status}")
        return Run(log, binary)

    def _last_messages(self) -> str:
        self._messages.seek(max(0, self._messages.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
        return self._messages.read().decode(errors="replace")

    def _watching(self, event: int) -> select.poll:
        watch = select.poll()
        watch.register(self._channel, event)
        return watch

    def _send(self, message: Any, deadline: float) -> None:
        data = marshal.dumps(message)
        unsent = memoryview(len(data).to_bytes(8, "little") + data)
        while unsent:
            if not self._watching(select.POLLOUT).poll(_milliseconds_until(deadline)):
                raise _OverdueError
            unsent = unsent[self._channel.send(unsent, socket.MSG_NOSIGNAL) :]

    def _read(self, size: int, deadline: float) -> bytes:
        data = bytearray()
        while len(data) < size:
            if not self._watching(select.POLLIN).poll(_milliseconds_until(deadline)):
                raise _OverdueError
            chunk = self._channel.recv(min(size - len(data), 1 << 20))
            if not chunk:
                raise EOFError
            data += chunk
        return bytes(data)

    def _receive(self, deadline: float) -> Any:
        size = int.from_bytes(self._read(8, deadline), "little")
        return marshal.loads(self._read(size, deadline))

    def disown(self) -> None:
        """Close our handles. In a forked child, the process is the parent's to use and to end."""
        for file in (self._channel, self._messages):
            file.close()
        if self.process.returncode is None:
            self.process.returncode = 0

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        self.disown()


class _Pool:
    """Idle workers by compiler. A build that finds none starts one, so callers never queue."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: dict[_Compiler, list[_Worker]] = {}
        self._all: set[_Worker] = set()
        self._unusable: set[_Compiler] = set()

    def _start(self, compiler: _Compiler) -> _Worker | None:
        if compiler in self._unusable:
            return None
        if not sys.executable or getattr(sys, "frozen", False) or is_observed():
            return None
        if not hasattr(socket, "MSG_NOSIGNAL"):
            return None
        try:
            worker = _Worker(compiler)
        except OSError as error:
            signals.reraise(error)
            return None
        self._all.add(worker)
        return worker

    def _take(self, compiler: _Compiler) -> _Worker | None:
        while True:
            with self._lock:
                idle = self._idle.get(compiler)
                worker = idle.pop() if idle else None
            if worker is None or worker.settings == compiler_settings():
                return worker
            self._release(compiler, worker, reusable=False)

    def _release(self, compiler: _Compiler, worker: _Worker, reusable: bool) -> None:
        with self._lock:
            idle = self._idle.setdefault(compiler, [])
            if reusable and len(idle) < max(2, usable_cores()):
                idle.append(worker)
                return
        self._all.discard(worker)
        worker.stop()

    def warm(self, ocloc: Ocloc) -> None:
        """Have a worker load the compiler now, while the caller does something else."""
        if not self._all and (compiler := _of_ocloc(ocloc)) and (worker := self._start(compiler)):
            self._release(compiler, worker, reusable=True)

    def run(
        self, ocloc: Ocloc, spirv: bytes, arch: str, flags: str, timeout_seconds: float
    ) -> Run | None:
        """Build in a worker. None if this ocloc cannot run in one."""
        words = map(os.fsencode, ("ocloc", *compile_arguments("kernel.spv", arch, flags)))
        return self._build(_of_ocloc(ocloc), list(words), spirv, timeout_seconds)

    def run_driver(self, gpu: str, spirv: bytes, flags: str, timeout_seconds: float) -> Run | None:
        """Have the driver build in a worker, for the GPU with that identity. None if it cannot."""
        return self._build(_of_driver(gpu), flags.encode(), spirv, timeout_seconds)

    def _build(
        self, compiler: _Compiler | None, arguments: object, spirv: bytes, timeout_seconds: float
    ) -> Run | None:
        while compiler and (worker := (idle := self._take(compiler)) or self._start(compiler)):
            reusable = False
            try:
                result = worker.build(arguments, spirv, timeout_seconds)
                # A failed build may have left the compiler's state corrupt.
                reusable = result.failure is None and worker.builds < _BUILDS_PER_WORKER
                return result
            except _NotStartedError:
                if idle is None:
                    self._unusable.add(compiler)
            finally:
                self._release(compiler, worker, reusable)
        return None

    def process_ids(self) -> list[int]:
        return [worker.process.pid for worker in list(self._all)]

    def stop(self) -> None:
        with self._lock:
            idle = [worker for workers in self._idle.values() for worker in workers]
            self._idle.clear()
        for worker in idle:
            self._all.discard(worker)
            worker.stop()

    def forget_parents_workers(self) -> None:
        for worker in self._all:
            with contextlib.suppress(OSError):
                worker.disown()
        self._lock, self._idle, self._all = threading.Lock(), {}, set()


POOL = _Pool()
atexit.register(POOL.stop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=POOL.forget_parents_workers)
