"""The Triton driver of `triton-grf run`: it compiles for a GPU and executes on the CPU device."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable
from typing import Any

from .._devices import require_device
from .cpu_launch import Executable, launch
from .offline import OfflineDriver


def _time_once(call: Callable[[], object], quantiles: Any = None, **_: Any) -> Any:
    """Milliseconds of one call, after one that builds. More would not say more about a GPU."""
    call()
    start = time.perf_counter()
    call()
    milliseconds = (time.perf_counter() - start) * 1e3
    return [milliseconds] * len(quantiles) if quantiles else milliseconds


class CpuDriver(OfflineDriver):
    """Reports the limits of `device`, and executes on Intel's CPU OpenCL device."""

    def activate(self) -> None:
        _attach_executables()
        super().activate()

    def launcher_cls(self, source: Any, metadata: Any) -> Callable[..., None]:
        return launch

    def get_benchmarker(self) -> Callable[..., Any]:
        return _time_once


def _attach_executables() -> None:
    """Make each loaded kernel's handle an `Executable`: `load_binary` is not shown its IR."""
    from triton.compiler import CompiledKernel

    init_handles = CompiledKernel._init_handles
    if getattr(init_handles, "attaches_executables", False):
        return

    @functools.wraps(init_handles)
    def init_and_attach(kernel: Any) -> None:
        from triton.runtime import driver

        loaded = kernel.module is not None
        init_handles(kernel)
        if not loaded and isinstance(driver.active, CpuDriver):
            kernel.function = Executable(kernel)

    init_and_attach.attaches_executables = True  # type: ignore[attr-defined]
    CompiledKernel._init_handles = init_and_attach


def install(device_name: str) -> None:
    """Make launches in this process execute on the CPU device. OpenCL starts with the first."""
    device = require_device(device_name)
    CpuDriver(device).activate()
