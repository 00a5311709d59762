"""A target for which Triton compiles as it would for an Intel GPU that is not there."""

from __future__ import annotations

import zlib
from types import SimpleNamespace
from typing import Any

from .._core.devices import DEVICES, SMALL_GRF, Device
from .._core.errors import ToolError
from .._triton import release
from .._triton.targets import OFFLINE_KEY
from .vendors import OtherGpu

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
    if getattr(build_helper, OFFLINE_KEY, False):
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

    setattr(build_lazily, OFFLINE_KEY, True)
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
        OFFLINE_KEY: True,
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
