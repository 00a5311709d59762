"""Compiles that a report makes for its own purposes, outside the policy and the user's cache."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import tempfile
from collections.abc import Iterator
from typing import Any
from unittest import mock

from ..._compat.offline.compiling import Artefacts, compile_file
from ..._core.devices import Device
from ..._core.settings import LOG_VARIABLE


@dataclasses.dataclass(frozen=True)
class Lowered:
    """The inputs of a native build. A SPIR-V file comes with no TTGIR or shared memory size."""

    spirv: bytes
    simd: int
    flags: str = ""
    ttgir: str | None = None
    shared_bytes: int | None = None

    @classmethod
    def of(cls, made: Artefacts) -> Lowered:
        return cls(made.spirv, made.simd, made.flags, made.ttgir, made.shared_bytes)


@contextlib.contextmanager
def throwaway_cache() -> Iterator[None]:
    """In this context Triton's compiles miss the cache, and are neither kept nor logged."""
    with (
        tempfile.TemporaryDirectory(prefix="triton-grf-") as folder,
        mock.patch.dict(os.environ, {"TRITON_CACHE_DIR": folder, LOG_VARIABLE: ""}),
    ):
        yield


def lower(path: str, device: Device, options: dict[str, Any]) -> Lowered:
    """Lowers an IR file to SPIR-V with stock Triton, whose exceptions pass through."""
    with throwaway_cache():
        return Lowered.of(compile_file(path, device, options, spirv_only=True))
