"""Compiles a job's kernel with a change, just as it would be compiled once the user has made it."""

from __future__ import annotations

import contextlib
import functools
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from unittest import mock

from ..._compat.capture.kernel_source import KernelSource
from ..._core.stderr import captured_stderr
from ..._core.vendors import require_any
from .. import ir_files
from ..model.job import Job
from .decide import Compiled, decide
from .side_compiles import throwaway_cache

# These act in the stage that makes the TTIR, as constants do.
HOST_DESCRIPTOR_VARIABLE = "TRITON_INTEL_ENABLE_HOST_DESCRIPTOR_SYNTHESIS"
_READ_BEFORE_TTIR = frozenset(("loop_distribute", HOST_DESCRIPTOR_VARIABLE))


@dataclass(frozen=True)
class Change:
    options: dict[str, Any] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    constants: dict[str, bool | int] = field(default_factory=dict)
    # Takes the place of the job's own, as a stand-in for an edit.
    ttir: str | None = None

    def __or__(self, other: Change) -> Change:
        merged = {
            k: getattr(self, k) | getattr(other, k) for k in ("options", "variables", "constants")
        }
        return Change(**merged)

    @property
    def needs_source(self) -> bool:
        return bool(self.constants or _READ_BEFORE_TTIR & {*self.options, *self.variables})


class Changes:
    """Its compiles affect no log, cache or decision."""

    def __init__(self, job: Job) -> None:
        self.job, self._device = job, require_any(job.device)

    def _ttir(self, source: KernelSource, change: Change) -> str:
        with captured_stderr():
            return source.ttir(self._device, self.job.options | change.options, change.constants)

    @functools.cached_property
    def saved_source(self) -> KernelSource | None:
        """As the program saved it. Reading it is quick, unlike `source`."""
        with contextlib.suppress(Exception):
            return KernelSource.read(self.job.source_path) if self.job.source_path else None
        return None

    @functools.cached_property
    def source(self) -> KernelSource | None:
        """None unless it gives here the very TTIR that it gave in the program."""
        with contextlib.suppress(Exception):
            source = self.saved_source
            if source and self._ttir(source, Change()) == ir_files.text_of(self.job.path):
                return source
        return None

    def _changed_ttir(self, source: KernelSource, change: Change) -> str | None:
        try:
            return self._ttir(source, change)
        except Exception:  # Triton raises many kinds for constants that a kernel cannot take
            return None

    @contextlib.contextmanager
    def compiled(self, change: Change) -> Iterator[tuple[Job, Compiled] | None]:
        """The changed job and its result, or None if Triton's front end rejects the change."""
        # The source is held against the job's TTIR before any variable is set.
        source = self.source if change.needs_source else None
        with (
            tempfile.TemporaryDirectory(prefix="triton-grf-") as folder,
            throwaway_cache(),
            mock.patch.dict(os.environ, change.variables),
        ):
            job = replace(self.job, options=self.job.options | change.options)
            ttir = self._changed_ttir(source, change) if source else change.ttir
            if ttir is not None:
                (path := Path(folder, "kernel.ttir")).write_text(ttir, encoding="utf-8")
                job = replace(job, path=str(path))
            yield None if change.needs_source and ttir is None else (job, decide(job))
