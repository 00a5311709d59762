"""The parts of the load-time path that no release changes."""

import ctypes
import json
import signal
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
import triton
import triton.language as tl
from triton.runtime.errors import OutOfResources

import triton_grf
from support.chained_dots import SPREAD_TILE, attend
from support.load_path import (
    AUTO_FLAG,
    LARGE_FLAG,
    SMALL_FLAG,
    fresh_driver,  # noqa: F401
    launch_row,
    memory_files,
    relaunch,
    without_ocloc,
)
from support.null_driver import Pointer
from support.releases import shape_under_test
from support.samples import CLEAN, SPILLS_WHEN_LARGE, SPILLS_WHEN_SMALL, hold_row
from triton_grf._compat.inductor.export import with_mode_inside
from triton_grf._compat.triton.load import driver_builds, sycl_module

BUILD_FAILURE = "Triton Error [ZE]: 0x70000004"
OVERFLOW = "total scratch space exceeds HW supported limit: 321024 bytes (max permitted PTSS 262144"


def failing(flag, message):
    def tamper(flags):
        if flag in flags:
            raise RuntimeError(message)
        return flags

    return tamper


def allocated_bytes():
    """By glibc's `malloc`: its heap, and the blocks that it has mapped."""
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = type(
        "Info", (ctypes.Structure,), {"_fields_": [("n", ctypes.c_size_t * 10)]}
    )
    counts = mallinfo().n
    return counts[4] + counts[7]


def test_the_build_that_lost_is_unloaded(driver, monkeypatch):
    unload, freed = driver_builds.unload, []

    def measuring(module, function):
        binary_bytes, before = len(sycl_module.native_binary(module)), allocated_bytes()
        unload(module, function)
        freed.append((before - allocated_bytes()) / binary_bytes)

    monkeypatch.setattr(driver_builds, "unload", measuring)
    kernel = launch_row(**SPILLS_WHEN_SMALL)
    assert len(freed) == 1 and freed[0] > 1
    assert driver.spill_bytes(kernel.function) == 0


def test_prediction_goes_straight_to_the_large_mode(driver, monkeypatch):
    monkeypatch.delenv("TRITON_INTEL_GRF_PREDICT")
    kernel = launch_row(**SPILLS_WHEN_LARGE)
    assert driver.loads == [LARGE_FLAG]
    assert triton_grf.decision(kernel)["predicted"]
    assert kernel.n_spills == driver.spill_bytes(kernel.function) > 0


def test_fit_without_ocloc_warns_once_and_acts_as_spill(driver, monkeypatch, tmp_path):
    for name, value in without_ocloc(tmp_path).items():
        monkeypatch.setenv(name, value)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        kernels = [launch_row(**row, large_grf="fit") for row in (CLEAN, SPILLS_WHEN_LARGE)]
    (warning,) = [str(item.message) for item in caught if "triton-grf" in str(item.message)]
    assert "'fit' acts as 'spill'" in warning and "intel-ocloc" in warning
    assert (kernels[1].n_regs, kernels[1].metadata.num_warps) == (256, 1)
    assert "ocloc" in triton_grf.decision(kernels[1])["reason"]


@pytest.mark.skipif(shape_under_test().spreads_warps, reason="this Triton spreads them itself")
def test_the_record_says_that_the_driver_built_a_spread_kernel(driver):
    tensors = *[Pointer("float16")] * 3, Pointer(), Pointer()
    kernel = attend[(1,)](*tensors, 128, *SPREAD_TILE, num_warps=8, large_grf="fit")
    kept = triton_grf.decision(kernel)
    assert (kept["path"], kept["spill_bytes"], kept["builds"][-1]["spread"]) == ("load", 0, True)
    assert kept["reason"].endswith("clean at 256 GRF with 8 warps spread over the columns")
    assert driver.spill_bytes(driver.launched[-1]) == 0


