"""Builds and explains jobs in worker processes, one to a core. A worker's crash costs one row."""

from __future__ import annotations

import contextlib
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor

from .._core.devices import find_device, require_device
from .._core.policy import parse_table
from .._core.settings import POLICY_VARIABLE
from .._core.workers import Worker, WorkerDiedError, tell_caller
from .._native.result import describe_exit
from .build.decide import Compiled, decide, policy_of
from .build.side_compiles import lower
from .explain.details import unexplained, with_details
from .ir_files import diagnosis
from .model.job import Job, Wishes
from .model.row import Row

# Triton keeps some memory from every compile.
_JOBS_PER_WORKER = 200
_JOBS_QUEUED_PER_WORKER = 4
_STOP_SECONDS = 0.01
# Workers are one to a core already, so none starts a second build beside its first.
_WORKER_VARIABLE = "_TRITON_GRF_WORKER"


def evaluate(job: Job, wishes: Wishes) -> Row:
    return with_details(job, decide(job, wishes.save_folder), wishes, tell_caller)


def _last_words(worker: Worker, job: Job) -> list[str]:
    """A compile's messages are captured, and die with it. So crash once more, out loud."""
    try:
        worker.call(lower, job.path, require_device(job.device), job.options)
    except WorkerDiedError as death:
        return diagnosis(death.output)
    return []


def _evaluate_in(worker: Worker, job: Job, wishes: Wishes, policies: str) -> Row:
    grown: list[Row] = []
    try:
        row = worker.call(evaluate, job, wishes, on_news=grown.append)
    except WorkerDiedError as death:
        sys.stderr.write(death.output)
        cause = f"in Triton, {describe_exit(death.status)}"
        if grown:
            return unexplained(grown[-1], cause)
        aborted = death.status == -signal.SIGABRT and job.kind != "spv" and find_device(job.device)
        causes = [*(_last_words(worker, job) if aborted else ()), cause]
        failed = Compiled(job.failed(policy_of(job, parse_table(policies)), "\n".join(causes)))
        with contextlib.suppress(WorkerDiedError):
            return (
                worker.call(with_details, job, failed, wishes, tell_caller)
                if aborted
                else failed.row
            )
        return failed.row
    sys.stderr.write(worker.output)
    return row


def evaluate_all(
    jobs: Iterable[Job],
    wishes: Wishes,
    cores: int,
    environment: Mapping[str, str],
    on_row: Callable[[int, Row], object],
) -> None:
    """Give each job's number and row to `on_row` as it is made. Few jobs are drawn ahead."""
    variables = {**environment, _WORKER_VARIABLE: "1"}
    workers = [Worker(variables, _JOBS_PER_WORKER) for _ in range(cores)]
    # The most recently used worker is taken first, so a trickle of jobs starts only one.
    idle: queue.LifoQueue[Worker] = queue.LifoQueue()
    for worker in workers:
        idle.put(worker)
    room = threading.Semaphore(cores * _JOBS_QUEUED_PER_WORKER)
    stopping = threading.Event()

    def work(number: int, job: Job) -> None:
        worker = idle.get()
        try:
            row = _evaluate_in(worker, job, wishes, environment.get(POLICY_VARIABLE, ""))
            # A kernel whose worker we have ended ourselves has not failed.
            if not (stopping.is_set() and row.error):
                on_row(number, row)
        finally:
            idle.put(worker)
            room.release()

    pending: list[Future[None]] = []
    threads = ThreadPoolExecutor(cores)
    try:
        for number, job in enumerate(jobs):
            room.acquire()
            pending.append(threads.submit(work, number, job))
            while pending and pending[0].done():
                pending.pop(0).result()
        for future in pending:
            future.result()
    finally:
        stopping.set()
        threads.shutdown(wait=False, cancel_futures=True)
        # A thread may start its worker just after that has been told to stop.
        is_busy = True
        while is_busy:
            is_busy = not all(future.done() for future in pending)
            for worker in workers:
                worker.stop()
            time.sleep(_STOP_SECONDS * is_busy)
        threads.shutdown()
