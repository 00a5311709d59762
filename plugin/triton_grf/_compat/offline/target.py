"""A target for which Triton compiles as it would for an Intel GPU that is not there."""

from __future__ import annotations

import functools
import zlib
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from ..._core.devices import DEVICES, SMALL_GRF, Device
from ..._core.errors import ToolError
from ..._core.vendors import OtherGpu
from ..._patching.patches import Layer, Patch, apply, around
from ..triton import release
from ..triton.targets import OFFLINE_KEY

# Triton gives a long-term-support driver, one below 1.6.35096+9, no predicated IO, bf16 arithmetic
# or rounded division. 3.7.0 also takes a version with no `+BUILD` for one.
_ROLLING_DRIVER_VERSION = "1.15.39122+1"
_DEFAULT_SIMD = 32


def _architecture_id(device: Device) -> int:
    """Triton memoises a backend class per id, so each device needs one of its own."""
    return zlib.crc32(device.name.encode())


def _arch_name(device: Device) -> str:
    return device.name.replace("-", "_")


def _answering_for_our_ids(build_helper: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    if kwargs.get("name", args[-1] if args else None) != "arch_utils":
        return build_helper(*args, **kwargs)
    ours = {_architecture_id(device): _arch_name(device) for device in DEVICES}
    return SimpleNamespace(
        parse_device_arch=lambda architecture: (
            ours.get(architecture) or build_helper(*args, **kwargs).parse_device_arch(architecture)
        )
    )


# Up to 3.3 the backend's module is not in `sys.modules`, so a function leads to it.
LAYER = Layer(
    "Triton, for a GPU that is not there",
    (
        Patch(
            "triton.backends:backends.intel.compiler.parse_target.__globals__"
            ".compile_module_from_src",
            around(_answering_for_our_ids),
            "the name of an architecture is otherwise asked of a helper that needs SYCL to build",
        ),
    ),
)


@functools.cache
def _teach_architectures() -> None:
    if release.intel_backend() is None:
        raise ToolError(
            "the installed Triton has no Intel backend: install triton-xpu in place of triton "
            "(see `triton-grf doctor`)"
        )
    apply(LAYER.patches)


def capabilities(device: Device) -> dict[str, Any]:
    """What `torch.xpu.get_device_capability` and Triton would report, in every release's keys.

    Triton also reads keys for 16-bit atomics and for Crescent Island's fp8, fp4, scaled DPAS and
    256-byte accesses. Neither PyTorch nor Triton's driver sets them on any GPU, so they are absent.
    """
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
        # Triton asks for an extension of this name, and the driver calls it `..._tf32`.
        "has_subgroup_matrix_multiply_accumulate_tensor_float32": False,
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
