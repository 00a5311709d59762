"""Finds the GPU that a backend compiles for in the device table."""

from __future__ import annotations

from typing import Any

from .._core.devices import Device, find_device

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
    (35, 11): ("cri", "cri"),
}


def _ip_version(architecture: object) -> tuple[int, int]:
    """SYCL's id of an Intel GPU holds the major number from bit 30 and the minor from bit 22."""
    return (architecture >> 30, architecture >> 22 & 0xFF) if type(architecture) is int else (0, 0)


def device_of(backend: Any) -> tuple[Device | None, str]:
    """The table's entry, and the name that ocloc knows this very GPU by.

    Each Triton names only the GPUs that were out before it, and not all of those.
    """
    arch = getattr(backend, "device_arch", None) or ""
    if device := find_device(arch):
        return device, arch
    properties = backend.target.arch
    if names := _BY_IP_VERSION.get(_ip_version(properties.get("architecture"))):
        return find_device(names[0]), names[1]
    device = find_device(properties.get("name") or "")
    return device, device.name if device else arch
