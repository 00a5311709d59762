"""Loads the device's C++ half, and calls it."""

from __future__ import annotations

import ctypes
import functools
from ctypes import c_bool, c_char_p, c_size_t, c_void_p

from ..._core.simulation import Simulation
from ..packages import folder_of
from .build import require_library
from .properties import memory_bytes


@functools.cache
def _library() -> ctypes.PyDLL:
    # The build's own hooks and kernels are registered first, so that ours take their place.
    ctypes.CDLL(f"{folder_of('torch')}/lib/libtorch.so")
    library = ctypes.PyDLL(str(require_library()))
    for name, result, parameters in (
        ("install", None, [c_bool, c_size_t, *[c_bool] * 4]),
        ("use_cpu_kernel", None, [c_char_p]),
        ("start", None, []),
        ("in_bad_fork", c_bool, []),
        ("is_accessible", c_bool, [c_void_p]),
    ):
        function = getattr(library, name)
        function.restype, function.argtypes = result, parameters
    return library


def install(simulation: Simulation) -> None:
    """Register the device. Call before `torch._C` is imported, which looks its hooks up once."""
    product = simulation.product
    _library().install(
        simulation.device_type == "cuda",
        memory_bytes(product),
        product.memory_gib is not None and not simulation.any_device,
        product.device.has_fp64,
        simulation.executes,
        simulation.any_device,
    )


def use_cpu_kernel(operator: str) -> None:
    _library().use_cpu_kernel(operator.encode())


def start() -> None:
    """Mark the GPU as started, so that a forked child cannot use it."""
    _library().start()


def is_in_bad_fork() -> bool:
    return bool(_library().in_bad_fork())


def is_accessible(address: int) -> bool:
    """True if the address is in the GPU's memory or in pinned memory. False without torch."""
    return bool(_library.cache_info().currsize and _library().is_accessible(address))
