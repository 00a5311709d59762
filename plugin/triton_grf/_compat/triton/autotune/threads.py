"""Works through a list on the calling thread, and on as many more as there are free cores."""

from __future__ import annotations

import collections
import contextlib
import contextvars
import os
import threading
import warnings
from collections.abc import Callable, Sequence

from ...._native import cores

# Returns whether the rest are still worth doing. It raises nothing but an interruption.
Task = Callable[[], bool]

# A thread may get far less than the main one: 2 MiB under `ulimit -s unlimited`. LLVM recurses.
_STACK_BYTES = 32 << 20
# With these Triton prints as it compiles, through state that all threads share.
_DUMP_VARIABLES = (
    "MLIR_ENABLE_DUMP",
    "MLIR_ENABLE_TIMING",
    "LLVM_IR_ENABLE_DUMP",
    "LLVM_ENABLE_TIMING",
    "TRITON_ENABLE_LLVM_DEBUG",
    "TRITON_LLVM_DEBUG_ONLY",
    "TRITON_REPRODUCER_PATH",
    "TRITON_TRACK_DUMP",
)


def _start(thread: threading.Thread) -> None:
    usual = threading.stack_size(_STACK_BYTES)
    try:
        thread.start()
    finally:
        # If it was this size already, another crew is between these lines and will put it back.
        if usual != _STACK_BYTES:
            threading.stack_size(usual)


class _Crew:
    def __init__(self, tasks: Sequence[Task], most: int) -> None:
        self.waiting = collections.deque(tasks)
        self.helpers: list[threading.Thread] = []
        self._most = most
        self._has_plenty = 2 * len(tasks) <= most
        self._lock = threading.Lock()

    def _next(self) -> Task | None:
        with self._lock:
            try:
                task = self.waiting.popleft()
            except IndexError:
                return None
            wanted = min(len(self.waiting), self._most - 1 - len(self.helpers))
            for _ in range(min(wanted, cores.idle_cores()) if wanted > 0 else 0):
                helper = threading.Thread(
                    target=contextvars.copy_context().run,
                    args=(self.work,),
                    name="triton-grf compile",
                )
                with contextlib.suppress(RuntimeError):
                    _start(helper)
                    self.helpers.append(helper)
            return task

    def work(self) -> None:
        with contextlib.nullcontext() if self._has_plenty else cores.none_to_spare():
            while task := self._next():
                if not task():
                    self.waiting.clear()


def run_all(tasks: Sequence[Task], *, alone: bool = False) -> bool:
    """All have ended when this returns, so that nothing disturbs the timing that follows.

    Returns whether other threads took part.
    """
    alone = alone or any(os.environ.get(name, "0") not in ("", "0") for name in _DUMP_VARIABLES)
    crew = _Crew(tasks, 1 if alone or len(tasks) < 2 else cores.most_builds())
    filters = warnings.filters
    try:
        crew.work()
    finally:
        crew.waiting.clear()
    for helper in crew.helpers:
        helper.join()
    if crew.helpers:
        # Up to 3.6 the front end swaps them, and threads can swap them back in the wrong order.
        warnings.filters = filters
    return bool(crew.helpers)
