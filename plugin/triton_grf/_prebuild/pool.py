"""Builds jobs in worker processes, one per core. A crash fails only the job that caused it."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path

from .._compat.prebuild.building import build_all
from .._compat.prebuild.jobs import HostCode, Job, Result
from .._core.tool_variables import WORKER_VARIABLE
from .._core.workers import Worker, WorkerDiedError
from .._native.result import describe_exit

# Triton leaks some memory in every compile, so a worker is replaced after so many calls.
_CALLS_PER_WORKER = 100
_STOP_SECONDS = 0.01


class Pool:
    """A context manager. `on_result` is called on other threads."""

    def __init__(
        self,
        cores: int,
        environment: Mapping[str, str],
        work: Path,
        on_result: Callable[[Result], object],
    ) -> None:
        variables = {**environment, WORKER_VARIABLE: "1"}
        self._workers = [Worker(variables, _CALLS_PER_WORKER) for _ in range(cores)]
        self._idle: queue.LifoQueue[Worker] = queue.LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._shared, self._on_result = (str(work), variables), on_result
        self._threads, self._calls = ThreadPoolExecutor(cores), list[Future[None]]()
        self._waiting: dict[Hashable, list[Job | HostCode]] = {}
        self._lock, self._is_stopping = threading.Lock(), False

    def submit(self, job: Job | HostCode) -> None:
        """Raises the error of an earlier call, if one has ended the work."""
        with self._lock:
            if not (jobs := self._waiting.setdefault(job.group, [])):
                self._calls.append(self._threads.submit(self._build, job.group))
            jobs.append(job)
        while self._calls and self._calls[0].done():
            self._calls.pop(0).result()

    def _build(self, group: Hashable) -> None:
        with self._lock:
            jobs = self._waiting.pop(group)

        def note(result: Result) -> None:
            del jobs[0]
            self._on_result(result)

        worker = self._idle.get()
        try:
            while jobs and not self._is_stopping:
                try:
                    worker.call(build_all, list(jobs), *self._shared, on_progress=note)
                except WorkerDiedError as death:
                    if jobs and not self._is_stopping:
                        note(jobs[0].result("failed", f"in Triton, {describe_exit(death.status)}"))
        finally:
            self._idle.put(worker)

    def finish(self) -> None:
        for call in self._calls:
            call.result()

    def __enter__(self) -> Pool:
        return self

    def __exit__(self, *error: object) -> None:
        self._is_stopping = True
        # A thread may start its worker again just after it was stopped, so stop them until all end.
        is_busy = True
        while is_busy:
            is_busy = bool(wait(self._calls, _STOP_SECONDS).not_done)
            for worker in self._workers:
                worker.stop()
        self._threads.shutdown()
