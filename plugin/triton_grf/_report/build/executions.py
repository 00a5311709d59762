"""Executes a kernel's first launch again with a change, in a process that may crash."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from ..._compat.capture import replay
from ..._core import settings
from ..._core.simulation import Simulation
from ..._core.workers import Worker, WorkerDiedError
from ..._cpu import session
from .. import files
from ..model.job import Job
from .changes import Change

# A changed kernel may never end.
_MOST_SECONDS = 300
_Result = TypeVar("_Result")


def _or_none(function: Callable[..., _Result], *arguments: Any) -> _Result | None:
    try:
        return function(*arguments)
    except Exception:  # whatever a kernel raises, its outputs do not agree
        return None


class Executions:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._worker: Worker | None = None

    def close(self) -> None:
        if self._worker:
            self._worker.stop()

    def _call(self, function: Callable[..., _Result], *arguments: Any) -> _Result | None:
        if self._worker is None:
            gpu = session.simulation_variables(Simulation(self._job.device, executes=True), str)
            unlogged = {**session.plugin_variables(), settings.LOG_VARIABLE: ""}
            self._worker = Worker({**os.environ, **unlogged, **gpu})
        arguments = function, self._job.launch_path, *arguments
        try:
            return self._worker.call(_or_none, *arguments, timeout_seconds=_MOST_SECONDS)
        except WorkerDiedError:
            return None

    @functools.cached_property
    def is_saved(self) -> bool:
        """Waits until the program has saved the launch, or has found that it cannot."""
        if self._job.launch_path is None:
            return False
        with files.locked(Path(self._job.launch_path), "rb") as file:
            return bool(file.read(1))

    @functools.cached_property
    def is_possible(self) -> bool:
        return self.is_saved and bool(self._call(replay.can_replay))

    @functools.cached_property
    def is_conclusive(self) -> bool:
        """False if outputs that agree would say little, as of a kernel that reads only indices."""
        return self.is_possible and bool(self._call(replay.is_conclusive))

    def agreeing_factors(self, change: Change) -> tuple[int, ...] | None:
        """The factor for each axis of the grid. None if it fails, or the outputs differ."""
        keywords = {**change.constants, **change.options}
        keywords.pop("large_grf", None)
        return self._call(replay.agreeing_factors, keywords, change.variables)
