"""The Triton driver of `triton-grf run`: it compiles for a GPU and executes on the CPU device."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any

from .._compat.offline.driver import OfflineDriver
from .._compat.offline.inductor import attach as inductor_offline
from .._compat.offline.torch.timing import do_bench
from .._core.devices import Device, require_device
from .._patching.patches import Layer, Patch, apply, around
from . import CHECK_VARIABLE, OPTIMIZE_VARIABLE
from .launch import Executable, launch
from .program import Mode


class CpuDriver(OfflineDriver):
    """Reports the limits of `device`, and executes on Intel's CPU OpenCL device."""

    def __init__(self, device: Device, *, mode: Mode = Mode.PLAIN) -> None:
        super().__init__(device)
        self.mode = mode

    def activate(self) -> None:
        _attach()
        super().activate()

    def get_active_torch_device(self) -> Any:
        from .._compat.offline.torch.placement import STAND_IN

        return STAND_IN

    def launcher_cls(self, source: Any, metadata: Any) -> Callable[..., None]:
        return launch

    def get_benchmarker(self) -> Callable[..., Any]:
        # The CPU's times say nothing about a GPU, so each config is timed only once.
        return functools.partial(do_bench, rep=0)


def _with_executable(init_handles: Callable[[Any], None], kernel: Any) -> None:
    from triton.runtime import driver

    loaded = kernel.module is not None
    init_handles(kernel)
    if not loaded and isinstance(driver.active, CpuDriver):
        kernel.function = Executable(kernel, driver.active.mode)


LAYER = Layer(
    "Triton, for kernels that execute on the CPU device",
    (
        Patch(
            "triton.compiler:CompiledKernel._init_handles",
            around(_with_executable),
            "the CPU's code is made from the kernel's IR, which a driver is not shown",
        ),
    ),
)


@functools.cache
def _attach() -> None:
    apply(LAYER.patches)


def install(device_name: str) -> None:
    """Make launches in this process execute on the CPU device. OpenCL starts with the first."""
    device = require_device(device_name)
    inductor_offline.install(device, executes=True)
    chosen = {CHECK_VARIABLE: Mode.CHECK, OPTIMIZE_VARIABLE: Mode.OPTIMIZE}
    mode = next((mode for name, mode in chosen.items() if name in os.environ), Mode.PLAIN)
    CpuDriver(device, mode=mode).activate()
