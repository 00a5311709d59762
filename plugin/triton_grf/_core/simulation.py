"""Describes the simulated GPU that a program is given in place of a real one."""

from __future__ import annotations

import functools
import os
from dataclasses import dataclass

from .devices import Device
from .products import Product, require_product
from .tool_variables import ANY_DEVICE_VARIABLE, EXECUTE_VARIABLE, OFFLINE_VARIABLE
from .vendors import OtherGpu

ANY_DEVICE_HINT = "For code that is not yet ported, give triton-grf the option --any-device."


@dataclass(frozen=True)
class Simulation:
    # The value of `--device`.
    name: str
    # Its kernels execute on the CPU device. Otherwise a launch does nothing.
    executes: bool = False
    # CUDA and CPU tensors are taken for the GPU's.
    any_device: bool = False

    @functools.cached_property
    def product(self) -> Product:
        return require_product(self.name)

    @property
    def device(self) -> Device:
        return self.product.device

    @property
    def device_type(self) -> str:
        """Torch's name for the kind of device, which is `cuda` for AMD's GPUs too."""
        return "cuda" if isinstance(self.device, OtherGpu) else "xpu"

    @property
    def absent_device_type(self) -> str:
        return "cuda" if self.device_type == "xpu" else "xpu"

    def variables(self) -> dict[str, str]:
        """The environment variables that give a program this GPU."""
        switches = {EXECUTE_VARIABLE: self.executes, ANY_DEVICE_VARIABLE: self.any_device}
        return {OFFLINE_VARIABLE: self.name, **{name: "1" for name, on in switches.items() if on}}


@functools.cache
def of_this_process() -> Simulation | None:
    if name := os.environ.get(OFFLINE_VARIABLE):
        return Simulation(name, EXECUTE_VARIABLE in os.environ, ANY_DEVICE_VARIABLE in os.environ)
    return None
