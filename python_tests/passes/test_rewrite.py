from collections import Counter

import pytest
import torch
import triton
import triton.language as tl

import triton_grf
from support import ir_samples
from support.cpu_device import executing
from support.ir_samples import ORDINARY, intel_text
from triton_grf._compat.offline.target import target_for
from triton_grf._core.decide import Case, Keep, Request, next_step
from triton_grf._core.devices import require_device
from triton_grf._core.policy import parse_policy
from triton_grf._core.record import Build
from triton_grf_passes import ShortenLiveRanges
from triton_grf_passes.ir.verify import verify


def shorten_live_ranges(text):
    return ir_samples.rewritten(text, ShortenLiveRanges())


@pytest.mark.parametrize("kernel", ORDINARY, ids=lambda kernel: kernel.__name__)
def test_shortening_only_reorders_and_triton_accepts_the_result(kernel):
    text = intel_text("ttgir", kernel)
    rewritten = shorten_live_ranges(text)
    assert rewritten != text
    assert Counter(rewritten.splitlines()) == Counter(text.splitlines())
    verify(rewritten)


@pytest.mark.parametrize("kernel", ORDINARY[:2], ids=lambda kernel: kernel.__name__)
def test_the_results_are_the_same_bit_for_bit(kernel, tmp_path):
    text = intel_text("ttgir", kernel)
    x, w, initial = torch.randn(3, 256, generator=torch.Generator().manual_seed(0)).unbind()
    results = []
    with executing() as driver:
        for name, version in (("as_written", text), ("rewritten", shorten_live_ranges(text))):
            path = tmp_path / f"{name}.ttgir"
            path.write_text(version)
            results.append(initial.clone())
            triton.compile(str(path), driver.get_current_target())[1, 1, 1](x, w, results[-1], 208)
    assert torch.equal(*results) and not torch.equal(results[0], initial)


def _case(policy="fit", **facts):
    facts = {"estimate": "spills", "can_shorten": True, **facts}
    return Case(parse_policy(policy), require_device("bmg"), 16, 32, **facts)


def _large(num_warps, spill_bytes, shortened=False):
    return Build(256, num_warps, grf=256, spill_bytes=spill_bytes, shortened=shortened)


@pytest.mark.parametrize(
    ("spill_bytes", "is_kept"), [(0, True), (64, True), (500, False), (900, False)]
)
def test_fit_tries_shortening_last_on_its_best_build_and_keeps_it_only_for_a_smaller_spill(
    spill_bytes, is_kept
):
    builds = [_large(16, 500), _large(32, 700)]
    assert next_step(_case(), builds[:1]) == Request(256, 32, spread=True)
    assert next_step(_case(), builds) == Request(256, 16, shortened=True)
    rewritten = _large(16, spill_bytes, shortened=True)
    assert next_step(_case(), [*builds, rewritten]).build is (rewritten if is_kept else builds[0])


@pytest.mark.parametrize("case", [_case("spill"), _case(can_shorten=False), _case("fit:1k")])
def test_nothing_else_asks_for_shortening(case):
    assert isinstance(next_step(case, [_large(32, 500)]), Keep)


@triton.jit
def _early_loads(x_ptr, w_ptr, y_ptr, n, BLOCK: tl.constexpr):
    col = tl.arange(0, BLOCK)
    gain = tl.load(w_ptr + col, col < n, 0.0)
    bias = tl.load(w_ptr + n + col, col < n, 0.0)
    shift = tl.load(w_ptr + 2 * n + col, col < n, 0.0)
    x = tl.load(x_ptr + col, col < n, 0.0)
    x /= tl.sum(x)
    x /= tl.sum(x * gain)
    x /= tl.sum(x * bias)
    tl.store(y_ptr + col, x / tl.sum(x * shift), col < n)


def test_fit_removes_a_spill_that_no_more_warps_could(cold_cache):
    options = {"num_warps": 32, "large_grf": "fit"}
    target = target_for(require_device("bmg"))
    kernel = triton.compile(ir_samples.source(_early_loads, 32768), target, options)
    as_written, rewritten = triton_grf.decision(kernel)["builds"][-2:]
    assert (as_written["shortened"], rewritten["shortened"]) == (False, True)
    assert as_written["spill_bytes"] > triton_grf.decision(kernel)["spill_bytes"] == 0
    # The cached IR is that of the kept build.
    assert kernel.asm["ttgir"].rindex("tt.load") > kernel.asm["ttgir"].index('"tt.reduce"')
