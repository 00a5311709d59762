"""The load-time path, through Triton's real driver.c on the real Level Zero driver.

Each session needs a process of its own: it runs on that driver's C library, for one kind of GPU.
"""

import functools
import json
from pathlib import Path

import pytest

from support import level_zero
from support.child_tests import Session, child_tests
from support.load_path import LARGE_FLAG, SMALL_FLAG, run_cases, without_ocloc
from support.processes import TESTS
from support.releases import LATER_VARIABLE, shape_under_test

CASES = Path(__file__).parent / "cases"
CONTRACT, DRIVER = CASES / "contract_cases.py", CASES / "driver_cases.py"


@pytest.mark.parametrize("device", ["pvc", "bmg"])
def test_the_quantiser_is_rebuilt_and_then_takes_one_build(device, tmp_path, cold_cache):
    def new_process(policy):
        env = {"TRITON_INTEL_LARGE_GRF": policy, "TRITON_INTEL_GRF_PREDICT": "0"}
        env.update(without_ocloc(tmp_path))
        script = CASES / "quantise_script.py"
        done = level_zero.run(device, script, env=env, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        result = json.loads(done.stdout)
        assert not result["sees_ocloc"]
        assert result["n_spills"] == result["launched_spill_bytes"]
        return result["n_regs"], result["n_spills"], result["loads"]

    n_regs, left_bytes, loads = new_process("spill")
    assert (n_regs, loads) == (256, [SMALL_FLAG, LARGE_FLAG]) and left_bytes < 1000
    assert new_process("spill") == (256, left_bytes, [LARGE_FLAG])
    # Stock 3.3 rebuilds, reports the rebuild's registers, and launches the first build.
    n_regs, stock_bytes, loads = new_process("stock")
    assert (n_regs, loads) == (256, [""])
    assert stock_bytes == left_bytes if shape_under_test().keeps_retry else stock_bytes > 1000


def on(device, **options):
    return functools.partial(run_cases, device, **options)


ON_STAND_IN = on("bmg", script=TESTS / "support" / "later_release.py", env={LATER_VARIABLE: "1"})


@child_tests(
    Session("bmg", on("bmg"), CONTRACT, DRIVER, pattern="^(?!.*(ptl|dg2))"),
    Session("autotuning", on("bmg"), CASES / "autotune_cases.py"),
    Session("pvc", on("pvc"), CONTRACT, pattern="once|rebuilt|no_better|fit"),
    Session("ptl", on("ptl"), DRIVER, pattern="ptl"),
    Session("dg2", on("dg2"), DRIVER, pattern="dg2"),
    Session("stand_in_for_3_9", ON_STAND_IN, CONTRACT),
)
def test_on_the_driver(child, tmp_path_factory):
    child.check(tmp_path_factory)


def test_a_rank_builds_ahead_on_its_own_gpu(monkeypatch, cold_cache):
    second_of_two = {"CreateMultipleRootDevices": "2", "ONEAPI_DEVICE_SELECTOR": "level_zero:1"}
    variables = level_zero._no_hardware("bmg") | second_of_two
    monkeypatch.setattr(level_zero, "_no_hardware", lambda device: variables)
    done = level_zero.run("bmg", CASES / "rank_script.py", capture_output=True, text=True)
    assert done.stdout.strip() == "[1, 1]", done.stderr
