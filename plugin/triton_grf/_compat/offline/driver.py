"""The Triton driver of a simulated GPU."""

from __future__ import annotations

import dataclasses
import functools
import operator
from collections.abc import Callable
from typing import Any, Protocol

from ..._core import events
from ..._core.simulation import Simulation
from ..._core.vendors import OtherGpu
from ..._patching.patches import Patch, PatchTable, apply, replaced_by
from ..device.properties import capabilities
from ..triton import release
from ..triton.compiled_kernel import emit_load_events
from ..triton.metadata import DECISION_KEY
from . import rocm
from .kernel import Kernel
from .target import INTEL_MODULE, target_of

Grid = tuple[int, ...]


class Executable(Protocol):
    def launch(self, grid: Grid, values: tuple[Any, ...]) -> None:
        """`values` has one for each name in the kernel's signature."""


def _launch(
    grid_x: int,
    grid_y: int,
    grid_z: int,
    stream: object,
    function: Executable,
    metadata: object,
    launch_metadata: object,
    enter_hook: Any,
    exit_hook: Any,
    *values: Any,
) -> None:
    """Triton's launcher protocol."""
    if enter_hook is not None:
        enter_hook(launch_metadata)
    function.launch(tuple(map(operator.index, (grid_x, grid_y, grid_z))), values)
    if exit_hook is not None:
        exit_hook(launch_metadata)


class OfflineDriver:
    """`executor` makes an executable of each loaded kernel. Without one, launches do nothing."""

    def __init__(
        self, simulation: Simulation, executor: Callable[[Kernel], Executable] | None = None
    ) -> None:
        self.simulation, self.executor = simulation, executor
        self.utils = self
        # The kernel set reads this.
        self.takes_cpu_tensors = simulation.any_device
        self._target = target_of(simulation.product)
        self._max_work_items = capabilities(simulation.product)["max_work_group_size"]

    def activate(self) -> None:
        from triton.compiler import compiler
        from triton.runtime import driver

        _attach()
        # Later releases remember the limit of the driver that came before.
        if hasattr(compiler, "max_shared_mem"):
            compiler.max_shared_mem.cache_clear()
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

        return torch.device(self.simulation.device_type, 0)

    def get_device_interface(self) -> Any:
        import torch

        return getattr(torch, self.simulation.device_type)

    def get_empty_cache_for_benchmark(self) -> Any:
        import torch

        return torch.empty(0, dtype=torch.int, device=self.get_active_torch_device())

    def clear_cache(self, cache: Any) -> None:
        """There is no GPU cache to flush."""

    def get_device_properties(self, device: int) -> dict[str, Any]:
        product = self.simulation.product
        return {
            "max_shared_mem": product.device.shared_memory_bytes,
            "multiprocessor_count": product.xe_cores,
            # As the real driver answers when it has no hardware to ask.
            "sm_clock_rate": 0,
            "mem_clock_rate": 0,
            "mem_bus_width": 64,
            "max_work_group_size": self._max_work_items,
            "sub_group_sizes": product.device.simd_widths,
        }

    def get_benchmarker(self) -> Callable[..., Any]:
        """No time here says anything of a GPU, so each config runs once and all tie."""

        def run_once(call: Callable[[], object], quantiles: Any = None, **_: Any) -> Any:
            call()
            return [1.0] * len(quantiles) if quantiles else 1.0

        return run_once

    def launcher_cls(self, source: Any, metadata: Any) -> Callable[..., None]:
        return _launch if self.executor else lambda *arguments: None

    def load_binary(self, name: str, binary: bytes, *rest: Any) -> tuple[Any, ...]:
        """Module, function, registers, spills and, from 3.4, the work-group limit."""
        import triton

        handles = (name, name, 0, 0)
        # The limit came to Intel's loader with a fourth argument, and to the others' with `knobs`.
        is_other = isinstance(self.simulation.device, OtherGpu)
        has_limit = hasattr(triton, "knobs") if is_other else len(rest) > 3
        return (*handles, self._max_work_items) if has_limit else handles

    def wait(self) -> None:
        """A launch has ended when it returns."""

    def unload_module(self, module: object) -> None:
        """There is nothing to release."""


def _finish_loading(kernel: Any) -> None:
    """`load_binary` is shown neither a kernel's spills nor the IR that the CPU device needs."""
    from triton.runtime import driver

    if not isinstance(getattr(driver.active, "simulation", None), Simulation):
        return
    if decision := getattr(kernel.metadata, DECISION_KEY, None):
        kernel.n_spills = release.installed().n_spills(decision["spill_bytes"], decision["simd"])
    if driver.active.executor:
        kernel.function = driver.active.executor(Kernel(kernel))


@functools.cache
def _attach() -> None:
    emit_load_events()
    events.kernel_loaded.listeners.insert(0, _finish_loading)


def _inactive(backend: Any) -> Any:
    driver = type("Inactive", (backend.driver,), {"is_active": staticmethod(lambda: False)})
    return dataclasses.replace(backend, driver=driver)


def table(vendor: str = "intel", driver: type[OfflineDriver] = OfflineDriver) -> PatchTable:
    drivers = (
        Patch(
            f"triton.backends:backends.{name}",
            functools.partial(dataclasses.replace, driver=driver) if name == vendor else _inactive,
            "exactly one driver is active, whatever cards the machine has",
            optional=True,
        )
        for name in ("intel", "nvidia", "amd")
    )
    extensions = Patch(
        f"{INTEL_MODULE}.query_device_extensions",
        replaced_by(lambda device_id: {}),
        "for Inductor's targets it would ask SYCL what their properties say already",
        optional=True,
        takes="device_id",
    )
    return PatchTable("Triton's drivers, with a simulated GPU", (*drivers, extensions))


def install(simulation: Simulation, executor: Callable[[Kernel], Executable] | None) -> None:
    """Make the simulated GPU's driver the only active one. Triton must have been imported."""

    class Driver(OfflineDriver):
        """Inductor makes a backend's driver anew, with no arguments."""

        def __init__(self) -> None:
            super().__init__(simulation, executor)

    Driver().activate()
    apply(table(getattr(simulation.device, "package", "intel"), Driver).patches)
    apply(rocm.patches_for(simulation.device))
