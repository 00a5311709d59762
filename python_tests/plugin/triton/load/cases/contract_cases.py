"""What holds on every release, on both build paths. Each runs on the real Level Zero driver."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import triton
from triton.runtime.errors import OutOfResources

import triton_grf
from support.load_path import (
    AUTO_FLAG,
    LARGE_FLAG,
    SMALL_FLAG,
    fresh_driver,  # noqa: F401
    launch_row,
    relaunch,
)
from support.releases import shape_under_test
from support.samples import CLEAN, SPILLS_WHEN_LARGE, SPILLS_WHEN_SMALL, compile_row

SHAPE = shape_under_test()
POLICY = "TRITON_INTEL_LARGE_GRF"
both_paths = pytest.mark.parametrize("native", [False, True], ids=["load", "native"])
staged = pytest.mark.skipif(not SHAPE.staged, reason="this came with 3.6")


def described(kernel, driver):
    """The registers and the spill of the launched function, once all accounts of them agree."""
    decision = triton_grf.decision(kernel)
    spill_bytes = driver.spill_bytes(driver.launched[-1])
    assert (decision["grf"], decision["spill_bytes"]) == (kernel.n_regs, spill_bytes)
    assert kernel.n_spills == SHAPE.n_spills(spill_bytes)
    assert decision["num_warps"] == kernel.metadata.num_warps == kernel.packed_metadata.num_warps
    for metadata in (kernel.metadata, kernel.packed_metadata):
        assert (LARGE_FLAG in metadata.build_flags) == (kernel.n_regs == 256)
    return kernel.n_regs, spill_bytes


def modes_built(kernel):
    return [build["mode"] for build in triton_grf.decision(kernel)["builds"]]


def test_a_clean_kernel_is_built_once(driver):
    assert described(launch_row(**CLEAN), driver) == (128, 0)
    assert driver.loads == [SMALL_FLAG]


def test_a_spilling_kernel_is_rebuilt_and_then_remembered(driver):
    assert described(launch_row(**SPILLS_WHEN_SMALL), driver) == (256, 0)
    assert driver.loads == [SMALL_FLAG, LARGE_FLAG]
    again = launch_row(**SPILLS_WHEN_SMALL)
    assert described(again, driver) == (256, 0)
    assert driver.loads[2:] == [LARGE_FLAG]
    assert triton_grf.decision(again)["cached"]


def test_a_native_binary_is_rebuilt_and_loads(driver):
    kernel = launch_row(**SPILLS_WHEN_SMALL, generate_native_code=True)
    assert described(kernel, driver) == (256, 0)
    assert modes_built(kernel) == ["default", 256]
    assert len(driver.loads) == 1
    assert kernel.kernel.startswith(b"\x7fELF")
    assert kernel.kernel == kernel.asm["zebin" if SHAPE.staged else "spv"]
    assert described(launch_row(**CLEAN), driver) == (128, 0), "SPIR-V still loads afterwards"


@both_paths
def test_tritons_own_retry_is_suppressed(driver, monkeypatch, native):
    monkeypatch.setenv(POLICY, "spill:100k")
    kernel = launch_row(**SPILLS_WHEN_LARGE, generate_native_code=native)
    grf, spill_bytes = described(kernel, driver)
    assert grf == 128 and spill_bytes > SHAPE.retry_above_bytes
    assert modes_built(kernel) == ["default"]


def test_the_first_build_is_launched_when_the_rebuild_is_no_better(driver):
    driver.tamper = lambda flags: flags.replace(LARGE_FLAG, SMALL_FLAG)
    kernel = launch_row(**SPILLS_WHEN_SMALL)
    assert driver.loads == [SMALL_FLAG, LARGE_FLAG]
    assert described(kernel, driver)[0] == 128
    assert kernel.metadata.build_flags == ""


def test_stock_leaves_the_driver_to_triton(driver, monkeypatch):
    monkeypatch.setenv(POLICY, "stock")
    kernel = launch_row(**SPILLS_WHEN_LARGE)
    assert (driver.loads, kernel.n_regs) == ([""], 256)
    # At 128 registers, over half of the row is spilled.
    is_large_build = driver.spill_bytes(kernel.function) < 2 * SPILLS_WHEN_LARGE["block"]
    assert is_large_build == SHAPE.keeps_retry
    assert triton_grf.decision(kernel) is None


@pytest.mark.parametrize(
    ("spellings", "flag"),
    [
        ([{"grf_mode": "large"}, {"grf_mode": "256"}, {"large_grf": True}], LARGE_FLAG),
        ([{"grf_mode": "small"}, {"grf_mode": "128"}, {"large_grf": "never"}], SMALL_FLAG),
        ([{"grf_mode": "auto"}, {"large_grf": "auto"}], AUTO_FLAG),
    ],
)
def test_every_spelling_beats_the_variable(driver, monkeypatch, spellings, flag):
    monkeypatch.setenv(POLICY, "never" if flag == LARGE_FLAG else "always")
    kernels = [launch_row(**CLEAN, **options) for options in spellings]
    assert driver.loads == [flag] * len(spellings)
    assert len({kernel.hash for kernel in kernels}) == 1
    assert kernels[-1].n_regs == (256 if flag == LARGE_FLAG else 128)
    assert kernels[-1].metadata.grf_mode in (*SHAPE.grf_modes, "auto")


def test_a_mode_that_the_gpu_lacks_is_out_of_resources(driver):
    with pytest.raises(OutOfResources, match="ask for 256"):
        launch_row(**CLEAN, grf_mode="512")


def test_the_policy_is_in_the_cache_key(driver, monkeypatch):
    hashes = []
    for policy in ("", "always", " ALWAYS "):
        monkeypatch.setenv(POLICY, policy)
        hashes.append(launch_row(**CLEAN, warmup=True).hash)
    assert hashes[0] != hashes[1] == hashes[2]


@both_paths
def test_fit_adds_warps(driver, native):
    kernel = launch_row(**SPILLS_WHEN_LARGE, large_grf="fit", generate_native_code=native)
    assert described(kernel, driver) == (256, 0)
    assert kernel.metadata.num_warps == 2
    assert '"ttg.num-warps" = 2' in kernel.asm["ttgir"]
    assert len(driver.loads) == 1


def test_an_offline_target_builds_for_its_own_gpu(driver):
    decisions = [triton_grf.decision(compile_row(gpu, **CLEAN)) for gpu in ("arl-h", "ptl")]
    assert [decision["device"] for decision in decisions] == ["arl-h", "ptl"]
    assert decisions[0]["grf"] == 128 > decisions[1]["grf"]
    assert not driver.loads


@staged
@both_paths
def test_another_user_of_the_stage_hook_sees_every_stage(driver, monkeypatch, native):
    ran, backends = [], []

    def hook(backend=None, stages=None, options=None, language=None, capability=None):
        if backend is None:
            return "key", "hash"
        backends.append(backend)
        for name, stage in stages.items():
            stages[name] = lambda *given, name=name, stage=stage: ran.append(name) or stage(*given)

    monkeypatch.setattr(triton.knobs.runtime, "add_stages_inspection_hook", hook)
    kernel = launch_row(**SPILLS_WHEN_SMALL, generate_native_code=native, num_stages=1)
    assert ran == ["ttir", "ttgir", "llir", "spv", "zebin"][: 4 + native]
    assert described(kernel, driver) == (256, 0)
    assert triton.knobs.runtime.add_stages_inspection_hook is hook
    (backend,) = backends
    assert type(backend) is type(triton.compiler.make_backend(kernel.metadata.target))
    assert type(backend).__name__.endswith("XPUBackendImpl")


def test_a_scratch_overflow_is_out_of_resources_at_every_launch(driver, capfd):
    # A real overflow takes the compiler ten seconds to find. This is how the driver then ends.
    log = "total scratch space exceeds HW supported limit: 321024 bytes (max permitted PTSS 262144"

    def overflow(flags):
        os.write(2, log.encode())
        raise RuntimeError("Triton Error [ZE]: 0x70000004")

    driver.tamper = overflow
    kernel = launch_row(**CLEAN, warmup=True)
    for _ in range(2):
        with pytest.raises(OutOfResources) as caught:
            relaunch(kernel)
        assert (caught.value.required, caught.value.limit) == (321024, 262144)
    assert driver.loads == [SMALL_FLAG, LARGE_FLAG]
    assert capfd.readouterr().err == log * 2
    assert not driver.launched


def test_a_thread_that_arrives_during_the_builds_waits_for_the_kept_one(driver):
    kernel = launch_row(**SPILLS_WHEN_SMALL, warmup=True)
    late = []

    def launch_from_another_thread(flags):
        started = threading.Event()
        late.append(pool.submit(lambda: started.set() or relaunch(kernel)))
        started.wait()
        return flags

    driver.tamper = launch_from_another_thread
    with ThreadPoolExecutor(4) as pool:
        relaunch(kernel)
    assert [future.exception() for future in late] == [None, None]
    assert driver.launched == [kernel.function] * 3
    assert described(kernel, driver) == (256, 0)
