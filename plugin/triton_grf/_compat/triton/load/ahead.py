"""The driver's builds of a kernel, made in worker processes before it is loaded.

They use the loader's SPIR-V, flags, driver and GPU, and only fill the cache of an autotuning
search. The loader itself builds whatever is missing from it.
"""

from __future__ import annotations

import time
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from ...._core import search_cache, settings, signals
from ...._core.decide import Request
from ...._core.devices import Device
from ...._core.errors import BuildError, InputError
from ...._core.record import Build
from ...._core.run_policy import run_policy
from ...._native import zebin
from ...._native.builder import described, overflow_in
from ...._native.workers import POOL
from .deferred import flags_that_stop_retry, read_deferred
from .driver_cache import gpu_key


def _key(metadata: Any, spirv: bytes, flags: str) -> Hashable:
    return "driver", gpu_key(metadata.target.arch), metadata.name, spirv, flags


def lookup(metadata: Any, spirv: bytes, flags: str, request: Request) -> tuple[Build, bytes] | None:
    """The record and the binary of a build made ahead. After an overflow the binary is empty."""
    if (found := search_cache.lookup(_key(metadata, spirv, flags))) is None:
        return None
    (record, binary), is_repeat = found
    seconds = 0.0 if is_repeat else record.seconds
    return replace(record, mode=request.mode, num_warps=request.num_warps, seconds=seconds), binary


def _run(gpu: str, device: Device, name: str, spirv: bytes, flags: str) -> tuple[Build, bytes]:
    start = time.perf_counter()
    run = POOL.run_driver(gpu, spirv, flags, settings.timeout_seconds())
    record = Build("default", None, round(time.perf_counter() - start, 6))
    if run and run.failure is None:
        info = search_cache.cached_during_search(zebin.read_kernel_info)(run.binary, name)
        if info.scratch_bytes <= device.scratch_bytes_per_thread:
            return described(record, info), run.binary
    elif run and (overflow := overflow_in(run.log, device)):
        return replace(record, error="scratch overflow", overflow_bytes=overflow), b""
    raise BuildError


def build(metadata: Any, spirv: bytes, gpu: str) -> None:
    """Make the builds that the policy will ask for, on the GPU with that identity."""
    _, case = read_deferred(metadata)

    def build_once(request: Request) -> Build:
        flags = flags_that_stop_retry(metadata.build_flags, request.mode, case.device)
        (record, _), _ = search_cache.get_or_compute(
            _key(metadata, spirv, flags),
            lambda: _run(gpu, case.device, metadata.name, spirv, flags),
        )
        return replace(record, mode=request.mode, num_warps=request.num_warps)

    with signals.suppress(BuildError, InputError):
        run_policy(case, build_once)
