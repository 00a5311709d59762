"""Gives torch the simulated GPU, step by step as the program imports it."""

from __future__ import annotations

import functools
import logging
import sys
from typing import Any

from ..._core.errors import ToolError
from ..._core.simulation import Simulation
from ..._patching.imports import around_import, when_imported
from ..inductor.patching import patch_on_import
from . import native, runtime, storages, strict


def _finish(simulation: Simulation, torch: Any) -> None:
    from . import kernels

    kernels.supply(simulation.device_type)
    # Torch would otherwise ask the management library, which counts the machine's real GPUs.
    getattr(torch, simulation.device_type)._cached_device_count = 1
    # An XPU build of torch comes with SYCL, and says so on standard error if it is gone.
    logging.getLogger("torch.utils.cpp_extension").addFilter(
        lambda record: "SYCL_HOME" not in str(record.msg)
    )
    if simulation.device_type == "cuda":
        patch_on_import(storages.TABLE)
    if simulation.any_device:
        from . import any_device

        any_device.install(simulation)
    else:
        patch_on_import(strict.table(simulation.absent_device_type))


def install(simulation: Simulation) -> None:
    if "torch._C" in sys.modules:
        raise ToolError(
            "torch was imported before triton-grf could give it a GPU: remove the `.pth` file "
            "that imports it as Python starts"
        )
    around_import(
        "torch._C",
        functools.partial(native.install, simulation),
        functools.partial(runtime.supply, simulation=simulation),
    )
    when_imported("torch", functools.partial(_finish, simulation))
