"""Runs inside the user's program, and writes each compile as a job for the report's workers."""

from __future__ import annotations

import hashlib
import itertools
import os
import pickle
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..._compat.capture import hooks
from ..._compat.capture.hooks import Compile
from .. import ir_files
from ..model.job import Job, config_text
from ..model.row import Labels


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


class _Writer:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._numbers = itertools.count()
        self._seen: set[bytes] = set()

    def take(self, asked: Compile) -> bool:
        """Writes the job. Returns False, and writes nothing, if it repeats an earlier one."""
        job, ir = _job_and_ir(asked)
        identity = hashlib.sha256(ascii((job, ir)).encode()).digest()
        if identity in self._seen:
            return False
        self._seen.add(identity)
        labels = replace(job.labels, inductor=asked.inductor)
        if asked.tuned is not None:
            given, derived = asked.tuned
            tuned = sorted(given + derived)
            labels = replace(labels, autotuned=True, tuned=tuned, derived=derived or None)
        path = self._folder / f"{next(self._numbers):08}-{os.getpid()}.{job.kind}"
        if job.error is None:
            path.write_text(ir, encoding="utf-8")
        partial = path.with_suffix(".partial")
        partial.write_bytes(pickle.dumps(replace(job, path=str(path), labels=labels)))
        partial.rename(path.with_suffix(".job"))
        return True


def install(folder: str, *, executes: bool) -> None:
    """Call once Triton is imported."""
    hooks.listen(_Writer(Path(folder)).take, executes=executes)
