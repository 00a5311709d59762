import inspect
import sys
from functools import partial

import pytest
import triton
import triton.language as tl

import triton_grf
from support import ir_samples
from support.ir_samples import intel_text, weighted_norm
from triton_grf._compat.triton.estimate import machine_of
from triton_grf._core.devices import require_device
from triton_grf._native import builder
from triton_grf_passes import (
    IRError,
    Machine,
    ShortenLiveRanges,
    forecast,
    parse,
    pressure_profile,
    propose_warps,
    warp_dependence,
)
from triton_grf_passes.analysis.layouts import Shares
from triton_grf_passes.ir.types import parse_type

BMG = Machine(register_bytes=64)


def _measured(device, grf, block, num_warps=4):
    """The row kernel's TTGIR, and the bytes that IGC spills of it."""
    source, target = ir_samples.source(weighted_norm, block), ir_samples.intel_target(device)
    kernel = triton.compile(source, target=target, options={"num_warps": num_warps})
    build, _ = builder.build(kernel.asm["spv"], require_device(device), mode=grf)
    return parse(kernel.asm["ttgir"]), build.spill_bytes


@pytest.mark.parametrize(
    ("device", "block", "verdict"),
    [
        ("bmg", 512, "clean"),
        ("bmg", 8192, "spills"),
        ("dg2", 256, "clean"),
        ("dg2", 4096, "spills"),
    ],
)
def test_sure_verdicts_are_igcs(device, block, verdict):
    ttgir, spill_bytes = _measured(device, 128, block)
    machine = machine_of(require_device(device))
    assert forecast(ttgir, machine).verdict == verdict
    assert (spill_bytes > 0) == (verdict == "spills")
    # No threshold that the real spill is within may be called exceeded.
    assert forecast(ttgir, machine, threshold_bytes=spill_bytes + 1).verdict != "spills"


def test_the_proposed_warps_are_clean_and_the_given_ones_are_not():
    ttgir, spill_bytes = _measured("bmg", 256, 8192, num_warps=2)
    warps = propose_warps(ttgir, BMG, grf=256, max_warps=32)
    assert spill_bytes > 0 and 2 < warps <= 16
    assert _measured("bmg", 256, 8192, warps)[1] == 0
    assert propose_warps(ttgir, BMG, grf=256, max_warps=2) is None


def test_the_profile_names_the_lines_that_hold_the_peak():
    profile = pressure_profile(parse(intel_text("ttgir", weighted_norm, block=4096)), BMG)
    lines, first = inspect.getsourcelines(weighted_norm.fn)
    (w_line,) = (number for number, line in enumerate(lines, first) if "w = tl.load" in line)
    held = [t for t in profile.tensors if t.line == w_line and t.dtype == "f32"]
    assert [(t.file, t.shape, t.bytes) for t in held] == [(ir_samples.__file__, (4096,), 4096)]
    peak = profile.peak_bytes_per_thread
    assert (
        sum(t.bytes for t in profile.tensors) == peak == profile.ops[profile.peak_index].live_bytes
    )
    assert max(op.live_bytes for op in profile.ops) == peak


@pytest.mark.parametrize("text", ["", "\0\1", "module {", "module {\n}"])
@pytest.mark.parametrize(
    "use",
    [
        partial(forecast, machine=BMG),
        partial(pressure_profile, machine=BMG),
        partial(propose_warps, machine=BMG, grf=256, max_warps=32),
        warp_dependence,
        ShortenLiveRanges().run,
    ],
)
def test_what_is_not_understood_is_refused(text, use):
    with pytest.raises(IRError):
        use(parse(text))


_ALIASES = {
    "#b": "#ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [4, 8], warpsPerCTA = [2, 1]}>",
    "#linear": "#ttg.linear<{register = [[0, 1], [0, 2], [8, 0], [0, 0]], "
    "lane = [[0, 4], [0, 8], [0, 16], [1, 0], [2, 0]], warp = [[4, 0]], block = []}>",
    "#tf32": "#ttig.dpas<{repeatCount = 8, systolicDepth = 8, executionSize = 16, opsPerChan = 1, "
    "threadsPerWarp = 16, warpsPerCTA = [2, 2], repCluster = [1, 1]}>",
}


@pytest.mark.parametrize(
    ("tensor", "counts"),
    [
        ("16x32xf32, #b", [2, 4]),
        ("16x32xf32, #linear", [2, 4]),
        ("2x2xf32, #b", [1, 2]),
        ("16x64xf32, #ttg.dot_op<{opIdx = 0, parent = #b}>", [2, 64]),
        ("64x32xf32, #ttg.dot_op<{opIdx = 1, parent = #b}>", [64, 4]),
        ("32x64xf32, #tf32", [16, 2]),
        ("32xf32, #ttg.slice<{dim = 1, parent = #tf32}>", [16]),
        # A row of a TF32 A tile has eight elements, so the 16 lanes take two rows at a time.
        ("32x16xf32, #ttg.dot_op<{opIdx = 0, parent = #tf32}>", [8, 2]),
    ],
)
def test_elements_per_lane(tensor, counts):
    assert Shares(_ALIASES).of(parse_type(f"tensor<{tensor}>")).counts == counts


def _calls_to_analyse(loads):
    """Of a kernel whose tensors all stay live to the end, the worst case for live sets."""
    kind = "tensor<64xf32, #b1>"
    body = [f"%x{i} = tt.load %p : !tt.ptr<{kind}>" for i in range(loads)]
    body += [f"%s0 = math.exp %x0 : {kind}"]
    body += [f"%s{i} = arith.addf %s{i - 1}, %x{i} : {kind}" for i in range(1, loads)]
    text = "\n".join(
        [
            "#b1 = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [2]}>",
            'module attributes {"ttg.num-warps" = 2 : i32, "ttg.threads-per-warp" = 32 : i32} {',
            f"tt.func @k(%p: !tt.ptr<{kind}>) {{",
            *body,
            f"tt.store %p, %s{loads - 1} : !tt.ptr<{kind}>\n}}\n}}",
        ]
    )
    events = []
    sys.setprofile(lambda *event: events.append(None))
    try:
        result = forecast(parse(text), BMG)
    finally:
        sys.setprofile(None)
    assert result.peak_bytes_per_thread >= loads * 128
    return len(events)


def test_the_work_is_linear_in_the_number_of_ops():
    assert _calls_to_analyse(1000) < 10.5 * _calls_to_analyse(100)


@triton.jit
def _prints(x_ptr, w_ptr, y_ptr, n, BLOCK: tl.constexpr):
    tl.device_print("n", n)


@pytest.mark.usefixtures("cold_cache")
@pytest.mark.parametrize(
    ("device", "policy", "predict", "why"),
    [
        ("bmg", "spill", "1", "no register model for `tt.print`"),
        ("bmg", "spill", "0", "TRITON_INTEL_GRF_PREDICT turns it off"),
        ("ptl", "spill", "1", "on ptl the compiler picks the register count"),
        ("bmg", "never", "1", None),
    ],
)
def test_the_record_says_why_there_was_no_estimate(device, policy, predict, why, monkeypatch):
    monkeypatch.setenv("TRITON_INTEL_GRF_PREDICT", predict)
    kernel = triton_grf.compile_for(ir_samples.source(_prints), device, {"large_grf": policy})
    assert triton_grf.decision(kernel)["no_estimate"] == why
