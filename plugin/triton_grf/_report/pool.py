"""Builds and explains jobs in worker processes, one per core. A crash fails only that job's row."""

from __future__ import annotations

import contextlib
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor

from .._compat.triton.passes.diagnostics import diagnosis
from .._core.devices import find_device, require_device
from .._core.policy import parse_table
from .._core.settings import POLICY_VARIABLE
from .._core.workers import Worker, WorkerDiedError, send_progress
from .._native.result import describe_exit
from .build.decide import Compiled, decide, policy_of
from .build.side_compiles import lower
from .explain.details import unexplained, with_details
from .model.job import AnalysisOptions, Job
from .model.row import Row

# Triton leaks some memory in every compile, so a worker is replaced after so many.
_JOBS_PER_WORKER = 200
_JOBS_QUEUED_PER_WORKER = 4
_STOP_SECONDS = 0.01
# Tells the plugin not to run builds in parallel: every core has a worker already.
_WORKER_VARIABLE = "_TRITON_GRF_WORKER"


def evaluate(job: Job, analysis: AnalysisOptions) -> Row:
    return with_details(job, decide(job, analysis.save_folder), analysis, send_progress)


def _abort_messages(worker: Worker, job: Job) -> list[str]:
    """Repeats a compile that aborted, with stderr not captured: captured messages are lost."""
    try:
        worker.call(lower, job.path, require_device(job.device), job.options)
    except WorkerDiedError as death:
        return diagnosis(death.output)
    return []


def _evaluate_in(worker: Worker, job: Job, analysis: AnalysisOptions, policies: str) -> Row:
    partial_rows: list[Row] = []
    try:
        row = worker.call(evaluate, job, analysis, on_progress=partial_rows.append)
    except WorkerDiedError as death:
        sys.stderr.write(death.output)
        cause = f"in Triton, {describe_exit(death.status)}"
        if partial_rows:
            return unexplained(partial_rows[-1], cause)
        aborted = death.status == -signal.SIGABRT and job.kind != "spv" and find_device(job.device)
        causes = [*(_abort_messages(worker, job) if aborted else ()), cause]
        failed = Compiled(job.failed(policy_of(job, parse_table(policies)), "\n".join(causes)))
        if aborted:
            with contextlib.suppress(WorkerDiedError):
                return worker.call(with_details, job, failed, analysis, send_progress)
        return failed.row
    sys.stderr.write(worker.output)
    return row


def evaluate_all(
    jobs: Iterable[Job],
    analysis: AnalysisOptions,
    cores: int,
    environment: Mapping[str, str],
    on_row: Callable[[int, Row], object],
) -> None:
    """Calls `on_row` with each job's number and row. Reads only a few jobs ahead of the workers."""
    variables = {**environment, _WORKER_VARIABLE: "1"}
    workers = [Worker(variables, _JOBS_PER_WORKER) for _ in range(cores)]
    # The most recently used worker is taken first, so a trickle of jobs starts only one.
    idle: queue.LifoQueue[Worker] = queue.LifoQueue()
    for worker in workers:
        idle.put(worker)
    queue_slots = threading.Semaphore(cores * _JOBS_QUEUED_PER_WORKER)
    stopping = threading.Event()

    def work(number: int, job: Job) -> None:
        worker = idle.get()
        try:
            row = _evaluate_in(worker, job, analysis, environment.get(POLICY_VARIABLE, ""))
            # An error that comes from stopping the worker is not the kernel's.
            if not (stopping.is_set() and row.error):
                on_row(number, row)
        finally:
            job.discard_launch()
            idle.put(worker)
            queue_slots.release()

    pending: list[Future[None]] = []
    threads = ThreadPoolExecutor(cores)
    try:
        for number, job in enumerate(jobs):
            queue_slots.acquire()
            pending.append(threads.submit(work, number, job))
            while pending and pending[0].done():
                pending.pop(0).result()
        for future in pending:
            future.result()
    finally:
        stopping.set()
        threads.shutdown(wait=False, cancel_futures=True)
        # A thread may start its worker again just after it was stopped, so stop them until all end.
        is_busy = True
        while is_busy:
            is_busy = not all(future.done() for future in pending)
            for worker in workers:
                worker.stop()
            time.sleep(_STOP_SECONDS * is_busy)
        threads.shutdown()
