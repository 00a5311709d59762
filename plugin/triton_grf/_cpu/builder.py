"""Runs the CPU compiler in a process of its own, because it aborts on code it cannot handle."""

from __future__ import annotations

import atexit

from .._core.errors import BuildError
from .._core.workers import Worker, WorkerDiedError
from . import runtime

_MOST_QUOTED_CHARACTERS = 2000
# Kept from one build to the next: loading the compiler costs more than most builds.
_worker = Worker()
atexit.register(_worker.stop)


def _build_here(spirv: bytes, flags: str) -> bytes:
    return runtime.get().build(spirv, flags)


def build(spirv: bytes, flags: str) -> bytes:
    """As `Runtime.build`, except that a crash of the compiler is a `BuildError` too."""
    try:
        return _worker.call(_build_here, spirv, flags)
    except WorkerDiedError as death:
        said = death.output.strip()[:_MOST_QUOTED_CHARACTERS]
        ended = f"Intel's CPU compiler ended with status {death.status}"
        raise BuildError(f"{ended}\n{said}".strip()) from None
