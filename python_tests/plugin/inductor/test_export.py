"""What AOTInductor and `cpp_wrapper` write out, built as their loader builds it: with no flags."""

from pathlib import Path
from types import SimpleNamespace

import pytest
import triton
from torch._inductor import codecache, config, utils
from torch._inductor.runtime import triton_heuristics

import triton_grf
from support.processes import log_records
from support.releases import shape_under_test
from support.samples import CLEAN, SPILLS_WHEN_SMALL, compile_row, hold_row, row_spirv
from triton_grf._compat.inductor.options import compile_options
from triton_grf._compat.offline.target import target_for
from triton_grf._core.devices import require_device
from triton_grf._native import builder, zebin

staged = pytest.mark.skipif(
    not shape_under_test().staged, reason="before 3.6 a native kernel has no SPIR-V, nor a .zebin"
)


def as_spirv(device, **options):
    """A decided kernel that holds SPIR-V, as one that the driver has built does."""
    kernel = compile_row(device, **options)
    options.pop("large_grf", None)
    kernel.asm["spv"] = row_spirv(device, **options)
    return kernel


@pytest.fixture
def export(monkeypatch, tmp_path):
    """Has Inductor save a kernel, and returns the files for one GPU and for any."""

    def save(kernel, kernel_format, multi_arch=False):
        for module in (codecache, triton_heuristics, utils):
            monkeypatch.setattr(module, "XPU_KERNEL_FORMAT", kernel_format)
        autotuner = SimpleNamespace(
            inductor_meta={"kernel_name": "exported"},
            triton_meta={},
            device_props=SimpleNamespace(type="xpu"),
        )
        unused = dict.fromkeys(("def_args", "call_args", "global_scratch", "profile_scratch"))
        launcher = SimpleNamespace(bin=kernel, config=triton.Config({}), **unused)
        settings = {"output_path": str(tmp_path), "emit_multi_arch_kernel": multi_arch}
        with config.patch({f"aot_inductor.{name}": value for name, value in settings.items()}):
            triton_heuristics.CachingAutotuner.save_gpu_kernel(autotuner, 0, launcher)
        saved = codecache.CudaKernelParamCache.get("exported")
        return [Path(saved[key]).read_bytes() for key in ("runtime_bin_path", "asm") if saved[key]]

    return save


@pytest.mark.parametrize(
    ("device", "options", "grf"),
    [
        ("bmg", SPILLS_WHEN_SMALL, 256),
        ("bmg", {**SPILLS_WHEN_SMALL, "large_grf": "auto"}, 256),
        ("bmg", CLEAN, 128),
        ("pvc", {**CLEAN, "large_grf": True}, 256),
        ("dg2", {**CLEAN, "large_grf": True}, 256),
        ("ptl", {**CLEAN, "large_grf": False}, 128),
    ],
)
def test_spirv_runs_in_the_mode_that_was_logged(export, device, options, grf):
    kernel = as_spirv(device, **options)
    plain, decision = kernel.asm["spv"], triton_grf.decision(kernel)
    (shipped,) = export(kernel, "spv")
    built, _ = builder.build(shipped, require_device(device))
    assert (built.grf, built.spill_bytes) == (decision["grf"], decision["spill_bytes"]) == (grf, 0)
    assert kernel.asm["spv"] == plain


@staged
def test_a_zebin_and_the_spirv_beside_it_agree(export):
    native, portable = export(compile_row(**SPILLS_WHEN_SMALL), "zebin", multi_arch=True)
    built, _ = builder.build(portable, require_device("bmg"))
    assert zebin.read_kernel_info(native).grf == built.grf == 256


def test_a_mode_that_spirv_cannot_carry_is_a_warning_and_a_record(export, monkeypatch, tmp_path):
    kernel = as_spirv("cri", **CLEAN, large_grf="512")
    monkeypatch.setenv("TRITON_INTEL_GRF_LOG", str(tmp_path / "log"))
    with pytest.warns(RuntimeWarning, match="cannot carry.*cri.*zebin"):
        assert export(kernel, "spv") == [kernel.asm["spv"]]
    (record,) = log_records(tmp_path / "log")
    assert record["grf"] is None and record["reason"].startswith("exported as SPIR-V")


@pytest.mark.filterwarnings("ignore:triton-grf")
@pytest.mark.parametrize("exports", [False, True])
def test_an_export_gets_its_binary_beside_an_older_driver(exports, monkeypatch):
    monkeypatch.setattr("triton_grf._native.locate.is_fetched", lambda ocloc: True)
    target = target_for(require_device("bmg"))
    del target.arch["triton_grf_offline"]
    target.arch["driver_version"] = "1.14.37020+3"
    autotuner = SimpleNamespace(
        fn=hold_row,
        inductor_meta={"store_cubin": exports},
        device_props=SimpleNamespace(type="xpu"),
    )
    given = compile_options(lambda *_: {"generate_native_code": True}, autotuner, triton.Config({}))
    assert triton.compiler.make_backend(target).parse_options(given).generate_native_code == exports
