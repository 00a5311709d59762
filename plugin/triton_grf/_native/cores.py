"""How many builds may run at once without taking a core from other work."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from .._core import context, signals
from .._core.tool_variables import WORKER_VARIABLE

_LOAD_FILE = Path("/proc/loadavg")
_OWN_GROUPS_FILE = Path("/proc/self/cgroup")
_GROUPS_FOLDER = Path("/sys/fs/cgroup")
# By these, launchers tell each process how many like it run on this machine.
_RANK_VARIABLES = (
    "LOCAL_WORLD_SIZE",
    "OMPI_COMM_WORLD_LOCAL_SIZE",
    "MPI_LOCALNRANKS",
    "PALS_LOCAL_SIZE",
    "SLURM_STEP_TASKS_PER_NODE",
    "PYTEST_XDIST_WORKER_COUNT",
)
_BYTES_PER_BUILD = 1 << 30
_ALWAYS_AFFORDABLE = 2


def _own_groups(controller: str) -> Iterator[Path]:
    """This process's control group and those above it, in either version of the hierarchy."""
    with signals.suppress(OSError, ValueError):
        for line in _OWN_GROUPS_FILE.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                group = Path(name.lstrip("/"))
                yield from (_GROUPS_FOLDER / controllers / at for at in (group, *group.parents))


def _limits(controller: str, *file_sets: tuple[str, ...]) -> Iterator[list[int]]:
    """The numbers in each set of files, for each group that sets such a limit."""
    for group in _own_groups(controller):
        for names in file_sets:
            with signals.suppress(OSError, ValueError):
                words = " ".join((group / name).read_text() for name in names).split()
                if min(numbers := list(map(int, words))) > 0:
                    yield numbers


def _allowed_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _granted_cores() -> int:
    """The cores that the machine, or the container's quota, has for all of a job's processes."""
    quotas = _limits("cpu", ("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us"))
    return min([os.cpu_count() or 1, *(quota[0] // quota[-1] for quota in quotas)])


def usable_cores() -> int:
    """The cores this process may run on, within its container's quota."""
    return max(1, min(_allowed_cores(), _granted_cores()))


def _local_ranks() -> int:
    counts = (re.match(r"\s*([0-9]{1,6})", os.environ.get(name, "")) for name in _RANK_VARIABLES)
    return max([1, *(int(count[1]) for count in counts if count)])


def _memory_bytes() -> int:
    import psutil

    limits = _limits("memory", ("memory.max",), ("memory.limit_in_bytes",))
    return min([psutil.virtual_memory().available, *(limit[0] // 2 for limit in limits)])


def most_builds() -> int:
    """How many builds this process may run at once: its rank's share of cores and memory."""
    ranks, allowed = _local_ranks(), _allowed_cores()
    # A launcher that has bound each rank to a few cores has already shared them out.
    is_bound = allowed * ranks <= (os.cpu_count() or 1)
    share = min(allowed if is_bound else allowed // ranks, _granted_cores() // ranks)
    if share > _ALWAYS_AFFORDABLE:
        affordable = _memory_bytes() // (ranks * _BYTES_PER_BUILD)
        share = min(share, max(affordable, _ALWAYS_AFFORDABLE))
    return max(1, share)


def _runnable_threads() -> int | None:
    """How many threads of the whole machine are runnable now, the caller included."""
    try:
        return max(1, int(_LOAD_FILE.read_text().split()[3].partition("/")[0]))
    except (OSError, ValueError, IndexError) as error:
        signals.reraise(error)
        return None


def idle_cores() -> int:
    """How many cores of the machine are idle. If that is unknown, all but the caller's.

    A pool's workers cannot count each other, so for them all runnable threads count against the
    limit that they share.
    """
    runnable = _runnable_threads()
    if _is_pool_worker():
        return 0 if runnable is None else max(0, usable_cores() - runnable)
    return max(0, (os.cpu_count() or 1) - (runnable or 1))


def _is_pool_worker() -> bool:
    """True in Inductor's compile workers and the tools', which already run one to a core."""
    if WORKER_VARIABLE in os.environ:
        return True
    multiprocessing = sys.modules.get("multiprocessing")
    return multiprocessing is not None and multiprocessing.parent_process() is not None


def has_spare_core() -> bool:
    """True if a build that may prove needless can run beside the caller's."""
    # In an autotuner's search it would still be running when a config is timed.
    if _is_pool_worker() or context.current().search_cache is not None:
        return False
    runnable = _runnable_threads()
    return runnable is not None and runnable < usable_cores()
