"""Kernels that some release of triton-xpu compiles wrongly.

Each case launches one on CPU tensors, with the given options, and returns the compiled kernel, its
result, and the right result.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl

from support.cpu_device import executing, fresh
from support.releases import INSTALLED, MAIN

ON_3_3, ON_3_8, ON_MAIN = INSTALLED[:2] == (3, 3), INSTALLED == (3, 8, 0), INSTALLED == MAIN
PREFETCHES_POINTERS = tl.constexpr(not ON_3_3)
HAS_DESCRIPTORS = hasattr(tl, "make_tensor_descriptor")


class Case(NamedTuple):
    launch: object
    fault: str
    pass_name: str | None
    # Whether the installed release has been seen to have the fault.
    strikes: bool
    needs_descriptors: bool


CASES = {}


def case(fault, pass_name, strikes, *, needs_descriptors=False):
    def register(launch):
        CASES[launch.__name__] = Case(launch, fault, pass_name, strikes, needs_descriptors)
        return launch

    return register


def integers(*shape, dtype=torch.int32, most=9):
    return torch.randint(-most, most + 1, shape, generator=torch.Generator().manual_seed(1)).to(
        dtype
    )


def allocate():
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8))


@triton.jit
def prefix_total(x, out, capacity, used, W: tl.constexpr):
    lanes, total = tl.arange(0, W), tl.zeros((W,), tl.int32)
    for i in range(0, tl.cdiv(capacity, W)):
        total += tl.load(x + i * W + lanes, lanes < used - i * W, 0)
    tl.store(out, tl.sum(total))


@triton.jit
def whole_total(x, out, n, W: tl.constexpr):
    """This one is compiled rightly."""
    lanes, total = tl.arange(0, W), tl.zeros((W,), tl.int32)
    for i in range(0, tl.cdiv(n, W)):
        total += tl.load(x + i * W + lanes, lanes < n - i * W, 0)
    tl.store(out, tl.sum(total))


@case("dropped-mask", "remove_masks", ON_3_3 or ON_3_8)
def mask_of_another_length(**options):
    x, out = torch.ones(256, dtype=torch.int32), integers(1)
    return prefix_total[(1,)](x, out, 256, 100, 64, **options), out, torch.tensor([100])


@case("dropped-mask", "remove_masks", ON_3_3 or ON_3_8)
def mask_that_guards_the_tensors_end(**options):
    x, out = torch.ones(100, dtype=torch.int32), integers(1)
    return prefix_total[(1,)](x, out, 256, 100, 64, **options), out, torch.tensor([100])


@triton.jit
def carried_offsets(x, out, W: tl.constexpr):
    at, total = tl.arange(0, W), tl.zeros((W,), tl.int32)
    for i in range(4):
        total += tl.load(x + at, i + at < 100, 0)
        at += W
    tl.store(out, tl.sum(total))


@case("dropped-mask", "remove_masks", ON_3_8 or ON_MAIN)
def mask_on_a_carried_offset(**options):
    x, out = torch.ones(256, dtype=torch.int32), integers(1)
    return carried_offsets[(1,)](x, out, 64, **options), out, torch.tensor([99])


@triton.jit
def all_but_one(x, out, n, W: tl.constexpr):
    at, total = tl.program_id(0) * W + tl.arange(0, W), tl.zeros((W,), tl.int32)
    for i in range(n):
        total += tl.load(x + i * W + at, at != 5, 0)
    tl.store(out, tl.sum(total))


@case("dropped-mask", "remove_masks", ON_3_8)
def mask_that_leaves_out_one_lane(**options):
    x, out = torch.ones(192, dtype=torch.int32), integers(1)
    return all_but_one[(1,)](x, out, 3, 64, **options), out, torch.tensor([189])


@triton.jit
def counted_in_a_nest(out):
    count = 0
    for _ in range(3):
        for _ in range(3):
            count += 1
    tl.store(out, (count > 8).to(tl.int32))


@case("narrow-range", "fold_true_cmpi", ON_3_8 or ON_MAIN)
def comparison_after_nested_loops(**options):
    return counted_in_a_nest[(1,)](out := integers(1), **options), out, torch.tensor([1])


@triton.jit
def bins_in_use(x, out):
    bins = tl.arange(0, 32)
    tl.store(out + bins, (tl.histogram(tl.load(x + tl.arange(0, 128)), 32) > 0).to(tl.int32))


@case("narrow-range", "fold_true_cmpi", ON_3_8 or ON_MAIN)
def comparison_of_a_histogram(**options):
    x, out = torch.arange(128).int() % 4, integers(32)
    return bins_in_use[(1,)](x, out, **options), out, torch.arange(32) < 4


@triton.jit
def assumed_in_a_loop(out, rounds, size):
    for i in range(rounds):
        tl.assume(size > 1000)
        tl.store(out + 1 + i, size)
    tl.store(out, (size > 500).to(tl.int32))


@case("narrow-range", "fold_true_cmpi", ON_3_8 or ON_MAIN)
def assumption_in_a_loop_that_does_not_run(**options):
    return assumed_in_a_loop[(1,)](out := integers(1), 0, 7, **options), out, torch.tensor([0])


@triton.jit
def hashed(out):
    lanes = tl.arange(0, 128)
    tl.store(out + lanes, lanes * 1103515245 % 100)


@case("overflowing-dividend", "simplify_signed_arithmetic", ON_3_8 or ON_MAIN)
def remainder_of_a_product_that_wraps(**options):
    want = (torch.arange(128) * 1103515245).int().fmod(100)
    return hashed[(1,)](out := integers(128), **options), out, want


@triton.jit
def halved_from_below(out, N: tl.constexpr):
    lanes = tl.arange(0, N)
    tl.store(out + lanes, (tl.program_id(0) * N + lanes - N) // 4)


@case("negative-dividend", None, ON_3_3 or ON_3_8 or ON_MAIN)
def quotient_of_a_negative_range(**options):
    want = torch.arange(-1024, 0).div(4, rounding_mode="trunc")
    return halved_from_below[(1,)](out := integers(1024), 1024, **options), out, want


@triton.jit
def compact(x, y, WIDTH: tl.constexpr, COUNT: tl.constexpr):
    i = tl.arange(0, COUNT)
    tl.store(y + i, tl.load(x + (i % WIDTH + i // WIDTH * 96)))


def compacted(width, rows, dtype, **options):
    x, y = integers(rows, 96, dtype=dtype, most=99), integers(rows, width, dtype=dtype)
    return compact[(1,)](x, y, width, width * rows, **options), y, x[:, :width]


@case("strided-rows", "materialize_block_pointer", ON_3_8 or ON_MAIN)
def many_strided_rows(**options):
    return compacted(32, 128, torch.float16, **options)


@case("strided-rows", "materialize_block_pointer", ON_3_8)
def strided_rows_wider_than_a_warp(**options):
    return compacted(64, 8, torch.int8, **options)


@triton.jit
def per_expert(x, w, out, FIRST: tl.constexpr):
    expert, rows, total = tl.program_id(0), tl.arange(0, 32), tl.zeros((32, 32), tl.float32)
    weights = tl.make_tensor_descriptor(w, [2, 64, 32], [64 * 32, 32, 1], [1, 32, 32])
    left = tl.load(x + rows[:, None] * 32 + rows)
    for k in range(FIRST, 64, 32):
        total = tl.dot(left, weights.load([expert, k, 0]).reshape(32, 32), total)
    tl.store(out + expert * 1024 + rows[:, None] * 32 + rows, total)


def experts(first, **options):
    allocate()
    x, w = integers(32, 32, dtype=torch.float16), integers(2, 64, 32, dtype=torch.float16)
    out, want = torch.zeros(2, 32, 32), x.float() @ w.float().view(2, 2, 32, 32).sum(1)
    return per_expert[(2,)](x, w, out, first, **options), out, want


@case("fused-descriptor", "fuse_reshape", ON_3_8 or ON_MAIN, needs_descriptors=True)
def prefetch_past_the_last_expert(**options):
    return experts(0, num_stages=3, **options)


@case("fused-descriptor", "fuse_reshape", ON_3_8 or ON_MAIN, needs_descriptors=True)
def padding_before_an_experts_rows(**options):
    return experts(-32, num_stages=1, **options)


@triton.jit
def written_then_read(a, state, seen, out, n):
    rows, total = tl.arange(0, 32), tl.zeros((32, 32), tl.float32)
    at, lanes = rows[:, None] * 32 + rows, tl.arange(0, 64)
    if PREFETCHES_POINTERS:
        tiles = a + at
    else:
        tiles = tl.make_block_ptr(a, (96, 32), (32, 1), (0, 0), (32, 32), (1, 0))
    right = tl.load(a + at)
    for i in range(n):
        tl.store(state + lanes, lanes + i)
        tl.store(out + 1024 + i * 64 + lanes, tl.load(seen + lanes).to(tl.float32))
        total = tl.dot(tl.load(tiles), right, total)
        if PREFETCHES_POINTERS:
            tiles += 1024
        else:
            tiles = tl.advance(tiles, (32, 0))
    tl.store(out + at, total)


@case("hoisted-load", "pipeline", ON_3_3 or ON_3_8 or ON_MAIN)
def load_after_a_store_in_a_pipelined_loop(**options):
    a, state, out = integers(3, 32, 32, dtype=torch.float16), integers(64), torch.zeros(1216)
    kernel = written_then_read[(1,)](a, state, state, out, 3, num_stages=3, **options)
    return kernel, out[1024:].view(3, 64), torch.arange(64) + torch.arange(3)[:, None]


@triton.jit
def chained_tiles(a, tile_number, out, n):
    rows, total = tl.arange(0, 32), tl.zeros((32, 32), tl.float32)
    at = rows[:, None] * 32 + rows
    for i in range(n):
        tile = tl.load(a + tl.load(tile_number + i) * 1024 + at)
        total = tl.dot(tile, tile, total)
        tl.store(tile_number + i + 1, i + 1)
        tl.debug_barrier()
    tl.store(out + at, total)


@case("address-run-ahead", "pipeline", ON_3_8 or ON_MAIN)
def address_that_the_last_iteration_wrote(**options):
    a, out = integers(3, 32, 32, dtype=torch.float16), torch.zeros(32, 32)
    kernel = chained_tiles[(1,)](
        a, torch.zeros(4, dtype=torch.int32), out, 3, num_stages=3, **options
    )
    return kernel, out, (a.float() @ a.float()).sum(0)


@triton.jit
def overwritten_tile(q, k, out, n):
    queries = tl.make_tensor_descriptor(q, [128, 128], [128, 1], [128, 128])
    keys = tl.make_tensor_descriptor(k, [128, 32], [32, 1], [128, 16])
    tile, total = queries.load([0, 0]), tl.zeros((128, 16), tl.float32)
    tl.debug_barrier()
    queries.store([0, 0], tl.zeros((128, 128), tl.float16))
    tl.debug_barrier()
    for i in range(n):
        total = tl.dot(tile, keys.load([0, i * 16]), total)
    tl.store(out + tl.arange(0, 128)[:, None] * 16 + tl.arange(0, 16), total)


@case("sunk-load", "reduce_variable_liveness", ON_3_8 or ON_MAIN, needs_descriptors=True)
def tile_that_is_overwritten_before_its_loop(**options):
    allocate()
    q, k = integers(128, 128, dtype=torch.float16), integers(128, 32, dtype=torch.float16)
    out, want = torch.zeros(128, 16), q.float() @ k.float().view(128, 2, 16).sum(1)
    return overwritten_tile[(1,)](q, k, out, 2, num_warps=8, **options), out, want


@triton.jit
def widen(x, y):
    lanes = tl.arange(0, 256)
    tl.store(y + lanes, tl.load(x + lanes).to(y.dtype.element_ty))


def widened(narrow, wide, **options):
    codes, y = torch.arange(256).to(torch.uint8).view(narrow), torch.zeros(256, dtype=wide)
    return widen[(1,)](codes, y, **options), y, codes.to(wide)


@case("fp8-nan", None, ON_3_3 or ON_3_8)
def e4m3_to_bf16(**options):
    return widened(torch.float8_e4m3fn, torch.bfloat16, **options)


@case("fp8-nan", None, ON_3_3 or ON_3_8)
def e5m2_to_bf16(**options):
    return widened(torch.float8_e5m2, torch.bfloat16, **options)


@case("fp8-nan", None, ON_3_3)
def e4m3_to_fp32(**options):
    return widened(torch.float8_e4m3fn, torch.float32, **options)


@triton.jit
def narrow_product(a, b, out):
    rows = tl.arange(0, 16)
    at = rows[:, None] * 16 + rows
    tl.store(out + at, tl.dot(tl.load(a + at), tl.load(b + at)))


@case("bf16-through-fp16", None, ON_3_3)
def large_bf16_with_no_dpas(**options):
    a, b = torch.full((16, 16), 2.0**20).bfloat16(), torch.eye(16).bfloat16()
    with executing("dg2", check=True):
        kernel = fresh(narrow_product)[(1,)](a, b, out := torch.zeros(16, 16), **options)
    return kernel, out, a


@triton.jit
def sliding_columns(a, b, out, n):
    left = tl.make_tensor_descriptor(a, [32, 64], [64, 1], [32, 32])
    rows, total, column = tl.arange(0, 32), tl.zeros((32, 32), tl.float32), 0
    at = rows[:, None] * 32 + rows
    for _ in range(n):
        total = tl.dot(left.load([0, column]), tl.load(b + at), total)
        column += 3
    tl.store(out + at, total)


def unaligned_columns(**options):
    """The kernel's own fault: Triton asks for columns that are multiples of 16 B."""
    allocate()
    a, b, out = integers(32, 64, dtype=torch.float16), torch.eye(32).half(), torch.zeros(32, 32)
    return sliding_columns[(1,)](a, b, out, 2, **options), out, a[:, :32] + a[:, 3:35]


