"""An autotuner's configs, built ahead by the real driver."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
import triton

import triton_grf
from support.load_path import LARGE_FLAG, SMALL_FLAG, fresh_driver, memory_files  # noqa: F401
from support.tuning import (
    HEAVIER,
    MEDIUM,
    REBUILT,
    SMALL,
    SPILLER,
    VARIABLE,
    Tuned,
    drops,
    logged_records,  # noqa: F401
    three_free_cores,  # noqa: F401
)
from triton_grf._compat.triton.load import driver_builds, sycl_module
from triton_grf._native import level_zero, workers
from triton_grf._native.result import Run
from triton_grf._native.workers import POOL

OVERFLOW = "total scratch space exceeds HW supported limit: 321024 bytes (max permitted PTSS 262144"


@pytest.fixture(autouse=True)
def nothing_compiled(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))


def test_the_binaries_and_decisions_are_those_of_the_loader(driver, monkeypatch, records):
    def tune(setting):
        monkeypatch.setenv(VARIABLE, setting)
        for path in memory_files():
            path.unlink()
        records.clear(), driver.loads.clear()
        tuned = Tuned([SMALL, SPILLER, REBUILT])()
        kernels = tuned.tuner.fn.device_caches[0][0].values()
        loaded = [(k.n_regs, k.n_spills, sycl_module.native_binary(k.module)) for k in kernels]
        logged = [(r["reason"], r["cached"], len(r["builds"])) for r in records]
        return (loaded, logged), list(driver.loads)

    (ahead, loads), (serial, serial_loads) = tune("all"), tune("off")
    assert ahead == serial and all(binary for *_, binary in ahead[0])
    assert loads == [SMALL_FLAG, LARGE_FLAG, LARGE_FLAG] and len(serial_loads) == 5


def test_the_next_process_builds_only_the_winners(driver, records):
    Tuned([SMALL, REBUILT])()
    tuned = Tuned([SMALL, REBUILT])()
    kept = triton_grf.decision(tuned.kernel)
    assert kept["cached"] and [build["mode"] for build in kept["builds"]] == [256]


@pytest.mark.parametrize(
    "outcome",
    [Run("", failure="no memory"), Run("", b"not a binary"), None],
    ids=["fails", "garbage", "no worker"],
)
def test_what_goes_wrong_ahead_is_left_to_the_loader(outcome, driver, monkeypatch):
    monkeypatch.setattr(POOL, "run_driver", lambda *_: outcome)
    assert Tuned([SMALL, REBUILT])().kernel.n_regs == 256
    assert driver.loads == [SMALL_FLAG, SMALL_FLAG, LARGE_FLAG]


def test_a_binary_that_the_loader_refuses_is_built_again(driver, monkeypatch):
    monkeypatch.setattr(driver_builds, "load_native", lambda *_: 1 / 0)
    assert Tuned([SMALL, MEDIUM])().kept == [SMALL, MEDIUM]


def test_an_overflow_is_skipped_and_not_built_twice(driver, monkeypatch):
    build = POOL.run_driver

    def overflowing(gpu, spirv, flags, limit):
        return Run(OVERFLOW, failure="") if LARGE_FLAG in flags else build(gpu, spirv, flags, limit)

    monkeypatch.setattr(POOL, "run_driver", overflowing)
    never, always = triton_grf.with_grf_modes([SMALL])
    assert Tuned([never, always])().kept == [never]
    assert driver.loads == [SMALL_FLAG]


@pytest.mark.skipif(not hasattr(triton, "AsyncCompileMode"), reason="this release has none")
def test_tritons_own_compile_threads_cost_no_second_build(driver):
    with ThreadPoolExecutor(1) as pool, triton.AsyncCompileMode(pool):
        Tuned([SMALL, REBUILT])()
    assert driver.loads == [SMALL_FLAG, SMALL_FLAG, LARGE_FLAG]


def test_a_worker_that_aborts_costs_the_program_nothing(driver, monkeypatch):
    call, victims = workers.Worker.call, [signal.SIGABRT]

    def abort_once_begun(worker, *arguments, on_progress, **named):
        def abort(progress):
            on_progress(progress)
            if victims:
                os.kill(worker.process.pid, victims.pop())

        return call(worker, *arguments, on_progress=abort, **named)

    monkeypatch.setattr(workers.Worker, "call", abort_once_begun)
    monkeypatch.setattr(level_zero.Compiler, "build", lambda *_: pytest.fail("built here"))
    tuned = Tuned([SMALL, MEDIUM])()
    assert not victims
    assert [kernel.n_regs for kernel in tuned.tuner.fn.device_caches[0][0].values()] == [128, 128]


@pytest.mark.parametrize("has_workers", [True, False])
def test_prune(has_workers, driver, monkeypatch, records):
    if not has_workers:
        monkeypatch.setattr(POOL, "run_driver", lambda *_: None)
    monkeypatch.setenv(VARIABLE, "prune")
    monkeypatch.delenv("TRITON_INTEL_GRF_PREDICT")
    assert Tuned([HEAVIER, SMALL, SPILLER, MEDIUM])().kept == [SMALL, MEDIUM]
    assert drops(records)[str(HEAVIER)].startswith("estimated")
    assert len(driver.loads) == 2 or not has_workers


def test_first(driver, monkeypatch):
    monkeypatch.setenv(VARIABLE, "first")
    assert Tuned([HEAVIER, MEDIUM, SMALL])().tuner.best_config == SMALL
    assert (len(driver.loads), len(driver.launched)) == (1, 1)


def test_top_ranks_with_ocloc_and_the_driver_builds_only_the_best(driver, monkeypatch, records):
    monkeypatch.setenv(VARIABLE, "top:1")
    assert Tuned([REBUILT, SMALL])().kept == [SMALL]
    assert driver.loads == [SMALL_FLAG] and list(drops(records)) == [str(REBUILT)]
