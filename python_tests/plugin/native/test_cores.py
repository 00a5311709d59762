import multiprocessing
import os

import pytest

from triton_grf._core import context
from triton_grf._native import cores


@pytest.fixture
def four_cores(monkeypatch, tmp_path):
    monkeypatch.setattr(cores, "usable_cores", lambda: 4)
    monkeypatch.setattr(cores, "_LOAD_FILE", tmp_path / "loadavg")
    return lambda runnable: cores._LOAD_FILE.write_text(f"9.0 9.0 9.0 {runnable}/200 77")


def test_a_core_is_spare_only_while_one_is_idle(four_cores):
    assert not cores.has_spare_core()
    four_cores(3)
    assert cores.has_spare_core()
    four_cores(4)
    assert not cores.has_spare_core()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_pools_worker_never_has_one(four_cores):
    four_cores(1)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert (cores.has_spare_core(), pool.apply(cores.has_spare_core)) == (True, False)


def test_a_pools_workers_share_the_quota_of_a_large_machine(four_cores, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(multiprocessing, "parent_process", object)
    assert cores.idle_cores() == 0
    for runnable, idle in ((1, 3), (4, 0), (9, 0)):
        four_cores(runnable)
        assert cores.idle_cores() == idle


def test_none_is_spare_in_an_autotuners_search(four_cores):
    four_cores(1)
    with context.scope(search_cache={}):
        assert not cores.has_spare_core()
    assert cores.has_spare_core()


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Sixteen cores and plenty of memory. Returns a writer of files under the groups' folder."""
    for name in cores._RANK_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 16)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(16))
    monkeypatch.setattr(cores, "_BYTES_PER_BUILD", 1000)
    monkeypatch.setattr(cores, "_GROUPS_FOLDER", tmp_path)
    monkeypatch.setattr(cores, "_OWN_GROUPS_FILE", tmp_path / "own")
    cores._OWN_GROUPS_FILE.write_text("4:cpu,cpuacct:/old\n0::/job/step\n")

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    return write


V1 = "cpu,cpuacct/old/cpu.cfs_"


@pytest.mark.parametrize(
    ("files", "most"),
    [
        ({}, 16),
        ({"cpu.max": "max 100000\n", "memory.max": "max\n"}, 16),
        ({"cpu.max": "350000 100000\n"}, 3),
        ({"cpu.max": "50000 100000\n"}, 1),
        ({"job/cpu.max": "400000 100000\n", "job/step/cpu.max": "max 100000\n"}, 4),
        ({f"{V1}quota_us": "500000\n", f"{V1}period_us": "100000\n"}, 5),
        ({f"{V1}quota_us": "-1\n", f"{V1}period_us": "100000\n"}, 16),
        ({"job/memory.max": "12000\n"}, 6),
        ({"cpu.max": "", "own": "nonsense"}, 16),
    ],
)
def test_control_groups_limit_the_builds(machine, files, most):
    machine(files)
    assert cores.most_builds() == most


@pytest.mark.parametrize(
    ("name", "value", "allowed", "most"),
    [
        ("LOCAL_WORLD_SIZE", "4", 16, 4),
        ("LOCAL_WORLD_SIZE", "4", 8, 2),
        ("OMPI_COMM_WORLD_LOCAL_SIZE", "4", 3, 3),
        ("SLURM_STEP_TASKS_PER_NODE", "8(x2),7", 16, 2),
        ("MPI_LOCALNRANKS", "32", 16, 1),
        ("LOCAL_WORLD_SIZE", "many", 6, 6),
        ("LOCAL_WORLD_SIZE", "0", 6, 6),
    ],
)
def test_ranks_share_the_cores(machine, monkeypatch, name, value, allowed, most):
    monkeypatch.setenv(name, value)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(allowed))
    assert cores.most_builds() == most
