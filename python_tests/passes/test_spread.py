"""`spread-warps` changes who computes what, so its kernels are executed with their DPAS code."""

import re
from dataclasses import replace

import pytest
import torch
import triton
import triton.language as tl

import triton_grf
from support import chained_dots as dots
from support.chained_dots import KEYS
from support.cpu_device import executing, fresh
from support.releases import shape_under_test
from triton_grf._compat.triton.fit.variants import Variants
from triton_grf._core.decide import Case, Keep, Request, next_step
from triton_grf._core.devices import require_device
from triton_grf._core.policy import parse_policy
from triton_grf._core.record import Build
from triton_grf._report.model.row import Row
from triton_grf._report.render.summary import note_of
from triton_grf_passes import SpreadWarps, parse
from triton_grf_passes.transforms import spread_warps

pytestmark = pytest.mark.usefixtures("cold_cache")
SHAPE = shape_under_test()
has_idle_warps = pytest.mark.skipif(SHAPE.spreads_warps, reason="this Triton spreads them itself")


def _arguments(dtype, rows, width):
    draw = torch.Generator().manual_seed(0)
    scale = 4 if dtype == torch.int8 else 0.5
    q, k, v, y = (torch.randn(n, width, generator=draw) for n in (rows, KEYS, KEYS, rows))
    return *((scale * each).to(dtype) for each in (q, k, v)), y, torch.zeros(KEYS), KEYS


def _check(launch, reference, dtype, rows, width):
    q, k, v, y, stats, n = _arguments(dtype, rows, width)
    expected_y, expected_stats = reference(q.float(), k.float(), v.float(), y)
    kernel = launch(q, k, v, y, stats, n)
    tolerance = {"atol": 0.05 if dtype == torch.bfloat16 else 0.01, "rtol": 0}
    torch.testing.assert_close(y, expected_y, **tolerance)
    torch.testing.assert_close(stats[: len(expected_stats)], expected_stats, **tolerance)
    return kernel


