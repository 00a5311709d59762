"""Runs inside the user's program, and writes each compile as a job for the report's workers."""

from __future__ import annotations

import hashlib
import itertools
import os
import pickle
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from ..._compat.capture import hooks, kernel_source, replay
from ..._compat.capture.hooks import Compile
from ..._compat.triton.workload import LaunchCounter
from ..._core import signals, simulation
from .. import files, ir_files
from ..formatting import items_of
from ..model.job import Contest, Job, config_text
from ..model.row import Labels

# A file of this name in the folder asks for what advice and ranks need.
ADVICE_MARK = "advise"
_MOST_SAVED_BYTES = 2 << 30


def _job_and_ir(asked: Compile) -> tuple[Job, str]:
    """The job, with no device or path yet, and the text of its IR."""
    options = ir_files.portable_options(asked.options or {})
    labels = Labels(source=asked.ir_file)
    if found := asked.specialization:
        labels = Labels(
            specialization=found.arguments,
            constants=found.constants,
            source=found.source,
            body=found.body,
        )
    if found or options:
        labels = replace(labels, config=config_text(options or asked.given_options))
    kind: Any = Path(asked.ir_file).suffix[1:] if asked.ir_file else asked.ir_kind
    error, ir = asked.error, asked.ir
    try:
        ir = ir_files.read(Path(asked.ir_file)) if asked.ir_file else ir
    except Exception as unreadable:  # one kernel's failure is a row of the report
        error = unreadable
    if error is not None:
        causes = "\n".join([*asked.causes, ir_files.describe(error)])
        return Job(asked.name, "", "ttir", "", options, labels, causes), ""
    return Job(asked.name, "", kind, "", options, labels, **asked.pass_details), ir


def _labels(job: Job, asked: Compile) -> Labels:
    labels = replace(job.labels, inductor=asked.inductor)
    if (notes := asked.inductor) and notes.shape:
        tiles = (item for item in items_of(notes.config) if not item.startswith("num_"))
        labels = replace(labels, constants=", ".join([notes.shape, *tiles]))
    if asked.tuned is not None:
        given, derived = asked.tuned
        tuned = sorted(given + derived)
        labels = replace(labels, autotuned=True, tuned=tuned, derived=derived or None)
    return labels


def _with_contest(job: Job, asked: Compile) -> Job:
    """A kernel whose work cannot be counted gets no rank."""
    if asked.call and not asked.call.is_warmup and asked.search is not None and not job.error:
        with signals.suppress(Exception):
            keywords, grid = asked.call.launch.keywords, asked.call.grid
            workload = LaunchCounter().count(asked.ir, asked.source, keywords, grid)
            gpu = simulation.of_this_process()
            contest = Contest(
                f"{os.getpid()} {asked.search}", workload, gpu.product.xe_cores if gpu else None
            )
            return replace(job, contest=contest)
    return job


def _with_source(job: Job, asked: Compile) -> Job:
    """A kernel whose source cannot travel gets no advice that needs it."""
    if asked.source is None or job.error is not None:
        return job
    path = Path(job.path).with_suffix(".source")
    with signals.suppress(Exception):
        is_template = bool(asked.inductor and asked.inductor.shape)
        path.write_bytes(
            kernel_source.pickled(
                asked.source, asked.given_options, asked.call, is_template=is_template
            )
        )
        return replace(job, source_path=str(path))
    return job


class _Writer:
    def __init__(self, folder: Path, *, replays: bool) -> None:
        self._folder, self._replays = folder, replays
        self._advises = (folder / ADVICE_MARK).exists()
        self._numbers = itertools.count()
        self._seen: set[bytes] = set()
        # By the id of its compile, each file that a worker may be waiting to read a launch from.
        self._launch_files: dict[int, IO[bytes]] = {}

    def _with_launch(self, job: Job, asked: Compile) -> Job:
        if not (self._replays and job.source_path and asked.call):
            return job
        # A program's own warm-up has a grid that means nothing.
        if asked.call.is_warmup and asked.search is None:
            return job
        path = Path(job.path).with_suffix(".launch")
        self._launch_files[id(asked)] = files.locked(path, "wb")
        return replace(job, launch_path=str(path))

    def take(self, asked: Compile) -> bool:
        """Writes the job. Returns False, and writes nothing, if it repeats an earlier one."""
        job, ir = _job_and_ir(asked)
        identity = hashlib.sha256(ascii((job, ir)).encode()).digest()
        if identity in self._seen:
            return False
        self._seen.add(identity)
        path = self._folder / f"{next(self._numbers):08}-{os.getpid()}.{job.kind}"
        if job.error is None:
            path.write_text(ir, encoding="utf-8")
        job = replace(job, path=str(path), labels=_labels(job, asked), tuned_config=asked.config)
        if self._advises:
            job = self._with_launch(_with_source(_with_contest(job, asked), asked), asked)
        partial = path.with_suffix(".partial")
        partial.write_bytes(pickle.dumps(job))
        partial.rename(path.with_suffix(".job"))
        return True

    def _has_room(self) -> bool:
        """Each launch is deleted with its job, but the program may be far ahead of the workers."""
        saved_bytes = 0
        for path in self._folder.glob("*.launch"):
            with signals.suppress(OSError):
                saved_bytes += path.stat().st_size
        return saved_bytes < _MOST_SAVED_BYTES

    def built(self, asked: Compile, spill_bytes: int | None) -> None:
        """Saves the launch of a kernel that spills. If that fails, the file stays empty."""
        if file := self._launch_files.pop(id(asked), None):
            with signals.suppress(Exception), file:
                if spill_bytes and asked.call and asked.call.launch.grid and self._has_room():
                    replay.save(asked.call.launch, file)


def install(folder: str, *, executes: bool) -> None:
    """Call once Triton is imported."""
    writer = _Writer(Path(folder), replays=executes and bool(simulation.of_this_process()))
    hooks.listen(writer.take, writer.built, executes=executes)
