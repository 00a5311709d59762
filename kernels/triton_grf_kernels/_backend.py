"""Finds the backend that runs on a device, and the device properties that choose a tile."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any, Literal

import torch

from ._compat import chosen_driver

BackendName = Literal["xpu", "cuda", "rocm", "reference"]

_CPU = torch.device("cpu")


@dataclass(frozen=True, eq=False)
class Backend:
    """A device's properties. Each device has one object, so hashing by identity is enough."""

    name: BackendName
    device: torch.device
    # "sm_90", "gfx942" and so on. Intel has two: "xe_hpg" (32-byte registers, as dg2) and
    # "xe_hpc" (64-byte registers, DPAS and 2D block loads: pvc, bmg and later).
    arch: str = ""
    # Xe-cores, streaming multiprocessors or compute units.
    cores: int = 1
    # False for CPU tensors, also when a simulated GPU accepts them.
    has_vendor_library: bool = False

    def widens_for_dot(self, dtype: torch.dtype) -> bool:
        """True if `tl.dot` needs fp32: without DPAS, triton-xpu 3.3 converts bf16 through fp16."""
        return self.arch == "xe_hpg" and dtype == torch.bfloat16


def _intel(device: torch.device, simd_widths: tuple[int, ...], xe_cores: int) -> Backend:
    arch = "xe_hpg" if 8 in simd_widths else "xe_hpc"
    return Backend("xpu", device, arch, xe_cores, device != _CPU)


_PLAIN_CPU = Backend("reference", _CPU)


@functools.lru_cache(maxsize=16)
def _backend_of_driver(active: Any) -> Backend:
    """The backend of CPU tensors, which the driver of `triton-grf run --any-device` accepts."""
    if not getattr(active, "takes_cpu_tensors", False):
        return _PLAIN_CPU
    target = active.get_current_target()
    cores = active.utils.get_device_properties(active.get_current_device())["multiprocessor_count"]
    if target.backend == "xpu":
        return _intel(_CPU, tuple(target.arch["sub_group_sizes"]), cores)
    if target.backend == "hip":
        return Backend("rocm", _CPU, target.arch, cores)
    return Backend("cuda", _CPU, f"sm_{target.arch}", cores)


def _cpu_backend() -> Backend:
    active = chosen_driver()
    return _PLAIN_CPU if active is None else _backend_of_driver(active)


@functools.cache
def _other_backend(device: torch.device) -> Backend:
    if device.type == "xpu":
        found = torch.xpu.get_device_properties(device)
        return _intel(device, tuple(found.sub_group_sizes), found.gpu_subslice_count)
    if device.type != "cuda":
        return Backend("reference", device)
    found = torch.cuda.get_device_properties(device)
    if torch.version.hip:
        return Backend(
            "rocm", device, found.gcnArchName.split(":")[0], found.multi_processor_count, True
        )
    return Backend(
        "cuda", device, f"sm_{found.major}{found.minor}", found.multi_processor_count, True
    )


def backend_of(device: torch.device) -> Backend:
    """The backend for a tensor's device. A GPU's `device` must have an index, as a tensor's has."""
    return _cpu_backend() if device == _CPU else _other_backend(device)


def default_device() -> torch.device:
    """The current XPU, else the current CUDA or ROCm device, else the CPU."""
    for kind in ("xpu", "cuda"):
        if getattr(torch, kind).is_available():
            return resolve_device(kind)
    return _CPU


def resolve_device(device: torch.device | str | torch.Tensor | None) -> torch.device:
    """The `torch.device` that a tensor on `device` would have, including its index."""
    if device is None:
        return default_device()
    if isinstance(device, torch.Tensor):
        return device.device
    named = torch.device(device)
    if named.type not in ("xpu", "cuda"):
        return _CPU if named.type == "cpu" else named
    runtime = getattr(torch, named.type)
    if not runtime.is_available():
        raise ValueError(f"PyTorch finds no {named.type} device: name another, or none")
    return torch.device(named.type, runtime.current_device()) if named.index is None else named


def backend(device: torch.device | str | torch.Tensor | None = None) -> BackendName:
    """The backend of a device or tensor: "xpu", "cuda", "rocm", or "reference" (plain PyTorch).

    The default is `default_device()`.
    """
    return backend_of(resolve_device(device)).name