@pytest.mark.parametrize(
    ("kernel", "reference", "dtype", "tile", "warps"),
    [
        (dots.attend, dots.attended, torch.float16, (16, 64, 32), 4),
        (dots.attend, dots.attended, torch.bfloat16, (32, 16, 64), 32),
        (dots.attend, dots.attended, torch.float32, (16, 32, 32), 8),
        (dots.gate, dots.gated, torch.float16, (16, 32, 64), 4),
        (dots.gate, dots.gated, torch.bfloat16, (32, 16, 32), 16),
        (dots.rank, dots.ranked, torch.int8, (16, 32, 64), 16),
        (dots.overwrite, dots.overwritten, torch.float16, (16, 32, 64), 8),
        (dots.turn, dots.turned, torch.float16, (16, 16, 128), 8),
        (dots.turn, dots.turned, torch.bfloat16, (32, 64, 32), 32),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_the_results_stay_right(kernel, reference, dtype, tile, warps, tmp_path):
    if "make_block_ptr" in kernel.src and not SHAPE.has_block_pointers:
        pytest.skip("this Triton has no block pointers")
    with executing():
        arguments = (*_arguments(dtype, tile[0], tile[2]), *tile)
        as_written = fresh(kernel).warmup(*arguments, grid=(1,), num_warps=warps, num_stages=1)
        text = as_written.asm["ttgir"]
        path = tmp_path / "spread.ttgir"
        SpreadWarps().run(module := parse(text))
        path.write_text(str(module))
        if SHAPE.spreads_warps:
            assert "Triton has already shared out" in module.remarks[0] and str(module) == text
        else:
            assert not module.remarks and str(module) != text
        across = re.findall(r"warpsPerCTA = \[\d+, (\d+)\], repCluster", str(module))
        assert across and "1" not in across
        _check(triton.compile(str(path))[1, 1, 1], reference, dtype, tile[0], tile[2])


def _fitted(kernel=dots.attend, reference=dots.attended, tile=dots.SPREAD_TILE, warps=8):
    def launch(*arguments):
        return fresh(kernel)[(1,)](*arguments, *tile, num_warps=warps, large_grf="fit")

    with executing() as driver:
        del driver.get_current_target().arch["triton_grf_spirv_only"]
        return _check(launch, reference, torch.float16, tile[0], tile[2])


@pytest.mark.skipif(not SHAPE.spreads_warps, reason="this Triton leaves warps idle")
def test_fit_makes_no_build_to_spread_what_triton_has_spread():
    kernel = _fitted()
    kept = triton_grf.decision(kernel)
    assert (kept["num_warps"], kept["spill_bytes"]) == (8, 0)
    assert not any(build["spread"] for build in kept["builds"])
    assert "warpsPerCTA = [2, 4], repCluster" in kernel.asm["ttgir"]


@has_idle_warps
def test_fit_removes_a_spill_with_the_warps_that_the_kernel_has():
    kernel = _fitted()
    kept = triton_grf.decision(kernel)
    as_written, spread = kept["builds"][-2:]
    assert (as_written["spread"], spread["spread"]) == (False, True)
    assert as_written["spill_bytes"] > kept["spill_bytes"] == 0
    assert (kept["num_warps"], kept["has_dpas"]) == (8, True)
    assert kept["reason"].endswith("clean at 256 GRF with 8 warps spread over the columns")
    assert note_of(Row.from_json(kept)).endswith("warps spread")
    assert "warpsPerCTA = [2, 4], repCluster" in kernel.asm["ttgir"]


@has_idle_warps
def test_a_spread_that_triton_rejects_costs_the_kernel_nothing(monkeypatch):
    def spoil(_, module):
        module.trailer += "not.an_op"

    monkeypatch.setattr(SpreadWarps, "run", spoil)
    builds = triton_grf.decision(_fitted())["builds"]
    assert [build["error"] is not None for build in builds if build["spread"]] == [True]
    assert 16 in [build["num_warps"] for build in builds if build["error"] is None]


@has_idle_warps
def test_a_spill_that_is_left_says_why_idle_warps_were_not_spread(monkeypatch):
    monkeypatch.setattr(spread_warps, "_LAYOUT_AGNOSTIC", frozenset())
    monkeypatch.setattr(Variants, "obstacle", lambda _: "they are fixed")
    reason = triton_grf.decision(_fitted())["reason"]
    assert re.search("warps not spread: `.+` may depend on the dots' layout", reason)


@triton.jit
def centre(x, y, ROWS: tl.constexpr, WIDTH: tl.constexpr):
    """As Inductor writes a norm."""
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    at, inside = row * WIDTH + tl.arange(0, WIDTH)[None, :], row < 3
    values = tl.load(x + at, inside, other=0.0).to(tl.float32)
    mean = tl.sum(tl.where(inside, values, 0), 1)[:, None] / WIDTH
    spread = tl.sum(tl.where(inside, (values - mean) * (values - mean), 0), 1)[:, None]
    tl.store(y + row, spread, inside)


def _centred(launch, width):
    x = torch.randint(-4, 5, (3, width), generator=torch.Generator().manual_seed(0)).float()
    kernel = launch(x, y := torch.zeros(3))
    torch.testing.assert_close(y, x.var(1, correction=0) * width)
    return kernel


def test_lanes_that_all_held_the_whole_row_give_the_same_results(tmp_path):
    lined_up = r"sizePerThread = [1, 1], threadsPerWarp = [32, 1], warpsPerCTA = [4, 1]"
    with executing():
        text = fresh(centre).warmup(*[torch.zeros(4)] * 2, 4, 512, grid=(1,)).asm["ttgir"]
        module = parse(re.sub(r"sizePerThread = \[\d+, .*warpsPerCTA = \[.*?\]", lined_up, text))
        SpreadWarps().run(module)
        assert "threadsPerWarp = [4, 8], warpsPerCTA = [1, 4]" in str(module)
        (path := tmp_path / "spread.ttgir").write_text(str(module))
        _centred(triton.compile(str(path))[1, 1, 1], 512)


def test_fit_leaves_no_spill_in_a_row_that_is_reduced_to_one_element():
    def launch(*tensors):
        return fresh(centre)[(3,)](*tensors, 1, 2048, num_warps=8, large_grf="fit")

    with executing() as driver:
        del driver.get_current_target().arch["triton_grf_spirv_only"]
        kept = triton_grf.decision(_centred(launch, 2048))
    assert (kept["num_warps"], kept["spill_bytes"]) == (8, 0)
    assert kept["builds"][-1]["spread"] == SHAPE.lines_lanes_down_one_row


CASE = Case(parse_policy("fit"), require_device("bmg"), 8, 16, estimate="spills")


def _large(num_warps, spread=False, **outcome):
    return Build(256, num_warps, grf=256, spread=spread, **(outcome or {"spill_bytes": 64}))


def test_idle_warps_are_used_before_any_are_added():
    case, builds = replace(CASE, can_spread=True), [_large(8)]
    assert next_step(case, builds) == Request(256, 8, spread=True)
    assert next_step(case, [*builds, _large(8, True)]) == Request(256, 16, spread=True)


def test_a_count_whose_spread_fails_is_tried_without():
    builds = [_large(8), _large(16, True, error="needs more shared memory")]
    assert next_step(CASE, builds) == Request(256, 16)
    assert next_step(CASE, [*builds, _large(16)]) == Request(256, 32)


@pytest.mark.parametrize("change", [{"policy": parse_policy("spill")}, {"fixed_warps": "why"}])
def test_only_a_kernel_that_fit_may_give_warps_is_spread(change):
    assert isinstance(next_step(replace(CASE, can_spread=True, **change), [_large(8)]), Keep)
