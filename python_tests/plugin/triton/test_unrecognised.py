"""On a Triton that it does not know, the plugin warns once and leaves stock behaviour."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import triton

from support.samples import CLEAN, compile_row
from triton_grf._compat.triton import release
from triton_grf._compat.triton.architecture import device_of

SCRIPT = """
import warnings
warnings.simplefilter("always")
import triton
from support import null_driver
null_driver.activate("xpu")
Backend, Kernel = triton.backends.backends["intel"].compiler, triton.compiler.CompiledKernel
{change}
import triton_grf
from support.load_path import launch_row
loads, utils = [], triton.runtime.driver.active.utils
handles = (1, 1, 0, 9999, 1024)[: len(utils.load_binary())]
utils.load_binary = lambda *arguments, **named: loads.append(arguments[3:4]) or handles
kernels = [launch_row(block=256) for _ in range(2)]
assert [(k.n_spills, triton_grf.decision(k)) for k in kernels] == [(9999, None)] * 2
assert len(loads) == 2 and "GRF" not in str(loads)
"""
RENAMED_STAGE = """
make_spv = Backend.make_spv
del Backend.make_spv
Backend.__getattr__ = lambda self, name: make_spv if name == "make_spv" else object().missing
"""
OTHER_LOADER = """
def init_handles(kernel):
    vars(kernel).update(dict.fromkeys(("run", "_run"), lambda *arguments: None))
    handles = triton.runtime.driver.active.utils.load_binary(kernel.kernel, name=kernel.name)
    kernel.module, kernel.function, kernel.n_regs, kernel.n_spills = handles[:4]
Kernel._init_handles = lambda kernel: kernel.module or init_handles(kernel)
"""


@pytest.mark.parametrize("change", [RENAMED_STAGE, OTHER_LOADER], ids=["stages", "loader"])
def test_kernels_still_launch_after_one_warning(change, cold_cache):
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT.format(change=change)],
        env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("triton-grf: this Triton") == 1
    assert "upgrade triton-grf" in done.stderr


@pytest.fixture
def backend():
    """Intel's backend, looked at afresh during and after the test."""
    release.installed.cache_clear()
    yield release.intel_backend()
    release.installed.cache_clear()


def test_a_missing_option_is_named(backend, monkeypatch):
    options = release.names_of(backend)["XPUOptions"]
    monkeypatch.delitem(options.__dataclass_fields__, "grf_mode")
    with pytest.raises(release.UnrecognisedError, match="no option grf_mode"):
        release.installed()


def test_a_stage_with_other_parameters_is_named(backend, monkeypatch):
    monkeypatch.setattr(backend, "make_zebin", staticmethod(lambda job: None), raising=False)
    with pytest.raises(release.UnrecognisedError, match=r"make_zebin takes \(job\)"):
        release.installed()


@pytest.mark.parametrize(
    "marker",
    ["MAX_REG_SPILL_SLOTS_PER_LANE", "accepts_default_grf", "REBUILD_SPILL_BYTES_PER_THREAD"],
)
def test_each_sign_of_the_per_lane_unit(backend, monkeypatch, marker):
    monkeypatch.setitem(release.names_of(backend), marker, 16)
    assert release.installed().n_spills(2176, simd=32) == 17
    assert release.installed().spill_bytes(17, simd=16) == 1088


def test_a_count_that_only_triton_knows_is_left_to_triton(backend, monkeypatch):
    target = compile_row(**CLEAN).metadata.target
    del target.arch["triton_grf_offline"]
    monkeypatch.setitem(release.names_of(backend), "get_grf_modes", print)
    release.installed.cache_clear()
    parse = triton.compiler.make_backend(target).parse_options
    options = parse(vars(parse({"grf_mode": "192"})))
    assert (options.grf_mode, options.large_grf) == ("192", "stock")


@pytest.mark.parametrize(
    ("architecture", "name", "expected"),
    [
        (0x0000000500800000, "Intel(R) Graphics [0xe223]", ("bmg", "bmg-g31")),
        (0x000000030E000500, "Intel(R) Arc(TM) A380 Graphics", ("dg2", "dg2-g11")),
        (0x0000000311800400, "Intel(R) Graphics", ("mtl", "mtl-u")),
        (0x00000008C2C00000, "", ("cri", "cri")),
        (None, "Intel(R) Arc(TM) B580 Graphics", ("bmg", "bmg")),
        (0x0000000300000000, "Intel(R) Iris(R) Xe Graphics", (None, "")),
    ],
)
def test_a_gpu_that_triton_cannot_name_is_found(architecture, name, expected):
    target = SimpleNamespace(arch={"architecture": architecture, "name": name})
    device, arch = device_of(SimpleNamespace(device_arch="", target=target))
    assert (device and device.name, arch) == expected
