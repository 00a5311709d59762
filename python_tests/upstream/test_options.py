"""On NVIDIA's and AMD's backends the options are accepted, and nothing at all changes."""

import gc
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import triton
import triton.language as tl

import triton_grf
from support import null_driver
from support.processes import PROJECT, output, python

HERE = Path(__file__).parent


@pytest.fixture(params=["cuda", "hip"])
def backend(request, monkeypatch):
    monkeypatch.setattr(triton.runtime.driver, "_active", None)
    null_driver.activate(request.param)
    yield request.param
    # A kernel asks the active driver to unload it.
    gc.collect()


def test_binaries_keys_and_launches_are_those_of_stock_triton(backend, tmp_path):
    def build(policy):
        env = {
            **os.environ,
            "PYTHONPATH": str(HERE.parent),
            "TRITON_INTEL_LARGE_GRF": policy,
            "TRITON_CACHE_DIR": str(tmp_path / (policy or "plain")),
        }
        command = [sys.executable, HERE / "options_script.py", backend]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        assert done.returncode == 0 and "triton-grf" not in done.stderr, done.stderr
        return json.loads(done.stdout)

    plain, with_plugin = build(""), build("always")
    assert (plain.pop("plugin"), with_plugin.pop("plugin")) == (False, True)
    assert with_plugin == plain


@triton.jit
def fill(x, grf_mode: tl.constexpr = 0):
    tl.store(x, grf_mode)


def test_other_unknown_keywords_are_still_rejected(backend):
    with pytest.raises(KeyError, match="large_gfr"):
        triton.jit(fill.fn)[(1,)](null_driver.Pointer(), large_grf=True, large_gfr=True)


def test_a_kernel_may_have_a_parameter_of_the_same_name(backend, cold_cache):
    kernel = triton.jit(fill.fn)[(1,)](null_driver.Pointer(), grf_mode=7)
    assert "7.000000e+00" in kernel.asm["ttir"]
    assert triton_grf.decision(kernel) is None


def test_configs_are_not_expanded(backend):
    configs = [triton.Config({"BLOCK": 64}), triton.Config({"BLOCK": 128})]
    assert triton_grf.with_grf_modes(configs) == configs


def test_configs_are_not_expanded_before_a_driver_has_started(monkeypatch):
    monkeypatch.setattr(triton.runtime.driver, "_active", None)
    configs = [triton.Config({"BLOCK": 64})]
    assert triton_grf.with_grf_modes(iter(configs)) == configs
    assert triton.runtime.driver._active is None


@pytest.mark.parametrize("setting", ["all", "prune", "first"])
def test_every_config_is_timed_whatever_the_setting(backend, setting, monkeypatch):
    monkeypatch.setenv("TRITON_INTEL_GRF_AUTOTUNE", setting)
    configs = [triton.Config({"grf_mode": value}) for value in (1, 2)]
    by = {"early_config_prune": triton_grf.prune_spilling}
    tuner = triton.autotune(configs, key=[], prune_configs_by=by)(triton.jit(fill.fn))
    tuner[(1,)](null_driver.Pointer())
    assert tuner.configs_timings == {config: [1.0] * 3 for config in configs}
    assert tuner.fn.compile is triton.compile


def test_a_compile_for_amd_leaves_its_backend_whole():
    import triton

    import triton_grf

    backend = triton.backends.backends["amd"].compiler
    before = dict(vars(backend))
    kernel = triton_grf.compile_for(PROJECT / "lit_tests/policies/Inputs/row.ttir", "gfx942")
    assert kernel.asm["hsaco"].startswith(b"\x7fELF") and dict(vars(backend)) == before


def test_nothing_for_intel_is_patched():
    source = """
    import importlib, triton_grf
    from triton_grf._compat import tables
    from triton_grf._patching import patches

    for layer in tables.of_users_process():
        for patch in layer.patches:
            if "intel" not in patch.module:
                importlib.import_module(patch.module)
    print(*sorted(target.rpartition(".")[2] for target in patches._originals))
    """
    assert output(python(source)) == "call_triton_kernel parse_options parse_options\n"
