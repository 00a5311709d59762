"""Whether a second build may run beside the first without taking a core from other work."""

from __future__ import annotations

import os
import sys
from pathlib import Path

_LOAD_FILE = Path("/proc/loadavg")


def usable_cores() -> int:
    """The cores this process may run on, within its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return max(1, min(cores or 1, int(quota) // int(period)))
    except (OSError, ValueError):
        return cores or 1


def _is_pool_worker() -> bool:
    """Inductor's compile workers, however started, and the tools' are already one to a core."""
    if "_TRITON_GRF_WORKER" in os.environ:
        return True
    multiprocessing = sys.modules.get("multiprocessing")
    return multiprocessing is not None and multiprocessing.parent_process() is not None


def has_spare_core() -> bool:
    if _is_pool_worker():
        return False
    try:
        # The fourth field counts the threads that are runnable now, this one included.
        runnable = int(_LOAD_FILE.read_text().split()[3].partition("/")[0])
    except (OSError, ValueError, IndexError):
        return False
    return max(runnable, 1) < usable_cores()
