"""Calculates the percentage of a core's thread slots that whole work-groups can fill."""

from __future__ import annotations

from .devices import Device

SHARED_MEMORY = "shared memory"


def _groups_by_threads(device: Device, grf: int, num_warps: int) -> int:
    return device.threads_per_eu(grf) * device.eus_per_core // num_warps


def resident_groups(device: Device, grf: int, num_warps: int, shared_bytes: int) -> int:
    """The work-groups that one core holds at once."""
    groups = _groups_by_threads(device, grf, num_warps)
    return min(groups, device.shared_memory_bytes // shared_bytes) if shared_bytes else groups


def occupancy(
    device: Device, grf: int, num_warps: int, shared_bytes: int
) -> tuple[int, str | None]:
    """The percentage, and what keeps it from being higher."""
    groups = resident_groups(device, grf, num_warps, shared_bytes)
    has_fewer_threads = device.threads_per_eu(grf) < device.threads_per_eu(1)
    limit = "registers" if has_fewer_threads else "work-group size"
    if groups < _groups_by_threads(device, grf, num_warps):
        limit = SHARED_MEMORY
    percent = round(100 * groups * num_warps / (device.threads_per_eu(1) * device.eus_per_core))
    return percent, limit if percent < 100 else None
