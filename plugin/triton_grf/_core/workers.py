"""Worker processes: calls made in a child, so that a crash or a hang costs only that call.

A request is a pickled function and its arguments. The child's standard input is a pipe that only
its parent writes to, so the child sees the end of the pipe however the parent ends, and exits.
Compiler workers import this module with nothing but the standard library at hand.
"""

from __future__ import annotations

import contextlib
import math
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO, Any, TypeVar, cast

from . import signals
from .errors import BuildError, InputError, ToolError

_Result = TypeVar("_Result")
# Not multiprocessing, whose children would run the user's main module again. A Python started
# with `-I` keeps its standard library ahead of the parent's search path.
_SERVE = (
    "import sys; sys.path[:] = sys.path * sys.flags.isolated + sys.argv[2:]; "
    f"import {__name__} as module; module._serve(float(sys.argv[1]))"
)
_MOST_OUTPUT_BYTES = 16 * 1024 * 1024
_LENGTH_BYTES = 8
# In a worker, the pipe to its parent.
_replies: IO[bytes] | None = None


class WorkerDiedError(Exception):
    """The process ended during a call. `output` is what it had printed in that call."""

    def __init__(self, status: int, output: str, *, timed_out: bool = False) -> None:
        super().__init__(status, output)
        self.status, self.output, self.timed_out = status, output, timed_out


def _send(pipe: IO[bytes], message: object) -> None:
    data = pickle.dumps(message)
    unsent = memoryview(len(data).to_bytes(_LENGTH_BYTES, "little") + data)
    while unsent:
        unsent = unsent[pipe.write(unsent) :]


def _receive(pipe: IO[bytes]) -> bytes:
    """One message, still pickled. Raises `EOFError` if the other process has ended."""

    def read(count: int) -> bytes:
        data = bytearray()
        while len(data) < count:
            if not (part := pipe.read(count - len(data))):
                raise EOFError
            data += part
        return bytes(data)

    return read(int.from_bytes(read(_LENGTH_BYTES), "little"))


@contextlib.contextmanager
def _without_sigpipe() -> Iterator[None]:
    """Writing to a dead worker would kill a program that has restored SIGPIPE's default action."""
    if sys.platform != "linux":
        yield
        return
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPIPE])
    try:
        yield
    finally:
        signal.sigtimedwait([signal.SIGPIPE], 0)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _kill_process_group(leader: int) -> None:
    with signals.suppress(OSError):
        if hasattr(os, "killpg") and hasattr(signal, "SIGKILL"):
            os.killpg(leader, signal.SIGKILL)
        else:
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(leader)], capture_output=True)


def start_child(command: list[str], **options: Any) -> subprocess.Popen[bytes]:
    """Start a process that will call `watch_parent`. The terminal's Ctrl-C does not reach it."""
    return subprocess.Popen(
        command, bufsize=0, stdin=subprocess.PIPE, start_new_session=True, **options
    )


def end_child(child: subprocess.Popen[bytes]) -> None:
    """Kill a process from `start_child`, and all that it has started."""
    _kill_process_group(child.pid)
    child.kill()
    child.wait()
    cast("IO[bytes]", child.stdin).close()


