from dataclasses import replace

import pytest
import triton
import triton.language as tl

from support.samples import SPILLS_WHEN_LARGE, SPILLS_WHEN_SMALL, compile_row, decide_row
from triton_grf import decision
from triton_grf._compat.offline.target import target_for
from triton_grf._compat.triton import stages
from triton_grf._core.devices import require_device
from triton_grf._native.spirv import read_kernel
from triton_grf._native.zebin import embedded_spirv

pytestmark = pytest.mark.usefixtures("cold_cache")


def test_everything_cached_describes_the_kept_warp_count():
    for _ in ("cold", "warm"):
        kernel = compile_row(**SPILLS_WHEN_LARGE, large_grf="fit")
        kept = decision(kernel)
        assert (kept["spill_bytes"], kept["num_warps"], kept["builds"][0]["num_warps"]) == (0, 2, 1)
        assert kernel.metadata.num_warps == kernel.packed_metadata.num_warps == 2
        assert read_kernel(embedded_spirv(kernel.kernel)).num_warps == 2
        assert '"ttg.num-warps" = 2' in kernel.asm["ttgir"]


def test_warps_stay_when_the_large_mode_is_enough_or_within_the_threshold():
    assert decide_row(**SPILLS_WHEN_SMALL, large_grf="fit")["num_warps"] == 1
    assert decide_row(**SPILLS_WHEN_LARGE, large_grf="fit:8k")["num_warps"] == 1


@triton.jit
def asks_its_size(x, BLOCK: tl.constexpr):
    offsets = tl.arange(0, BLOCK)
    values = tl.load(x + offsets)
    tl.debug_barrier()
    tl.store(x + offsets, values + tl.extra.intel.num_threads())


@triton.jit
def sums_a_row(x, BLOCK: tl.constexpr):
    offsets = tl.arange(0, BLOCK)
    values = tl.load(x + offsets)
    tl.store(x + offsets, values + tl.sum(values))


def fit(kernel, device):
    source = triton.compiler.ASTSource(
        kernel,
        {"x": "*fp32", "BLOCK": "constexpr"},
        {"BLOCK": 4096},
        {(0,): [["tt.divisibility", 16]]},
    )
    options = {"num_warps": 1, "large_grf": "fit"}
    return decision(
        triton.compile(source, target=target_for(require_device(device)), options=options)
    )


def test_a_kernel_that_asks_for_its_warp_count_keeps_it():
    kept = fit(asks_its_size, "bmg")
    assert (kept["num_warps"], kept["spill_bytes"] > 0) == (1, True)
    assert "depend on its warp count: it asks for `num_warps()`" in kept["reason"]


def test_shared_memory_bounds_the_search(monkeypatch):
    cramped = replace(require_device("bmg"), shared_memory_bytes=4)
    monkeypatch.setattr(stages, "device_of", lambda backend: (cramped, "bmg"))
    kept = fit(sums_a_row, "bmg")
    assert kept["num_warps"] == 1
    assert "shared memory" in next(
        build["error"] for build in kept["builds"] if build["num_warps"] == 2
    )
