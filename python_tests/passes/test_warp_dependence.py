"""Whether a kernel gives the same results at another warp count, on real kernels' TTIR."""

import pytest
import triton
import triton.language as tl

from support.ir_samples import WARP_DEPENDENT, intel_text, rewritten
from triton_grf_passes import OrderAccesses, parse, warp_dependence


@triton.jit
def _bump(pointer):
    tl.store(pointer, tl.load(pointer) + 1)


_bump_apart = triton.jit(_bump.fn, noinline=True)


@triton.jit
def ways(x, w, y, n, BLOCK: tl.constexpr):
    WAY: tl.constexpr = BLOCK
    at = tl.arange(0, 64)
    if WAY == "fill":
        tl.store(y + at, 1.0)
    elif WAY == "copy":
        tl.store(y + at, tl.load(x + at))
    elif WAY == "in place":
        _bump(x + at)
    elif WAY == "barrier between":
        old = tl.load(x + at)
        tl.debug_barrier()
        tl.store(x + 63 - at, old)
    elif WAY == "barrier elsewhere":
        tl.debug_barrier()
        _bump(x)
    elif WAY == "barrier in a branch":
        old = tl.load(x + at)
        if n > 0:
            tl.debug_barrier()
        tl.store(x + at, old + 1)
    elif WAY == "next round":
        for _ in range(n):
            old = tl.load(x + at)
            tl.debug_barrier()
            tl.store(x + 63 - at, old)
    elif WAY == "early return":
        if n > 0:
            tl.store(y + at, 1.0)
            return
        tl.store(y + at, 2.0)
    elif WAY == "swapped":
        source, target = x + at, y + at
        for _ in range(n):
            tl.store(target, tl.load(source))
            tl.debug_barrier()
            source, target = target, source
    elif WAY == "integer":
        tl.store((x.to(tl.int64) + n).to(x.dtype) + at, tl.load(x + at))
    elif WAY == "call":
        _bump_apart(x)
    elif WAY == "ticket":
        tl.store(y + at, tl.atomic_add(x, 1.0))
    elif WAY == "tally":
        tl.atomic_add(y + at, 1.0)
    elif WAY == "tickets":
        tl.store(y + at, tl.atomic_add(x + at, 1.0))
    elif WAY == "first come":
        if tl.load(x) == 0:
            tl.store(x, 1.0)
    elif WAY == "until":
        best = 0.0
        while best < n:
            tl.atomic_add(x, 1.0)
            best = tl.load(x)
    elif WAY == "lengths":
        for start in range(tl.load(w).to(tl.int32)):
            tl.store(y + start + at, 1.0)
            tl.debug_barrier()
    elif WAY == "volatile":
        tl.store(y + at, tl.load(x, volatile=True))


_KINDS = {
    None: ["fill", "barrier between", "early return", "tally"],
    "aliasing": ["copy", "ticket", "lengths"],
    "order": [
        *("in place", "barrier elsewhere", "barrier in a branch", "next round"),
        *("swapped", "integer", "call"),
    ],
    "values": ["tickets", "volatile", "first come", "until"],
}


@pytest.mark.parametrize(("way", "kind"), [(w, kind) for kind in _KINDS for w in _KINDS[kind]])
def test_each_kind_is_found_and_all_but_one_are_ordered_away(way, kind):
    ttir = intel_text("ttir", ways, block=way)
    found = warp_dependence(parse(ttir))
    assert (found and (found.kind, found.file)) == (kind and (kind, __file__))
    ordered = rewritten(ttir, OrderAccesses())
    assert (ordered == ttir) == (kind is None)
    assert (warp_dependence(parse(ordered)) is None) == (kind != "values")


@pytest.mark.parametrize("kernel", WARP_DEPENDENT, ids=lambda kernel: kernel.__name__)
def test_lane_numbers_and_free_orders_reveal_the_warps(kernel):
    assert warp_dependence(parse(intel_text("ttir", kernel))).kind == "values"


@pytest.mark.parametrize(
    ("call", "depends"),
    [
        ('tt.extern_elementwise {pure = true, symbol = "__imf_tanhf"}', False),
        ('tt.extern_elementwise {pure = true, symbol = "_Z16get_sub_group_idv"}', True),
        ('tt.extern_elementwise {pure = false, symbol = "__imf_tanhf"}', True),
        ("gpu.thread_id x", True),
        ("tt.op_of_the_future", True),
    ],
)
def test_only_known_ops_are_independent_of_the_warp_count(call, depends):
    text = f"module {{\ntt.func @k() {{\n%x = {call} : () -> f32\n}}\n}}"
    assert (warp_dependence(parse(text)) is not None) == depends