def test_the_decision_is_logged_once_at_the_first_launch(driver, monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_INTEL_GRF_LOG", str(tmp_path / "log"))
    kernel = launch_row(**CLEAN, warmup=True)
    assert triton_grf.decision(kernel) is None and not (tmp_path / "log").exists()
    relaunch(kernel)
    relaunch(kernel)
    assert json.loads((tmp_path / "log").read_text()) == triton_grf.decision(kernel)
    assert triton_grf.decision(kernel)["path"] == "load"


@pytest.mark.parametrize("message", ["out of device memory", BUILD_FAILURE])
def test_a_failed_rebuild_leaves_the_first_build_and_is_tried_again(driver, message):
    driver.tamper = failing(LARGE_FLAG, message)
    kernel = launch_row(**SPILLS_WHEN_SMALL)
    assert (kernel.n_regs, kernel.n_spills) == (128, driver.spill_bytes(driver.launched[-1]))
    driver.tamper = str
    assert launch_row(**SPILLS_WHEN_SMALL).n_regs == 256


def test_a_failed_first_build_is_tried_again(driver):
    driver.tamper = failing(SMALL_FLAG, BUILD_FAILURE)
    assert launch_row(**CLEAN).n_regs == 256
    driver.tamper = str
    assert launch_row(**CLEAN).n_regs == 128


def test_a_failure_that_an_earlier_release_stored_is_tried_again(driver):
    launch_row(**CLEAN)
    (path,) = memory_files()
    path.write_text(_changed(path.read_text(), grf=None, spill_bytes=None, error=BUILD_FAILURE))
    assert launch_row(**CLEAN).n_regs == 128


def test_a_signal_handlers_exception_is_not_a_failed_build(driver):
    def time_is_up(number, frame):
        raise TimeoutError

    usual = signal.signal(signal.SIGUSR1, time_is_up)
    driver.tamper = lambda flags: signal.raise_signal(signal.SIGUSR1)
    try:
        with pytest.raises(TimeoutError):
            launch_row(**CLEAN)
    finally:
        signal.signal(signal.SIGUSR1, usual)
    assert driver.loads == [SMALL_FLAG]


def test_any_other_failure_is_the_drivers_own_error(driver):
    driver.tamper = failing("GRF", BUILD_FAILURE)
    for _ in range(2):
        with pytest.raises(RuntimeError, match="0x70000004"):
            launch_row(**CLEAN)
    driver.tamper = str
    assert launch_row(**CLEAN).n_regs == 128


def test_an_autotuner_skips_the_mode_that_overflows(driver):
    driver.tamper = failing(SMALL_FLAG, OVERFLOW)
    with pytest.raises(OutOfResources, match="allow the large mode"):
        launch_row(**CLEAN, large_grf="never")
    configs = triton_grf.with_grf_modes([triton.Config({"HEAD": 128, "TAIL": 128})])
    assert [config.kwargs["large_grf"] for config in configs] == ["never", "always"]
    tune = triton.autotune(configs, [], do_bench=lambda call, quantiles: call() or [1.0] * 3)
    assert tune(triton.jit(hold_row.fn))[(1,)](Pointer()).n_regs == 256


def test_a_single_failed_build_is_repeated_to_read_its_log(driver, capfd):
    def overflow(flags):
        with open(2, "w", closefd=False) as stderr:
            stderr.write(OVERFLOW)
        raise RuntimeError(BUILD_FAILURE)

    driver.tamper = overflow
    with pytest.raises(OutOfResources):
        launch_row(**CLEAN, large_grf="never")
    assert driver.loads == [SMALL_FLAG, SMALL_FLAG]


def test_the_driver_takes_the_mode_from_exported_spirv(driver):
    kernel = launch_row(**SPILLS_WHEN_SMALL, large_grf="stock", warmup=True)
    kernel.kernel = with_mode_inside(kernel.kernel, 256)
    relaunch(kernel)
    assert driver.loads == [""]
    # Triton infers the count from flags, so one of 256 would show a retry of its own.
    assert kernel.n_regs != 256 and driver.spill_bytes(kernel.function) == 0


def test_builds_under_other_compiler_variables_have_their_own_memory(driver, monkeypatch):
    launch_row(**CLEAN)
    monkeypatch.setenv("IGC_ExtraOCLOptions", "-cl-opt-disable")
    launch_row(**CLEAN)
    assert len(memory_files()) == 2


def test_a_memory_from_the_first_release_is_used(driver):
    launch_row(**SPILLS_WHEN_SMALL)
    (path,) = memory_files()
    path.write_text(
        '{"schema": 1, "builds": [{"mode": "default", "grf": 128, "spill_bytes": 1344, "error": '
        'null, "overflow_bytes": null}, {"mode": 256, "grf": 256, "spill_bytes": 0, "error": null, '
        '"overflow_bytes": null}]}'
    )
    assert "1,344 B" in triton_grf.decision(launch_row(**SPILLS_WHEN_SMALL))["reason"]
    assert driver.loads[2:] == [LARGE_FLAG]


def _changed(text, **changes):
    stored = json.loads(text)
    stored["builds"][0].update(changes)
    return json.dumps(stored)


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[: len(text) // 2],
        lambda text: "[]",
        lambda text: text.replace('"schema": 1', '"schema": 2'),
        lambda text: _changed(text, spill_bytes="many"),
        lambda text: _changed(text, grf=None, spill_bytes=None, error="", overflow_bytes=[1]),
        lambda text: _changed(text, spill_bytes=0),
    ],
    ids=["cut", "list", "newer", "type", "overflow", "stale"],
)
def test_a_damaged_memory_costs_a_build_and_is_mended(driver, damage):
    launch_row(**SPILLS_WHEN_SMALL)
    (path,) = memory_files()
    whole = path.read_text()
    path.write_text(damage(whole))
    assert launch_row(**SPILLS_WHEN_SMALL).n_regs == 256
    assert driver.loads[2:] == [SMALL_FLAG, LARGE_FLAG]
    assert path.read_text() == whole


