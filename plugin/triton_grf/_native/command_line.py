"""Builds by starting one ocloc process, which works with any ocloc."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .ocloc import OUTPUT_NAME, Ocloc, compile_arguments
from .result import Run, describe_exit, describe_timeout

# `read` returns when our end of the pipe closes, which happens however this process ends.
_GUARD_SCRIPT = 'read _; kill -9 "-$1"; rm -rf "$2"'


@contextlib.contextmanager
def _ended_with_us(compiler: subprocess.Popen[bytes], folder: str) -> Iterator[None]:
    """End the compiler and its children on leaving the block, or when this process is killed."""
    if not hasattr(os, "killpg"):
        try:
            yield
        finally:
            compiler.kill()
        return
    command = ["/bin/sh", "-c", _GUARD_SCRIPT, "sh", str(compiler.pid), folder]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
    ) as guard:
        try:
            yield
        finally:
            guard.kill()
            if compiler.returncode is None:
                os.killpg(compiler.pid, signal.SIGKILL)


def run(ocloc: Ocloc, spirv: bytes, arch: str, flags: str, timeout_seconds: float) -> Run:
    with tempfile.TemporaryDirectory(prefix="triton-grf-") as folder:
        source = Path(folder, "kernel.spv")
        source.write_bytes(spirv)
        with (
            subprocess.Popen(
                [*ocloc.command, *compile_arguments(source.name, arch, flags)],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            ) as compiler,
            _ended_with_us(compiler, folder),
        ):
            try:
                log = compiler.communicate(timeout=timeout_seconds)[0].decode(errors="replace")
            except subprocess.TimeoutExpired:
                return Run("", failure=describe_timeout(timeout_seconds))
        if status := compiler.returncode:
            return Run(log, failure=describe_exit(status))
        binary = next(Path(folder).glob(f"{OUTPUT_NAME}*"), None)
        return Run(log, binary.read_bytes() if binary else b"")
