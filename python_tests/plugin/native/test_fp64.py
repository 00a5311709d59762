"""A kernel with doubles on Alchemist, which has none."""

import pytest
import triton
import triton.language as tl

from support import level_zero
from support.faults import builds_made, wrapped_ocloc
from support.processes import output
from triton_grf._compat.offline.target import target_for
from triton_grf._compat.triton.targets import SPIRV_ONLY_KEY
from triton_grf._core.devices import require_device
from triton_grf._core.settings import FP64_VARIABLE
from triton_grf._native import builder

DG2 = require_device("dg2")


@triton.jit
def shift(x, eps):
    at = tl.arange(0, 64)
    tl.store(x + at, (tl.load(x + at) + eps).to(tl.float32))


def spirv_with(kind):
    target = target_for(DG2)
    target.arch[SPIRV_ONLY_KEY] = True
    source = triton.compiler.ASTSource(shift, {"x": "*fp32", "eps": kind})
    return triton.compile(source, target=target).asm["spv"]


@pytest.mark.parametrize("flags", ["", "-ze-fp64-gen-conv-emu"])
def test_the_error_leads_with_the_cause_and_the_ways_out(flags):
    first, *rest = builder.build(spirv_with("fp64"), DG2, flags)[0].error.splitlines()
    assert all(words in first for words in ("no fp64", "specialize_float", f"{FP64_VARIABLE}=1"))
    assert len(set(rest)) == len(rest) and rest[-1].startswith("To reproduce")


def test_emulation_follows_that_failure_alone(tmp_path, monkeypatch):
    def attempts(spirv, mode):
        before = len(builds_made(tmp_path))
        record, binary = builder.build(spirv, DG2, mode=mode)
        return len(builds_made(tmp_path)) - before, record.grf, b"fp64-gen-emu" in binary

    monkeypatch.setenv("TRITON_INTEL_GRF_OCLOC", str(wrapped_ocloc(tmp_path)))
    monkeypatch.setenv(FP64_VARIABLE, "1")
    assert attempts(spirv_with("fp64"), 256) == (2, 256, True)
    assert attempts(spirv_with("fp32"), 256) == (1, 256, False)
    assert attempts(spirv_with("fp32"), 512) == (1, None, False)


def test_the_driver_loads_an_emulated_binary(tmp_path, cold_cache):
    (tmp_path / "script.py").write_text(
        "import runpy, sys, triton, triton_grf\n"
        "shift = runpy.run_path(sys.argv[1])['shift']\n"
        "source = triton.compiler.ASTSource(shift, {'x': '*fp32', 'eps': 'fp64'})\n"
        "kernel = triton.compile(source, options={'generate_native_code': True})\n"
        "kernel._init_handles()\n"
        "print(triton_grf.decision(kernel)['path'], kernel.function is not None)\n"
    )
    options = {"env": {FP64_VARIABLE: "1"}, "capture_output": True, "text": True}
    result = level_zero.run("dg2", tmp_path / "script.py", __file__, **options)
    assert output(result) == "native True\n"
