"""Calculates the percentage of a core's thread slots that whole work-groups can fill."""

from __future__ import annotations

from .devices import Device

SHARED_MEMORY = "shared memory"


def occupancy(
    device: Device, grf: int, num_warps: int, shared_bytes: int
) -> tuple[int, str | None]:
    """The percentage, and what keeps it from being higher."""
    slots, resident = (device.threads_per_eu(n) * device.eus_per_core for n in (1, grf))
    groups, limit = resident // num_warps, "registers" if resident < slots else "work-group size"
    if shared_bytes and device.shared_memory_bytes // shared_bytes < groups:
        groups, limit = device.shared_memory_bytes // shared_bytes, SHARED_MEMORY
    percent = round(100 * groups * num_warps / slots)
    return percent, limit if percent < 100 else None
