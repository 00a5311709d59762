"""A target and a driver that let Triton compile for an Intel GPU that is not there."""

from __future__ import annotations

import os
import zlib
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from .._devices import DEVICES, SMALL_GRF, Device
from .._errors import ToolError
from .._vendors import OtherGpu
from . import release

# Set by `triton-grf run` and `report` to a device's name: CPU tensors then stand for that GPU's.
OFFLINE_VARIABLE = "_TRITON_GRF_OFFLINE"
_OFFLINE_KEY = "triton_grf_offline"
# Triton takes anything below 1.6.35096 for a long-term-support driver and avoids newer features.
_ROLLING_DRIVER_VERSION = "1.15.39122"
_DEFAULT_SIMD = 32


def _architecture_id(device: Device) -> int:
    """Triton memoises a backend class per id, so each device needs one of its own."""
    return zlib.crc32(device.name.encode())


def _arch_name(device: Device) -> str:
    return device.name.replace("-", "_")


def _teach_architectures() -> None:
    """Answer Triton's architecture query for our ids, which it would ask of a SYCL helper."""
    backend = release.intel_backend()
    if backend is None:
        raise ToolError(
            "the installed Triton has no Intel backend: install triton-xpu in place of triton "
            "(see `triton-grf doctor`)"
        )
    names = release.names_of(backend)
    build_helper = names["compile_module_from_src"]
    if getattr(build_helper, _OFFLINE_KEY, False):
        return
    ours = {_architecture_id(device): _arch_name(device) for device in DEVICES}

    def build_lazily(*args: Any, **kwargs: Any) -> Any:
        if kwargs.get("name", args[-1] if args else None) != "arch_utils":
            return build_helper(*args, **kwargs)
        return SimpleNamespace(
            parse_device_arch=lambda architecture: (
                ours.get(architecture)
                or build_helper(*args, **kwargs).parse_device_arch(architecture)
            )
        )

    setattr(build_lazily, _OFFLINE_KEY, True)
    names["compile_module_from_src"] = build_lazily


def capabilities(device: Device) -> dict[str, Any]:
    """What `torch.xpu.get_device_capability` and Triton would report, in every release's keys."""
    return {
        "name": f"Intel {device.name} (offline)",
        "arch": _arch_name(device),
        "architecture": _architecture_id(device),
        "driver_version": _ROLLING_DRIVER_VERSION,
        "gpu_eu_count": device.xe_cores * device.eus_per_core,
        "gpu_subslice_count": device.xe_cores,
        "max_work_group_size": device.max_warps(SMALL_GRF, _DEFAULT_SIMD) * _DEFAULT_SIMD,
        "max_num_sub_groups": device.max_warps(SMALL_GRF, min(device.simd_widths)),
        "sub_group_sizes": list(device.simd_widths),
        "core_clock_rate": 0,
        "has_fp64": device.has_fp64,
        "has_subgroup_matrix_multiply_accumulate": device.has_dpas,
        "has_subgroup_matrix_multiply_accumulate_tensor_float32": device.has_2d_block_io,
        "has_subgroup_2d_block_io": device.has_2d_block_io,
        "has_2d_block_io": device.has_2d_block_io,
        "has_bfloat16_conversions": device.has_dpas,
        "has_bfloat16_conversion": device.has_dpas,
        "__intel_already_queried_extensions__": True,
        _OFFLINE_KEY: True,
    }


def target_for(device: Device) -> Any:
    """A `GPUTarget` that `triton.compile` accepts with no GPU and no SYCL runtime."""
    from triton.backends import backends
    from triton.backends.compiler import GPUTarget

    if isinstance(device, OtherGpu):
        if device.package == "amd":
            # Nothing will run the binary, and older releases need ROCm's linker to make or hash it.
            backend = backends["amd"].compiler
            backend.make_hsaco = staticmethod(lambda *arguments: b"")
            backend.hash = lambda self: f"unlinked-{self.target}"
        return GPUTarget(device.backend, device.arch, device.lanes)
    _teach_architectures()
    return GPUTarget("xpu", capabilities(device), _DEFAULT_SIMD)


def is_offline(target: Any) -> bool:
    """Whether `target` came from `target_for`. Such kernels are always built natively."""
    return isinstance(target.arch, dict) and _OFFLINE_KEY in target.arch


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
        from triton.runtime import driver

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
