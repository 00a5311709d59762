"""`spread-warps` changes who computes what, so its kernels are executed with their DPAS code."""

from dataclasses import replace

import pytest
import torch
import triton
import triton.language as tl

import triton_grf
from support.cpu_device import fresh
from support.matrix_engine import executing_dpas
from triton_grf._decide import Case, Keep, Request, next_step
from triton_grf._devices import require_device
from triton_grf._policy import parse_policy
from triton_grf._record import Build
from triton_grf_passes import _api

KEYS = 128
pytestmark = pytest.mark.usefixtures("cold_cache")


@triton.jit
def attend(q_ptr, k_ptr, v_ptr, y_ptr, stats, n, M: tl.constexpr, N: tl.constexpr, D: tl.constexpr):
    row, dim = tl.arange(0, M), tl.arange(0, D)
    q = tl.load(q_ptr + row[:, None] * D + dim)
    top, total = tl.full([M], -1e9, tl.float32), tl.zeros([M], tl.float32)
    y = tl.zeros([M, D], tl.float32)
    for start in range(0, n, N):
        col = start + tl.arange(0, N)
        scores = tl.dot(q, tl.load(k_ptr + col * D + dim[:, None]))
        scores = tl.where(col < n - row[:, None], scores, -1e6)
        higher = tl.maximum(top, tl.max(scores, 1))
        weight, shrink = tl.exp(scores - higher[:, None]), tl.exp(top - higher)
        v = tl.load(v_ptr + col[:, None] * D + dim)
        y = tl.dot(weight.to(v.dtype), v, y * shrink[:, None])
        top, total = higher, total * shrink + tl.sum(weight, 1)
    tl.store(y_ptr + row[:, None] * D + dim, y / total[:, None])
    tl.store(stats + row, top + tl.log(total))


def attended(q, k, v, y):
    hidden = torch.arange(KEYS) >= KEYS - torch.arange(len(q))[:, None]
    scores = (q @ k.T).masked_fill(hidden, -1e6)
    return scores.softmax(1) @ v, scores.logsumexp(1)


@triton.jit
def gate(q_ptr, k_ptr, v_ptr, y_ptr, stats, n, M: tl.constexpr, N: tl.constexpr, D: tl.constexpr):
    """Block pointers, a transposed operand, a sum down the columns, and a tile updated in place."""
    tile = tl.make_block_ptr(y_ptr, (M, D), (D, 1), (0, 0), (M, D), (1, 0))
    q = tl.load(tl.make_block_ptr(q_ptr, (M, D), (D, 1), (0, 0), (M, D), (1, 0)))
    for start in range(0, n, N):
        k = tl.load(tl.make_block_ptr(k_ptr, (D, n), (1, D), (0, start), (D, N), (0, 1)))
        v = tl.load(tl.make_block_ptr(v_ptr, (n, D), (D, 1), (start, 0), (N, D), (1, 0)))
        scores = tl.dot(q, k)
        tl.store(stats + start + tl.arange(0, N), tl.sum(scores, 0))
        tl.store(tile, tl.dot(tl.sigmoid(scores).to(v.dtype), v, tl.load(tile)))
        tl.debug_barrier()


def gated(q, k, v, y):
    return y + (q @ k.T).sigmoid() @ v, (q @ k.T).sum(0)


@triton.jit
def rank(q_ptr, k_ptr, v_ptr, y_ptr, stats, n, M: tl.constexpr, N: tl.constexpr, D: tl.constexpr):
    """Integer dots, the first one's result as the right operand, and a reduction of two tensors."""
    row, col, dim = tl.arange(0, M), tl.arange(0, N), tl.arange(0, D)
    scores = tl.dot(
        tl.load(k_ptr + col[:, None] * D + dim), tl.load(v_ptr + dim[:, None] * D + dim)
    )
    y = tl.dot(tl.load(q_ptr + row[:, None] * D + col), (scores & 15).to(tl.int8))
    tl.store(y_ptr + row[:, None] * D + dim, y)
    tl.store(stats + row, tl.argmax(y, 1))


def ranked(q, k, v, y):
    y = q[:, :32] @ (k[:32] @ v[: v.shape[1]] % 16)
    return y, y.argmax(1).float()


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
        (attend, attended, torch.float16, (16, 64, 32), 4),
        (attend, attended, torch.bfloat16, (32, 16, 64), 32),
        (attend, attended, torch.float32, (16, 32, 32), 8),
        (gate, gated, torch.float16, (16, 32, 64), 4),
        (gate, gated, torch.bfloat16, (32, 16, 32), 16),
        (rank, ranked, torch.int8, (16, 32, 64), 16),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_the_results_stay_right(kernel, reference, dtype, tile, warps, tmp_path):
    def as_written(*arguments):
        return fresh(kernel)[(1,)](*arguments, *tile, num_warps=warps, num_stages=1)

    with executing_dpas():
        text = _check(as_written, reference, dtype, tile[0], tile[2]).asm["ttgir"]
        path = tmp_path / "spread.ttgir"
        path.write_text(_api.spread_warps(text))
        assert path.read_text() != text
        _check(triton.compile(str(path))[1, 1, 1], reference, dtype, tile[0], tile[2])


def _fitted_attention():
    def launch(*arguments):
        return fresh(attend)[(1,)](*arguments, 16, 64, 64, num_warps=8, large_grf="fit")

    with executing_dpas() as driver:
        del driver.get_current_target().arch["triton_grf_spirv_only"]
        return _check(launch, attended, torch.float16, 16, 64)


def test_fit_removes_a_spill_with_the_warps_that_the_kernel_has():
    kernel = _fitted_attention()
    kept = triton_grf.decision(kernel)
    as_written, spread = kept["builds"][-2:]
    assert (as_written["spread"], spread["spread"]) == (False, True)
    assert as_written["spill_bytes"] > kept["spill_bytes"] == 0
    assert (kept["num_warps"], kept["has_dpas"]) == (8, True)
    assert kept["reason"].endswith("clean at 256 GRF with 8 warps spread over the columns")
    assert "warpsPerCTA = [2, 4], repCluster" in kernel.asm["ttgir"]


def test_a_spread_that_triton_rejects_costs_the_kernel_nothing(monkeypatch):
    monkeypatch.setattr(_api, "spread_warps", lambda text: text.replace("tt.dot", "tt.none"))
    builds = triton_grf.decision(_fitted_attention())["builds"]
    assert [build["error"] is not None for build in builds if build["spread"]] == [True]
    assert 16 in [build["num_warps"] for build in builds if build["error"] is None]


CASE = Case(parse_policy("fit"), require_device("bmg"), 8, 16, forecast="spills")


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
