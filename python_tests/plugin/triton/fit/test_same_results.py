"""`fit` never changes what a kernel computes."""

import re

import pytest
import torch
import triton
import triton.language as tl

import triton_grf
from support.cpu_device import executing, fresh
from support.fit_trials import pretended_spills, trial
from support.releases import shape_under_test
from triton_grf._compat.triton.fit import variants
from triton_grf._compat.triton.fit.variants import Variants
from triton_grf_passes import OrderAccesses

pytestmark = pytest.mark.usefixtures("cold_cache")


@pytest.mark.parametrize("seed", range(8))
def test_random_kernels(seed, tmp_path):
    labels = trial(seed, tmp_path, check=seed % 2 == 0)
    assert "executed" in labels and not labels & {"WRONG", "RACES", "wrong under both, alike"}


def test_the_trials_notice_a_missing_barrier(monkeypatch, tmp_path):
    monkeypatch.setattr(OrderAccesses, "run", lambda *_: None)
    assert {"WRONG", "RACES"} <= trial(0, tmp_path, check=True)


@triton.jit
def counts(x, y, state, same_state, ATOMIC: tl.constexpr):
    row, column = tl.arange(0, 128)[:, None], tl.arange(0, 32)
    tile = tl.load(x + row * 32 + column)
    tile -= tl.max(tile)
    tl.debug_barrier()
    if ATOMIC:
        old = tl.atomic_add(state + column, 1)
    else:
        old = tl.load(state + column)
        tl.store(same_state + column, old + 1)
    tl.store(y + row * 32 + column, tile + old)


@pytest.mark.parametrize("atomic", [False, True], ids=["ordered", "left alone"])
def test_a_real_spill_beside_a_small_state(atomic):
    x, y, state = torch.zeros(4096), torch.zeros(4096), torch.full((32,), 100, dtype=torch.int32)
    with executing() as driver:
        del driver.get_current_target().arch["triton_grf_spirv_only"]
        kernel = fresh(counts)[(1,)](x, y, state, state, atomic, num_warps=1, large_grf="fit")
    assert (y == 100).all() and (state == 101).all()
    # A barrier must fence global memory as well as shared.
    assert atomic or set(re.findall(r"@_Z7barrierj\(i32 (\d)", kernel.asm["llir"])) == {"3"}
    kept = triton_grf.decision(kernel)
    assert (kept["num_warps"] == 1) == atomic == ("`tt.atomic_rmw` returns" in kept["reason"])


@triton.jit
def product(a, b, c, n):
    left = tl.make_block_ptr(a, (64, n), (n, 1), (0, 0), (64, 32), (1, 0))
    right = tl.make_block_ptr(b, (n, 64), (64, 1), (0, 0), (32, 64), (1, 0))
    total = tl.zeros([64, 64], tl.float32)
    for _ in range(0, n, 32):
        total = tl.dot(tl.load(left), tl.load(right), total)
        left, right = tl.advance(left, (0, 32)), tl.advance(right, (32, 0))
    tl.store(c + tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64), total)


@triton.jit
def described_product(a, b, c, n):
    left = tl.make_tensor_descriptor(a, [64, n], [n, 1], [64, 32])
    right = tl.make_tensor_descriptor(b, [n, 64], [64, 1], [32, 64])
    total = tl.zeros([64, 64], tl.float32)
    for start in range(0, n, 32):
        total = tl.dot(left.load([0, start]), right.load([start, 0]), total)
    tl.store(c + tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64), total)


@pytest.mark.parametrize("did_prefetch", [True, False])
def test_loads_are_moved_early_only_where_they_were_before(did_prefetch, monkeypatch):
    remember = Variants.remember_lowered
    if not did_prefetch:
        monkeypatch.setattr(
            Variants,
            "remember_lowered",
            lambda variants, ttgir: remember(variants, str(ttgir).replace("prefetch", "other")),
        )
    signature = {"a": "*fp16", "b": "*fp16", "c": "*fp32", "n": "i32"}
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(4)}
    written = product if shape_under_test().has_block_pointers else described_product
    source = triton.compiler.ASTSource(written, signature, {}, aligned)
    with pretended_spills(8):
        kernel = triton_grf.compile_for(source, "bmg", {"num_warps": 4, "large_grf": "fit"})
    assert (kernel.metadata.num_warps, "prefetch %" in kernel.asm["ttgir"]) == (8, did_prefetch)


@pytest.mark.parametrize(("seed", "foreseen"), [(713, True), (49, False)])
def test_a_warp_count_that_crashed_triton_3_3_costs_nothing(seed, foreseen, monkeypatch, tmp_path):
    if not foreseen:
        monkeypatch.setattr(variants, "may_crash", lambda ttir: False)
    assert trial(seed, tmp_path) & {"executed", "WRONG"} == {"executed"}
