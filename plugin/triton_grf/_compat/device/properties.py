"""What torch and Triton report of a GPU."""

from __future__ import annotations

import uuid
from typing import Any

from ..._core.devices import SMALL_GRF
from ..._core.products import Product
from ..._core.vendors import OtherGpu
from ..triton.targets import OFFLINE_KEY

DEFAULT_SIMD = 32
# Triton gives a long-term-support driver, one below 1.6.35096+9, no predicated IO, bf16 arithmetic
# or rounded division. 3.7.0 also takes a version with no `+BUILD` for one.
_ROLLING_DRIVER_VERSION = "1.15.39122+1"
# Not the card's own. Timers flush this much, and no time means anything here.
_CACHE_BYTES = 4 << 20


def memory_bytes(product: Product) -> int:
    if product.memory_gib is None:
        import psutil

        return int(psutil.virtual_memory().total)
    return product.memory_gib << 30


def architecture_id(product: Product) -> int:
    """SYCL's id of an Intel GPU, which is its IP version shifted by a byte."""
    major, minor, revision = product.ip_version
    return (major << 22 | minor << 14 | revision) << 8


def capabilities(product: Product) -> dict[str, Any]:
    """What Triton's backend reads of an Intel GPU, in every release's keys.

    Triton also reads keys for 16-bit atomics and for Crescent Island's fp8, fp4, scaled DPAS and
    256-byte accesses. Neither PyTorch nor Triton's driver sets them on any GPU, so they are absent.
    """
    device = product.device
    return {
        "name": product.name,
        "arch": device.name.replace("-", "_"),
        "architecture": architecture_id(product),
        "driver_version": _ROLLING_DRIVER_VERSION,
        "gpu_eu_count": product.xe_cores * device.eus_per_core,
        "gpu_subslice_count": product.xe_cores,
        "max_work_group_size": device.max_warps(SMALL_GRF, DEFAULT_SIMD) * DEFAULT_SIMD,
        "max_num_sub_groups": device.max_warps(SMALL_GRF, min(device.simd_widths)),
        "sub_group_sizes": list(device.simd_widths),
        # In kHz, and nominal. With none, Triton aborts on a kernel that reads the clock.
        "core_clock_rate": 2_000_000,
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


def _of_xpu(product: Product) -> dict[str, Any]:
    return {
        **capabilities(product),
        "platform_name": "Intel(R) oneAPI Unified Runtime over Level-Zero",
        "vendor": "Intel(R) Corporation",
        "type": "gpu",
        "device_id": product.pci_id,
        "version": ".".join(map(str, product.ip_version)),
        "max_compute_units": product.xe_cores * product.device.eus_per_core,
        "local_mem_size": product.device.shared_memory_bytes,
        "last_level_cache_size": _CACHE_BYTES,
        "has_fp16": True,
        "has_atomic64": True,
        "has_subgroup_matrix_multiply_accumulate_tf32": product.device.has_2d_block_io,
        "is_integrated_gpu": product.device.name not in ("dg2", "pvc", "bmg", "cri"),
    }


def _of_cuda(product: Product, gpu: OtherGpu) -> dict[str, Any]:
    is_amd = gpu.backend == "hip"
    return {
        "name": product.name,
        "major": 9,
        "minor": 4 if is_amd else 0,
        "gcnArchName": gpu.arch if is_amd else product.name,
        "multi_processor_count": gpu.xe_cores,
        "warp_size": gpu.lanes,
        "max_threads_per_block": gpu.max_work_items,
        "max_threads_per_multi_processor": gpu.eus_per_core * gpu.warps_per_scheduler * gpu.lanes,
        "regs_per_multiprocessor": gpu.registers_per_core,
        **_cuda_memory(gpu.shared_memory_bytes),
    }


def _cuda_memory(shared_bytes: int) -> dict[str, Any]:
    shared = ("per_block", "per_block_optin", "per_multiprocessor")
    return {
        **{f"shared_memory_{scope}": shared_bytes for scope in shared},
        "L2_cache_size": _CACHE_BYTES,
        "is_integrated": 0,
        "is_multi_gpu_board": 0,
        "clock_rate": 0,
    }


def of_gpu(product: Product) -> dict[str, Any]:
    """The fields of `get_device_properties()`."""
    gpu = product.device
    return {
        **(_of_cuda(product, gpu) if isinstance(gpu, OtherGpu) else _of_xpu(product)),
        "total_memory": memory_bytes(product),
        "uuid": uuid.UUID(int=product.pci_id),
        # As Intel's driver answers when it has no hardware to ask.
        "memory_clock_rate": 0,
        "memory_bus_width": 64,
    }


def of_any(product: Product) -> dict[str, Any]:
    """The fields of both vendors, for code that takes the GPU for the other vendor's.

    An XPU is shown as Ampere: such code then uses bfloat16, and nothing of later NVIDIA parts.
    """
    return {
        **_of_xpu(product),
        **_cuda_memory(product.device.shared_memory_bytes),
        "major": 8,
        "minor": 0,
        "gcnArchName": product.name,
        "multi_processor_count": product.xe_cores,
        "warp_size": DEFAULT_SIMD,
        "max_threads_per_block": product.device.max_work_items,
        **of_gpu(product),
    }