def watch_parent() -> queue.SimpleQueue[bytes]:
    """In a child: exit when the parent does. Returns its messages, and leaves stdin empty."""
    # Unbuffered, as a buffer's lock would be held by this thread when the interpreter ends.
    requests = os.fdopen(os.dup(0), "rb", buffering=0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    messages: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def watch() -> None:
        if sys.platform == "linux":
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        with contextlib.suppress(EOFError):
            while True:
                messages.put(_receive(requests))
        _kill_process_group(os.getpid())
        os._exit(1)

    threading.Thread(target=watch, name="triton-grf watchdog", daemon=True).start()
    return messages


def _reply(kind: str, value: object) -> None:
    if _replies is not None:
        sys.stdout.flush()
        _send(_replies, (kind, value))


def send_progress(value: object) -> None:
    """In a worker, send a value to the `on_progress` of the current call. Elsewhere, do nothing."""
    _reply("progress", value)


def _serve(idle_seconds: float) -> None:
    global _replies
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    requests = watch_parent()
    # What the call prints must not reach the replies.
    _replies = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    while True:
        try:
            function, arguments = pickle.loads(requests.get(timeout=idle_seconds or None))
        except queue.Empty:
            os._exit(0)
        try:
            _reply("result", function(*arguments))
        except (BuildError, InputError, ToolError) as error:
            _reply("error", error)


class Worker:
    """One process, started by the first call, and again after a crash, a fork or `most_calls`.

    `python` is the command that starts it, and `folder` its working directory. It exits by itself
    after `idle_seconds` without a call, unless that is 0.
    """

    def __init__(
        self,
        environment: Mapping[str, str] | None = None,
        most_calls: int | None = None,
        *,
        python: Sequence[str] = (),
        folder: str | None = None,
        idle_seconds: float = 0,
    ) -> None:
        self._python, self._idle_seconds = python or [sys.executable], idle_seconds
        self._environment, self._most_calls, self._folder = environment, most_calls, folder
        self.process: subprocess.Popen[bytes] | None = None
        # What the last call printed, on either stream.
        self.output = ""
        self._calls, self._busy = 0, threading.Lock()
        _workers.add(self)

    def start(self) -> subprocess.Popen[bytes]:
        """The running process. A caller may start it early, to load while other work goes on."""
        process = self.process
        if process is None or process.poll() is not None or self._calls == self._most_calls:
            self.stop()
            self._calls = 0
            self._printed = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            arguments = str(self._idle_seconds), *map(os.path.abspath, sys.path)
            process = self.process = start_child(
                [*self._python, "-c", _SERVE, *arguments],
                env=self._environment,
                cwd=self._folder,
                stdout=subprocess.PIPE,
                stderr=self._printed,
            )
            # Not closed by `stop`, as a call on another thread may still be reading them.
            for file in (cast("IO[bytes]", process.stdout), self._printed):
                weakref.finalize(process, file.close)
        return process

    def _take_output(self) -> None:
        self._printed.seek(0)
        self.output = self._printed.read(_MOST_OUTPUT_BYTES).decode(errors="replace")
        self._printed.seek(0)
        self._printed.truncate()

    def call(
        self,
        function: Callable[..., _Result],
        *arguments: Any,
        on_progress: Callable[[Any], object] | None = None,
        timeout_seconds: float = math.inf,
    ) -> _Result:
        """Call `function(*arguments)` there. Raises the project's errors, or `WorkerDiedError`."""
        with self._busy:
            process, kind = self.start(), "progress"
            assert process.stdin and process.stdout
            self._calls += 1
            deadline = time.monotonic() + timeout_seconds
            timer = threading.Timer(timeout_seconds, process.kill)
            timer.daemon = True
            try:
                if math.isfinite(timeout_seconds):
                    # A process that can start no thread goes without the limit.
                    with signals.suppress(RuntimeError):
                        timer.start()
                with _without_sigpipe():
                    _send(process.stdin, (function, arguments))
                while kind == "progress":
                    kind, value = pickle.loads(_receive(process.stdout))
                    if kind == "progress" and on_progress is not None:
                        on_progress(value)
                self._take_output()
            except (EOFError, OSError, ValueError) as error:
                signals.reraise(error)
                status = process.wait()
                self._take_output()
                timed_out = time.monotonic() >= deadline
                raise WorkerDiedError(status, self.output, timed_out=timed_out) from None
            finally:
                timer.cancel()
                # After an interruption, its next reply would be to the wrong request.
                if kind == "progress":
                    self.stop()
        if kind == "error":
            raise value
        return cast(_Result, value)

    def stop(self) -> None:
        """May be called from any thread. A call in progress raises `WorkerDiedError`."""
        process, self.process = self.process, None
        if process is not None and process.poll() is None:
            end_child(process)
        elif process is not None and process.stdin:
            process.stdin.close()

    def _leave_to_parent(self) -> None:
        """In a forked child: close our copies of the pipes, which would keep the worker alive."""
        if self.process is not None:
            # With a status, `Popen` neither signals the process nor waits for it.
            self.process.returncode = 0
        self.stop()
        self._busy = threading.Lock()


def _after_fork() -> None:
    for worker in list(_workers):
        worker._leave_to_parent()


_workers: weakref.WeakSet[Worker] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
