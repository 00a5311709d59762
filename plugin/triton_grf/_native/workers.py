"""Warm worker processes: Intel's compiler stays loaded, and its crashes stay out of ours."""

from __future__ import annotations

import atexit
import contextlib
import marshal
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

from .cores import usable_cores
from .identity import compiler_settings, is_observed
from .ocloc import Ocloc, compile_arguments, probe
from .result import Run, describe_exit, describe_timeout

# Bounds whatever the compiler leaks.
_BUILDS_PER_WORKER = 250
_LOG_TAIL_BYTES = 8192
_SCRIPT = str(Path(__file__).with_name("_worker_main.py"))


class _NotStartedError(Exception):
    """The worker was gone before it took the request, so the request is not to blame."""


class _Worker:
    def __init__(self, ocloc: Ocloc, libraries: tuple[str, str]) -> None:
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
            self.process = subprocess.Popen(
                [*ocloc.loader, *python, str(os.getpid()), *libraries],
                cwd="/",
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=self._messages,
                # Ctrl-C is for the user's program to handle.
                start_new_session=True,
            )

    def build(self, arguments: list[str], spirv: bytes, timeout_seconds: float) -> Run:
        deadline = time.monotonic() + timeout_seconds
        started = False
        try:
            self._send(([os.fsencode(word) for word in ("ocloc", *arguments)], spirv), deadline)
            started = self._receive(deadline) == "started"
            status, log, binary = self._receive(deadline)
        except TimeoutError:
            return Run("", failure=describe_timeout(timeout_seconds), interrupted=True)
        except (EOFError, ConnectionError):
            if not started:
                raise _NotStartedError from None
            failure = describe_exit(self.process.wait())
            return Run(self._last_messages(), failure=failure, interrupted=True)
        self.builds += 1
        log = log.rstrip(b"\0").decode(errors="replace")
        if status:
            return Run(log + self._last_messages(), failure=f"the compiler reported error {status}")
        return Run(log, binary)

    def _last_messages(self) -> str:
        self._messages.seek(max(0, self._messages.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
        return self._messages.read().decode(errors="replace")

    def _until(self, deadline: float) -> socket.socket:
        self._channel.settimeout(max(1e-6, deadline - time.monotonic()))
        return self._channel

    def _send(self, message: Any, deadline: float) -> None:
        data = marshal.dumps(message)
        self._until(deadline).sendall(len(data).to_bytes(8, "little") + data, socket.MSG_NOSIGNAL)

    def _read(self, size: int, deadline: float) -> bytes:
        data = bytearray()
        while len(data) < size:
            chunk = self._until(deadline).recv(min(size - len(data), 1 << 20))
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
        self._idle: dict[Ocloc, list[_Worker]] = {}
        self._all: set[_Worker] = set()
        self._unusable: set[Ocloc] = set()

    def _start(self, ocloc: Ocloc) -> _Worker | None:
        libraries = probe(ocloc).libraries
        if libraries is None or ocloc in self._unusable:
            return None
        if not sys.executable or getattr(sys, "frozen", False) or is_observed():
            return None
        if not hasattr(socket, "MSG_NOSIGNAL"):
            return None
        try:
            worker = _Worker(ocloc, libraries)
        except OSError:
            return None
        self._all.add(worker)
        return worker

    def _take(self, ocloc: Ocloc) -> _Worker | None:
        while True:
            with self._lock:
                idle = self._idle.get(ocloc)
                worker = idle.pop() if idle else None
            if worker is None or worker.settings == compiler_settings():
                return worker
            self._release(ocloc, worker, reusable=False)

    def _release(self, ocloc: Ocloc, worker: _Worker, reusable: bool) -> None:
        with self._lock:
            idle = self._idle.setdefault(ocloc, [])
            if reusable and len(idle) < max(2, usable_cores()):
                idle.append(worker)
                return
        self._all.discard(worker)
        worker.stop()

    def warm(self, ocloc: Ocloc) -> None:
        """Have a worker load the compiler now, while the caller does something else."""
        if not self._all and (worker := self._start(ocloc)):
            self._release(ocloc, worker, reusable=True)

    def run(
        self, ocloc: Ocloc, spirv: bytes, arch: str, flags: str, timeout_seconds: float
    ) -> Run | None:
        """Build in a worker. None if this ocloc cannot run in one."""
        arguments = compile_arguments("kernel.spv", arch, flags)
        while worker := (idle := self._take(ocloc)) or self._start(ocloc):
            reusable = False
            try:
                result = worker.build(arguments, spirv, timeout_seconds)
                # A failed build may have left the compiler's state corrupt.
                reusable = result.failure is None and worker.builds < _BUILDS_PER_WORKER
                return result
            except _NotStartedError:
                if idle is None:
                    self._unusable.add(ocloc)
            finally:
                self._release(ocloc, worker, reusable)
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
