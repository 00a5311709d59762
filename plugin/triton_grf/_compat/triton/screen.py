"""Stops a compile before its builds, for an autotuner that has no use for a heavy spiller."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .notes import Note, is_bypassed

# Per hardware thread. Intel's own rule puts up with about this much.
HEAVY_BYTES = 1024
_FILE_NAME = "estimate.grf"
_thread = threading.local()


@dataclass(frozen=True)
class _Estimate:
    spill_bytes: int


class Heavy(BaseException):
    """Not an `Exception`, so that nothing on the way takes it for a failure and reports it."""

    def __init__(self, spill_bytes: int) -> None:
        self.spill_bytes = spill_bytes


@contextlib.contextmanager
def screening() -> Iterator[None]:
    """A compile in this thread raises `Heavy` if it surely spills heavily in its best mode."""
    _thread.screens = True
    try:
        yield
    finally:
        _thread.screens = False


def is_screening() -> bool:
    return getattr(_thread, "screens", False)


def judge(cache_key: str | None, spill_bytes: int) -> None:
    """`spill_bytes` is the least that the estimate allows."""
    if spill_bytes > HEAVY_BYTES:
        if cache_key and not is_bypassed():
            Note(cache_key, _FILE_NAME, _Estimate).write(_Estimate(spill_bytes))
        raise Heavy(spill_bytes)


def recall(cache: Any) -> None:
    """On a miss in Triton's cache: a kernel that was stopped before is not lowered again."""
    if is_screening() and not is_bypassed():
        estimate = Note(cache, _FILE_NAME, _Estimate).read()
        if estimate and estimate.spill_bytes > HEAVY_BYTES:
            raise Heavy(estimate.spill_bytes)
