"""`fit` never changes what a kernel computes."""

import pytest
import torch
import triton
import triton.language as tl

import triton_grf
from support.cpu_device import executing, fresh
from support.fit_trials import trial
from triton_grf_passes import OrderAccesses

pytestmark = pytest.mark.usefixtures("cold_cache")


@pytest.mark.parametrize("seed", range(8))
def test_random_kernels(seed, tmp_path):
    labels = trial(seed, tmp_path)
    assert "executed" in labels and not labels & {"WRONG", "wrong under both"}


def test_the_trials_notice_a_missing_barrier(monkeypatch, tmp_path):
    monkeypatch.setattr(OrderAccesses, "run", lambda *_: None)
    assert "WRONG" in trial(0, tmp_path)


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
    kept = triton_grf.decision(kernel)
    assert (kept["num_warps"] == 1) == atomic == ("`tt.atomic_rmw` returns" in kept["reason"])
