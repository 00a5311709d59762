"""The Triton driver of a GPU that is not there."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from ..._core.devices import Device
from ..._core.settings import OFFLINE_VARIABLE
from ..._core.vendors import OtherGpu
from .target import capabilities, target_for


def _has_knobs() -> bool:
    """The module came in the same release as the loaders' work-group limit."""
    import triton

    return hasattr(triton, "knobs")


class OfflineDriver:
    """A Triton driver for `device` that loads and launches nothing.

    A subclass that executes overrides `launcher_cls` and `load_binary`.
    """

    def __init__(self, device: Device) -> None:
        self.device = device
        self.utils = self
        self._target = target_for(device)
        self._max_work_items = capabilities(device)["max_work_group_size"]

    def activate(self) -> None:
        from triton.compiler import compiler
        from triton.runtime import driver

        # Later releases remember the limit of the driver that came before.
        if hasattr(compiler, "max_shared_mem"):
            compiler.max_shared_mem.cache_clear()
        os.environ[OFFLINE_VARIABLE] = self.device.name
        driver.set_active(self)

    @staticmethod
    def is_active() -> bool:
        return True

    def get_current_target(self) -> Any:
        return self._target

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cpu")

    def get_device_interface(self) -> Any:
        """What the program is shown as `torch.xpu`."""
        import torch

        return torch.xpu

    def get_empty_cache_for_benchmark(self) -> Any:
        import torch

        return torch.empty(0, dtype=torch.int)

    def clear_cache(self, cache: Any) -> None:
        """There is no GPU cache to flush."""

    def get_device_properties(self, device: int) -> dict[str, Any]:
        return {
            "max_shared_mem": self.device.shared_memory_bytes,
            "multiprocessor_count": self.device.xe_cores,
            # As the real driver answers when it has no hardware to ask.
            "sm_clock_rate": 0,
            "mem_clock_rate": 0,
            "mem_bus_width": 64,
            "max_work_group_size": self._max_work_items,
            "sub_group_sizes": self.device.simd_widths,
        }

    def get_benchmarker(self) -> Callable[..., Any]:
        def run_once(call: Callable[[], object], quantiles: Any = None, **_: Any) -> Any:
            call()
            return [1.0] * len(quantiles) if quantiles else 1.0

        return run_once

    def launcher_cls(self, source: Any, metadata: Any) -> Callable[..., None]:
        return lambda *arguments: None

    def load_binary(self, name: str, binary: bytes, *rest: Any) -> tuple[Any, ...]:
        """Module, function, registers, spills and, from 3.4, the work-group limit."""
        handles = (name, name, 0, 0)
        # Intel's loader then takes a format flag too.
        has_limit = len(rest) > 3 or (isinstance(self.device, OtherGpu) and _has_knobs())
        return (*handles, self._max_work_items) if has_limit else handles

    def unload_module(self, module: object) -> None:
        """There is nothing to release."""
