"""The Triton driver of `triton-grf run`: it compiles for a GPU and executes on the CPU device."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any

from .._core.devices import Device, require_device
from .._offline.driver import OfflineDriver
from .._offline.inductor import attach as inductor_offline
from .._offline.torch.timing import do_bench
from . import OPTIMIZE_VARIABLE
from .launch import Executable, launch


class CpuDriver(OfflineDriver):
    """Reports the limits of `device`, and executes on Intel's CPU OpenCL device."""

    def __init__(self, device: Device, *, optimize: bool = False) -> None:
        super().__init__(device)
        self.optimize = optimize

    def activate(self) -> None:
        _attach_executables()
        super().activate()

    def get_active_torch_device(self) -> Any:
        from .._offline.torch.placement import STAND_IN

        return STAND_IN

    def launcher_cls(self, source: Any, metadata: Any) -> Callable[..., None]:
        return launch

    def get_benchmarker(self) -> Callable[..., Any]:
        # The CPU's times say nothing about a GPU, so each config is timed only once.
        return functools.partial(do_bench, rep=0)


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
            kernel.function = Executable(kernel, driver.active.optimize)

    init_and_attach.attaches_executables = True  # type: ignore[attr-defined]
    CompiledKernel._init_handles = init_and_attach


def install(device_name: str) -> None:
    """Make launches in this process execute on the CPU device. OpenCL starts with the first."""
    device = require_device(device_name)
    inductor_offline.install(device, executes=True)
    CpuDriver(device, optimize=OPTIMIZE_VARIABLE in os.environ).activate()
