"""Runs compile jobs on as many threads as there are free cores, while the caller prepares more."""

from __future__ import annotations

import collections
import os
import threading
from collections.abc import Callable, Iterable

from ...._core import signals
from ...._native import cores
from ...._native.identity import is_observed

# A job handles its own errors, and raises only an interruption.
Job = Callable[[], object]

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


def most_threads() -> int:
    dumps = any(os.environ.get(name, "0") not in ("", "0") for name in _DUMP_VARIABLES)
    return 1 if dumps or is_observed() else cores.most_builds()


def _start(thread: threading.Thread) -> None:
    usual = threading.stack_size(_STACK_BYTES)
    try:
        thread.start()
    finally:
        # If it was this size already, another pool is between these lines and will put it back.
        if usual != _STACK_BYTES:
            threading.stack_size(usual)


class _Pool:
    """Threads that exit when they find no job, so each ends soon after an interruption."""

    def __init__(self, most: int) -> None:
        self.waiting: collections.deque[Job] = collections.deque()
        self.started: list[threading.Thread] = []
        self._most, self._running = most, 0
        self._lock = threading.Lock()

    def grow(self, freed_cores: int = 0) -> None:
        with self._lock:
            wanted = min(len(self.waiting), self._most - self._running)
            for _ in range(min(wanted, cores.idle_cores() + freed_cores) if wanted > 0 else 0):
                thread = threading.Thread(target=self._work, name="triton-grf compile")
                with signals.suppress(RuntimeError):
                    _start(thread)
                    self.started.append(thread)
                    self._running += 1

    def next_job(self) -> Job | None:
        try:
            return self.waiting.popleft()
        except IndexError:
            return None

    def _next_job_or_leave(self) -> Job | None:
        """One step, so that `grow` never counts on a thread that is about to exit."""
        with self._lock:
            if not (job := self.next_job()):
                self._running -= 1
            return job

    def _work(self) -> None:
        while job := self._next_job_or_leave():
            self.grow()
            job()


def run_all(jobs: Iterable[Job], most: int) -> None:
    """Run the jobs, which are drawn on this thread. All end before it returns and timing starts."""
    pool = _Pool(most if most > 1 else 0)
    try:
        for job in jobs:
            pool.waiting.append(job)
            pool.grow()
        # This thread only waits from here, so that a signal's handler runs at once.
        pool.grow(freed_cores=1)
        for thread in pool.started:
            thread.join()
        while left := pool.next_job():
            left()
    finally:
        pool.waiting.clear()
