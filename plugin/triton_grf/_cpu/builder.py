"""Runs the CPU compiler in a process of its own, because it aborts on code it cannot handle."""

from __future__ import annotations

import atexit
import os
import pickle
import subprocess
import sys
import tempfile
import threading

from .._core.errors import BuildError, ToolError
from . import runtime

_SERVE = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as module; module.serve()"


def serve() -> None:
    """Answer each pickled (SPIR-V, flags) on stdin with a binary or an exception on stdout."""
    with os.fdopen(os.dup(1), "wb") as replies:
        os.dup2(2, 1)
        while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
            request = pickle.load(sys.stdin.buffer)
            reply: bytes | Exception
            try:
                reply = runtime.get().build(*request)
            except (BuildError, ToolError) as error:
                reply = error
            pickle.dump(reply, replies)
            replies.flush()


class _Worker:
    """Started by the first build, and kept: loading the compiler costs more than most builds."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """Start afresh. A forked child must not share its parent's pipes."""
        self._process: subprocess.Popen[bytes] | None = None
        self._busy = threading.Lock()

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            process.communicate()
            self._messages.close()

    def _start(self) -> subprocess.Popen[bytes]:
        self._messages = tempfile.TemporaryFile()  # noqa: SIM115
        # In a session of its own it is spared the terminal's Ctrl-C; it ends with its stdin.
        return subprocess.Popen(
            [sys.executable, "-S", "-c", _SERVE, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._messages,
            start_new_session=True,
        )

    def _last_words(self, process: subprocess.Popen[bytes]) -> str:
        status = process.wait()
        self._messages.seek(0)
        said = self._messages.read().decode(errors="replace").strip()
        return f"Intel's CPU compiler ended with status {status}\n{said[:2000]}".strip()

    def build(self, spirv: bytes, flags: str) -> bytes:
        with self._busy:
            if self._process is None or self._process.poll() is not None:
                self.stop()
                self._process = self._start()
            process = self._process
            assert process.stdin and process.stdout
            reply = None
            try:
                pickle.dump((spirv, flags), process.stdin)
                process.stdin.flush()
                reply = pickle.load(process.stdout)
            except (EOFError, BrokenPipeError, pickle.UnpicklingError):
                raise BuildError(self._last_words(process)) from None
            finally:
                # After an interruption, its next reply would be to the wrong request.
                if reply is None:
                    self.stop()
        if isinstance(reply, Exception):
            raise reply
        return bytes(reply)


_worker = _Worker()
atexit.register(_worker.stop)
os.register_at_fork(after_in_child=_worker.forget)


def build(spirv: bytes, flags: str) -> bytes:
    """As `Runtime.build`, except that a crash of the compiler is a `BuildError` too."""
    return _worker.build(spirv, flags)
