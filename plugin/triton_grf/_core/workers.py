"""Child processes that never outlive this one, and calls made in them so that a crash is survived.

A child's standard input is a pipe that only its parent writes to, so the pipe's end is the
parent's end, however that came and on any system.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from typing import IO, Any, TypeVar

from .errors import BuildError, InputError, ToolError

_Result = TypeVar("_Result")
# Not multiprocessing, whose children would run the user's main module again.
_SERVE = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as module; module._serve()"
_MOST_OUTPUT_BYTES = 16 * 1024 * 1024
_replies: IO[bytes] | None = None


class WorkerDiedError(Exception):
    """The process ended during a call. `output` is what it had printed in that call."""

    def __init__(self, status: int, output: str) -> None:
        super().__init__(status, output)
        self.status, self.output = status, output


def _end_tree(leader: int) -> None:
    with contextlib.suppress(OSError):
        if hasattr(os, "killpg") and hasattr(signal, "SIGKILL"):
            os.killpg(leader, signal.SIGKILL)
        else:
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(leader)], capture_output=True)


def start_child(command: list[str], **options: Any) -> subprocess.Popen[bytes]:
    """A process that is to call `watch_parent`. Its own session spares it the terminal's Ctrl-C."""
    return subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True, **options)


def end_child(child: subprocess.Popen[bytes]) -> None:
    """End it, with whatever it has started."""
    _end_tree(child.pid)
    child.kill()
    child.wait()
    with contextlib.suppress(OSError):
        child.stdin.close()  # type: ignore[union-attr]


def watch_parent() -> queue.SimpleQueue[bytes]:
    """In a child: end with the parent. Returns the parent's messages; stdin becomes empty."""
    # Unbuffered, as a buffer's lock would be held by this thread when the interpreter ends.
    lifeline = os.fdopen(os.dup(0), "rb", buffering=0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    messages: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def read(count: int) -> bytes:
        data = bytearray()
        while len(data) < count:
            if not (part := lifeline.read(count - len(data))):
                _end_tree(os.getpid())
                os._exit(1)
            data += part
        return bytes(data)

    def watch() -> None:
        while True:
            messages.put(read(int.from_bytes(read(8), "little")))

    threading.Thread(target=watch, name="triton-grf watchdog", daemon=True).start()
    return messages


def _reply(kind: str, value: object) -> None:
    if _replies is not None:
        sys.stdout.flush()
        pickle.dump((kind, value), _replies)
        _replies.flush()


def tell_caller(value: object) -> None:
    """From a function that a worker is running, to the `on_news` of its call. Else nothing."""
    _reply("news", value)


def _serve() -> None:
    global _replies
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    requests = watch_parent()
    _replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while True:
        function, arguments = pickle.loads(requests.get())
        try:
            _reply("result", function(*arguments))
        except (BuildError, InputError, ToolError) as error:
            _reply("error", error)


class Worker:
    """One process, started by the first call, and again after a crash, a fork or `most_calls`."""

    def __init__(
        self, environment: Mapping[str, str] | None = None, most_calls: int | None = None
    ) -> None:
        self._environment, self._most_calls = environment, most_calls
        # What the last call printed, on either stream.
        self.output = ""
        self._calls = 0
        self._disown()

    def _disown(self) -> None:
        self._owner = os.getpid()
        self._process: subprocess.Popen[bytes] | None = None
        self._busy = threading.Lock()

    def _running(self) -> subprocess.Popen[bytes]:
        process = self._process
        if process is None or process.poll() is not None or self._calls == self._most_calls:
            self.stop()
            self._printed = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            self._calls = 0
            process = self._process = start_child(
                [sys.executable, "-c", _SERVE, *map(str, sys.path)],
                env=self._environment,
                stdout=subprocess.PIPE,
                stderr=self._printed,
            )
        self._calls += 1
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
        on_news: Callable[[Any], object] | None = None,
    ) -> _Result:
        """`function(*arguments)` there. Raises the project's errors, or `WorkerDiedError`."""
        if self._owner != os.getpid():
            self._disown()
        request = pickle.dumps((function, arguments))
        with self._busy:
            process, kind = self._running(), "news"
            assert process.stdin and process.stdout
            try:
                process.stdin.write(len(request).to_bytes(8, "little") + request)
                process.stdin.flush()
                while kind == "news":
                    kind, value = pickle.load(process.stdout)
                    if kind == "news" and on_news is not None:
                        on_news(value)
                self._take_output()
            except (EOFError, OSError, ValueError, pickle.UnpicklingError):
                status = process.wait()
                self._take_output()
                raise WorkerDiedError(status, self.output) from None
            finally:
                # After an interruption, its next reply would be to the wrong request.
                if kind == "news":
                    self.stop()
        if kind == "error":
            raise value
        return value

    def stop(self) -> None:
        """From any thread. A call in progress raises `WorkerDiedError`."""
        process, self._process = self._process, None
        if process is not None and self._owner == os.getpid():
            end_child(process)
