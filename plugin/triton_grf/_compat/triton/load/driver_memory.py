"""Remembers on disk what the driver's builds gave, so that the next process makes only one."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, dataclass, fields
from typing import Any

from ...._core.record import Build, Mode
from ...._native.identity import compiler_settings, compiler_variables
from ..notes import SCHEMA, Note
from .driver_errors import is_build_failure

_FILE_NAME = "driver-builds.grf"
_DEVICE_KEYS = ("name", "device_id", "architecture", "driver_version")


@dataclass(frozen=True)
class _Result:
    """A build with no warp count and no time."""

    mode: Mode
    grf: int | None
    spill_bytes: int | None
    error: str | None
    overflow_bytes: tuple[int, int] | None

    @classmethod
    def of(cls, build: Build) -> _Result:
        return cls(*(getattr(build, field.name) for field in fields(cls)))

    @property
    def is_lasting(self) -> bool:
        """A binary or the compiler's refusal will come again; any other failure may be passing."""
        if self.error is None:
            return self.spill_bytes is not None and self.overflow_bytes is None
        has_figures = (self.grf, self.spill_bytes) != (None, None)
        return not has_figures and (self.overflow_bytes is not None or is_build_failure(self.error))


@dataclass(frozen=True)
class _Results:
    builds: list[_Result]


class Memory:
    def __init__(self, spirv: bytes, flags: str, device: dict[str, Any]) -> None:
        facts = [SCHEMA, flags, *(str(device.get(key)) for key in _DEVICE_KEYS)]
        facts += [compiler_settings()] if compiler_variables() else []
        key = hashlib.sha256(json.dumps(facts).encode() + spirv).hexdigest()
        self._note = Note(key, _FILE_NAME, _Results)
        self._stored: list[_Result] = []

    def recall(self) -> dict[Mode, Build]:
        stored = self._note.read()
        if stored and all(result.is_lasting for result in stored.builds):
            self._stored = stored.builds
        return {result.mode: Build(num_warps=None, **asdict(result)) for result in self._stored}

    def store(self, builds: dict[Mode, Build]) -> None:
        results = [result for result in map(_Result.of, builds.values()) if result.is_lasting]
        if results != self._stored:
            self._note.write(_Results(results))
