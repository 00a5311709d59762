"""Evaluates jobs in worker processes, one to a core. A worker's crash costs one row."""

from __future__ import annotations

import multiprocessing
import os
import queue
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Any

from ..._core.errors import InputError, ToolError
from ..._native.result import describe_exit
from ..explain.details import unexplained
from ..job import Job, Row, Wishes, failed_row
from .evaluate import evaluate, policy_of

# Triton keeps some memory from every compile.
_JOBS_PER_WORKER = 200
_JOBS_QUEUED_PER_WORKER = 4


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _serve(connection: Connection, wishes: Wishes) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # Standard output may be carrying the JSON.
    os.dup2(2, 1)
    while True:
        try:
            job = connection.recv()
        except EOFError:
            return
        try:
            connection.send(evaluate(job, wishes, lambda row: connection.send([row])))
        except (InputError, ToolError) as error:
            connection.send(error)


class _Worker:
    """Starts its process with the first job, and again after a crash or when it is worn."""

    def __init__(self, wishes: Wishes) -> None:
        self._wishes = wishes
        self._process: Any = None
        self._jobs = 0

    def _start(self) -> None:
        self.stop()
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs, self._wishes), daemon=True)
        process.start()
        theirs.close()
        self._process, self._jobs = process, 0

    def evaluate(self, job: Job) -> Row:
        if self._process is None or self._jobs >= _JOBS_PER_WORKER or not self._process.is_alive():
            self._start()
        self._jobs += 1
        process, decided = self._process, None
        try:
            self._connection.send(job)
            while isinstance(result := self._connection.recv(), list):
                [decided] = result
        except (EOFError, OSError):
            process.join()
            cause = f"in Triton, {describe_exit(process.exitcode)}"
            if decided is not None:
                return {**decided, **unexplained(cause)}
            return failed_row(job, policy_of(job), cause)
        if isinstance(result, Exception):
            raise result
        return dict(result)

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            process.join()


def evaluate_all(
    jobs: Iterable[Job], wishes: Wishes, cores: int, on_row: Callable[[Row], object]
) -> list[Row]:
    """The rows in the jobs' order. Only a few jobs at a time are drawn from `jobs`."""
    workers = [_Worker(wishes) for _ in range(cores)]
    # The most recently used worker is taken first, so a trickle of jobs starts only one.
    idle: queue.LifoQueue[_Worker] = queue.LifoQueue()
    for worker in workers:
        idle.put(worker)
    room = threading.Semaphore(cores * _JOBS_QUEUED_PER_WORKER)

    def work(job: Job) -> Row:
        worker = idle.get()
        try:
            row = worker.evaluate(job)
            on_row(row)
            return row
        finally:
            idle.put(worker)
            room.release()

    rows: list[Row] = []
    pending: deque[Future[Row]] = deque()
    threads = ThreadPoolExecutor(cores)
    try:
        for job in jobs:
            room.acquire()
            pending.append(threads.submit(work, job))
            while pending and pending[0].done():
                rows.append(pending.popleft().result())
        return rows + [future.result() for future in pending]
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.stop()
        threads.shutdown()
