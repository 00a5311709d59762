"""Runs launches on a thread of their own, so that the caller still takes signals meanwhile."""

from __future__ import annotations

import contextlib
import os
import queue
import sys
import threading
import time
from collections.abc import Callable

_POLL_SECONDS = 0.1
_QUIET_SECONDS = 2.0
_ERASE_LINE = "\r\x1b[K"


class _Job:
    def __init__(self, work: Callable[[], None]) -> None:
        self._work: Callable[[], None] | None = work
        self.error: BaseException | None = None
        self._running = threading.Lock()
        self._running.acquire()
        # Taken by the thread to start it, or by the caller to cancel it.
        self._claim = threading.Lock()

    def run(self) -> None:
        try:
            if self._work and self._claim.acquire(blocking=False):
                self._work()
        except BaseException as error:
            self.error = error
        # An idle thread must not keep a launch's tensors alive.
        self._work = None
        self._running.release()

    def has_ended(self) -> bool:
        """Waits a little. A signal may have gone to another thread, and then nothing wakes this."""
        if self._work:
            self._running.acquire(timeout=_POLL_SECONDS)
        return not self._work

    def abandon(self) -> None:
        """Returns once the job cannot touch memory any more, whatever further signals raise."""
        if self._claim.acquire(blocking=False):
            return
        while self._work:
            with contextlib.suppress(BaseException):
                self.has_ended()


def _serve(jobs: queue.SimpleQueue[_Job]) -> None:
    while True:
        jobs.get().run()


# One for each process id, because a forked child has none of its parent's threads.
_queues: dict[int, queue.SimpleQueue[_Job]] = {}
_starting = threading.RLock()


def _jobs() -> queue.SimpleQueue[_Job]:
    with _starting:
        if os.getpid() not in _queues:
            jobs = queue.SimpleQueue[_Job]()
            threading.Thread(target=_serve, args=(jobs,), name="triton-grf", daemon=True).start()
            _queues[os.getpid()] = jobs
        return _queues[os.getpid()]


def _show(text: str) -> bool:
    """Overwrite the terminal's current line. Returns false if there is no terminal."""
    with contextlib.suppress(AttributeError, OSError, ValueError):
        if sys.stderr.isatty():
            columns = os.get_terminal_size(sys.stderr.fileno()).columns or len(text) + 1
            print(_ERASE_LINE + text[: columns - 1], end="", file=sys.stderr, flush=True)
            return True
    return False


def supervise(
    work: Callable[[], None], stop: Callable[[], None], progress: Callable[[], str]
) -> None:
    """Run `work` and wait for it. If a signal handler raises meanwhile, call `stop` first."""
    job, jobs, start, is_shown = _Job(work), _jobs(), time.monotonic(), False
    try:
        jobs.put(job)
        while not job.has_ended():
            if (seconds := time.monotonic() - start) > _QUIET_SECONDS:
                is_shown = _show(f"triton-grf: {progress()}, {seconds:.0f} s")
    except BaseException:
        stop()
        job.abandon()
        raise
    finally:
        if is_shown:
            _show("")
    if job.error:
        raise job.error
