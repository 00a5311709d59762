"""Finds the GPU that a backend compiles for in the device table, or describes it."""

from __future__ import annotations

import re
from typing import Any

from ..._core.devices import Device, find_device
from ..._core.products import INTEL_PRODUCTS

# The table's name and ocloc's, by the major and minor number of the graphics IP.
_BY_IP_VERSION = {
    (12, 55): ("dg2", "dg2-g10"),
    (12, 56): ("dg2", "dg2-g11"),
    (12, 57): ("dg2", "dg2-g12"),
    (12, 60): ("pvc", "pvc"),
    (12, 61): ("pvc", "pvc-vg"),
    (12, 70): ("mtl", "mtl-u"),
    (12, 71): ("mtl", "mtl-h"),
    (12, 74): ("arl-h", "arl-h"),
    (20, 1): ("bmg", "bmg-g21"),
    (20, 2): ("bmg", "bmg-g31"),
    (20, 4): ("lnl", "lnl"),
    (30, 0): ("ptl", "ptl-h"),
    (30, 1): ("ptl", "ptl-u"),
    (30, 3): ("wcl", "wcl"),
    (30, 4): ("nvl-s", "nvl-s"),
    (30, 5): ("nvl-u", "nvl-u"),
    (35, 10): ("nvl-p", "nvl-p"),
    (35, 11): ("cri", "cri"),
}
_FIRST_WITH_LARGE_MODE = (12, 50)
_FIRST_THAT_PICKS_GRF = (30,)
_LEAST_SHARED_BYTES = 64 * 1024
# The driver does not report its limit, so only it and the compiler refuse a kernel.
_NO_LIMIT_BYTES = 1 << 32
# From 3.7.1, and before.
BLOCK_IO_KEYS = ("has_2d_block_io", "has_subgroup_2d_block_io")


def ip_version(architecture: object) -> tuple[int, int, int] | None:
    """SYCL's id of an Intel GPU is its IP version shifted by a byte. `unknown` is far higher."""
    if type(architecture) is not int or not 0 < architecture >> 30 < 256:
        return None
    return architecture >> 30, architecture >> 22 & 0xFF, architecture >> 8 & 0x3F


def die_of(properties: dict[str, Any]) -> tuple[int, int] | None:
    """The major and minor number of the GPU's IP version, which decide what binaries it takes."""
    if version := ip_version(properties.get("architecture")):
        return version[:2]
    # SYCL cannot place a GPU that is newer than itself, or whose driver is too old to say.
    if found := re.fullmatch(r"([1-9]\d)\.(\d+)\.\d+", str(properties.get("version"))):
        return int(found[1]), int(found[2])
    cards = (card for card in INTEL_PRODUCTS.values() if card.pci_id == properties.get("device_id"))
    return next((card.ip_version[:2] for card in cards), None)


def ocloc_name(version: tuple[int, int, int]) -> str:
    """For a GPU in the table, the name by which ocloc builds for this very IP version."""
    return _BY_IP_VERSION[version[:2]][1]


def _as_reported(name: str, properties: dict[str, Any], picks_grf: bool) -> Device:
    widths = tuple(properties.get("sub_group_sizes") or (16, 32))
    cores = properties.get("gpu_subslice_count") or 1
    return Device(
        name,
        (),
        cores,
        register_bytes=4 * min(widths),
        eus_per_core=(properties.get("gpu_eu_count") or 8 * cores) // cores,
        simd_widths=widths,
        compiler_picks_grf=picks_grf,
        has_dpas=bool(properties.get("has_subgroup_matrix_multiply_accumulate")),
        has_2d_block_io=any(map(properties.get, BLOCK_IO_KEYS)),
        has_fp64=bool(properties.get("has_fp64")),
        shared_memory_bytes=properties.get("local_mem_size") or _LEAST_SHARED_BYTES,
        scratch_bytes_per_thread=_NO_LIMIT_BYTES,
        max_work_items=properties.get("max_work_group_size") or Device.max_work_items,
        is_listed=False,
    )


def identify(arch: str, properties: dict[str, Any]) -> tuple[Device | None, str]:
    """The device, and the name that ocloc knows this very GPU by. `arch` is Triton's name for it.

    Each Triton names only the GPUs that were out before it, and not all of those. One that the
    table lacks too is described from `properties`. None is a GPU with no large mode.
    """
    if device := find_device(arch):
        return device, arch
    version = ip_version(properties.get("architecture"))
    if version and (names := _BY_IP_VERSION.get(version[:2])):
        return find_device(names[0]), names[1]
    if version and version < _FIRST_WITH_LARGE_MODE:
        return None, arch
    device_id = properties.get("device_id")
    pci_id = f"0x{device_id:04x}" if type(device_id) is int else ""
    if device := find_device(pci_id) or find_device(properties.get("name") or ""):
        return device, pci_id or device.name
    if arch in ("", "unknown"):
        arch = ".".join(map(str, version)) if version else pci_id or "unknown"
    # What SYCL cannot place is newer than SYCL.
    return _as_reported(arch, properties, not version or version >= _FIRST_THAT_PICKS_GRF), arch


def device_of(backend: Any) -> tuple[Device | None, str]:
    """`identify` for the GPU that a backend compiles for."""
    return identify(getattr(backend, "device_arch", None) or "", backend.target.arch)