def test_a_memory_that_cannot_be_written_is_done_without(driver):
    launch_row(**CLEAN)
    (path,) = memory_files()
    path.unlink()
    path.mkdir()
    try:
        assert launch_row(**CLEAN).n_regs == 128
    finally:
        path.rmdir()


@pytest.mark.parametrize("key", ["driver_version", "device_id"])
def test_another_driver_or_gpu_has_its_own_memory(driver, monkeypatch, key):
    launch_row(**CLEAN)
    kernel = launch_row(**CLEAN, warmup=True)
    kernel.metadata.target.arch[key] = "other"
    relaunch(kernel)
    assert len(memory_files()) == 2


def test_threads_that_load_different_kernels_each_get_their_own(driver):
    options = [{}, {"large_grf": True}, {"large_grf": "stock"}, {"generate_native_code": True}]
    kernels = [launch_row(**CLEAN, **option, warmup=True) for option in options * 2]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(relaunch, kernels))
    registers = [triton_grf.decision(kernel) and kernel.n_regs for kernel in kernels]
    assert registers == [128, 256, None, 128] * 2


@triton.jit
def square(x):
    offsets = tl.arange(0, 128)
    tl.store(x + offsets, tl.load(x + offsets) * tl.load(x + offsets + 128))


@pytest.mark.parametrize("policy", ["spill", "never"])
def test_dg2_says_that_it_has_no_fp64_and_emulates_it_when_asked(driver, monkeypatch, policy):
    def launch():
        return triton.jit(square.fn)[(1,)](Pointer("float64"), large_grf=policy)

    with pytest.raises(Exception, match=r"no fp64.*TRITON_INTEL_GRF_FP64_EMULATION"):
        launch()
    assert not any("fp64" in flags for flags in driver.loads)
    monkeypatch.setenv("TRITON_INTEL_GRF_FP64_EMULATION", "1")
    assert "-ze-fp64-gen-emu" in launch().metadata.build_flags
    assert "fp64" not in launch_row(**CLEAN).metadata.build_flags


def test_ptl_reports_the_count_that_the_compiler_chose(driver):
    light, heavy = launch_row(**CLEAN), launch_row(**SPILLS_WHEN_SMALL)
    assert driver.loads == [AUTO_FLAG, AUTO_FLAG]
    assert 0 < light.n_regs < 128 < heavy.n_regs
    assert triton_grf.decision(heavy)["device"] == "ptl"
    assert launch_row(**CLEAN, generate_native_code=True).n_regs == light.n_regs
