"""Remembers on disk what the driver's builds gave, so that the next process makes only one."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, field, fields
from typing import Any

from ...._core.record import Build, Mode
from ...._core.search_cache import cached_during_search
from ...._native.identity import compiler_settings, compiler_variables
from ...._native.zebin import KernelInfo, read_kernel_info
from ..cache_records import SCHEMA, CacheRecord

_FILE_NAME = "driver-builds.grf"
_MOST_BINARIES = 4
_DEVICE_KEYS = ("name", "device_id", "architecture", "driver_version")


def gpu_key(device: dict[str, Any]) -> str:
    """The kind of GPU and its driver, from a target's `arch`."""
    return "; ".join(str(device.get(key)) for key in _DEVICE_KEYS)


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
        """True for a binary or an overflow, which every later build would give again.

        Other failures may pass: the driver has one code for a kernel that it cannot build, for an
        abort and for running out of memory.
        """
        if self.error is None:
            return self.spill_bytes is not None and self.overflow_bytes is None
        has_figures = (self.grf, self.spill_bytes) != (None, None)
        return not has_figures and self.overflow_bytes is not None


@dataclass(frozen=True)
class _Results:
    builds: list[_Result]
    # By the SHA-256 of a binary, what was read from it. Reading takes longer than loading it.
    binaries: dict[str, KernelInfo] = field(default_factory=dict)


class DriverCache:
    def __init__(self, spirv: bytes, flags: str, device: dict[str, Any]) -> None:
        inputs = [SCHEMA, flags, *(str(device.get(key)) for key in _DEVICE_KEYS)]
        inputs += [compiler_settings()] if compiler_variables() else []
        key = hashlib.sha256(json.dumps(inputs).encode() + spirv).hexdigest()
        self._record = CacheRecord(key, _FILE_NAME, _Results)
        self._stored = _Results([])
        self._binaries: dict[str, KernelInfo] = {}

    def recall(self) -> dict[Mode, Build]:
        stored = self._record.read()
        if stored and all(result.is_lasting for result in stored.builds):
            self._stored, self._binaries = stored, dict(stored.binaries)
        return {each.mode: Build(num_warps=None, **vars(each)) for each in self._stored.builds}

    def info_of(self, binary: bytes, name: str) -> KernelInfo:
        """Read a binary's `.ze_info`, or recall it. Raises `InputError` if it cannot be read."""
        digest = hashlib.sha256(binary).hexdigest()
        if digest not in self._binaries:
            self._binaries[digest] = cached_during_search(read_kernel_info)(binary, name)
        return self._binaries[digest]

    def store(self, builds: dict[Mode, Build]) -> None:
        results = [result for result in map(_Result.of, builds.values()) if result.is_lasting]
        latest = dict(list(self._binaries.items())[-_MOST_BINARIES:])
        if (stored := _Results(results, latest)) != self._stored:
            self._record.write(stored)