@triton.jit
def gathered_rows(x, shifts, y):
    i = tl.arange(0, 512)
    tl.store(y + i, tl.load(x + tl.load(shifts + i) + (i % 32 + i // 32 * 96)))


@case("strided-rows", "materialize_block_pointer", ON_3_8 or ON_MAIN)
def strided_rows_with_a_base_for_each_lane(**options):
    x, i, y = integers(2048, dtype=torch.float16), torch.arange(512), torch.zeros(512).half()
    want = x[i % 7 * 2 + i % 32 + i // 32 * 96]
    return gathered_rows[(1,)](x, i.int() % 7 * 2, y, **options), y, want


@triton.jit
def shifted_by_program(out):
    lanes = tl.arange(0, 1024)
    tl.store(out + tl.program_id(0) * 1024 + lanes, (lanes - tl.program_id(0) * 1024) // 4)


@case("negative-dividend", None, ON_3_3 or ON_3_8 or ON_MAIN)
def range_that_is_negative_in_later_programs(**options):
    want = torch.arange(2048).roll(1024).sub(1024).div(4, rounding_mode="trunc")
    return shifted_by_program[(2,)](out := integers(2048), **options), out, want


@triton.jit
def two_products(a, b, out, n):
    rows = tl.arange(0, 32)
    at, first, second = (
        rows[:, None] * 32 + rows,
        tl.zeros((32, 32), tl.float32),
        tl.zeros((32, 32), tl.float32),
    )
    a, b = a + at, b + at
    for _ in range(n):
        left = tl.load(a)
        first, second = tl.dot(left, tl.load(b), first), tl.dot(left, tl.load(b + 1024), second)
        a, b = a + 1024, b + 2048
    tl.store(out + at, first - second)


@case("frozen-loop-value", "loop_distribute", ON_3_8)
def distributed_loop_with_pointers(**options):
    a, b = integers(3, 32, 32, dtype=torch.float16), integers(3, 2, 32, 32, dtype=torch.float16)
    out, want = torch.zeros(32, 32), (a.float() @ (b[:, 0] - b[:, 1]).float()).sum(0)
    options |= {} if ON_3_3 else {"loop_distribute": True}
    return two_products[(1,)](a, b, out, 3, **options), out, want
