"""Compiles that a report makes for its own purposes, outside the policy and the user's cache."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from ..._compat.offline.target import target_for
from ..._compat.triton.targets import SPIRV_ONLY_KEY
from ..._core.devices import Device
from ..._core.settings import LOG_VARIABLE


@dataclasses.dataclass(frozen=True)
class Lowered:
    """All that goes into a native build. Bare SPIR-V has no TTGIR or size of shared memory."""

    spirv: bytes
    simd: int
    flags: str = ""
    ttgir: str | None = None
    shared_bytes: int | None = None

    @classmethod
    def of_kernel(cls, kernel: Any, spirv: bytes, source_path: str) -> Lowered:
        ttgir = kernel.asm.get("ttgir")
        if ttgir is None and source_path.endswith(".ttgir"):
            ttgir = Path(source_path).read_text("utf-8")
        metadata = kernel.metadata
        return cls(spirv, metadata.threads_per_warp, metadata.build_flags, ttgir, metadata.shared)


@contextlib.contextmanager
def throwaway_cache() -> Iterator[None]:
    """Whatever Triton compiles meanwhile is really compiled, and is neither kept nor logged."""
    with (
        tempfile.TemporaryDirectory(prefix="triton-grf-") as folder,
        mock.patch.dict(os.environ, {"TRITON_CACHE_DIR": folder, LOG_VARIABLE: ""}),
    ):
        yield


def lower(path: str, device: Device, options: dict[str, Any]) -> Lowered:
    """From an IR file to SPIR-V, by stock Triton. Raises whatever Triton does."""
    import triton

    target = target_for(device)
    target = dataclasses.replace(target, arch={**target.arch, SPIRV_ONLY_KEY: True})
    with throwaway_cache():
        kernel = triton.compile(path, target=target, options=options)
        return Lowered.of_kernel(kernel, kernel.asm["spv"], path)
