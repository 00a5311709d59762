# mypy: allow-untyped-defs, allow-incomplete-defs
"""Device code that multiplies two tiles."""

from __future__ import annotations

import triton
import triton.language as tl

# Values of PRECISION besides Triton's. DPAS has no fp32, so there an operand is a sum of bf16s.
BF16_PARTS = tl.constexpr("bf16_parts")
# Without DPAS, triton-xpu 3.3 would widen bf16 through fp16 and lose its range.
THROUGH_FP32 = tl.constexpr("through_fp32")
# When triton-xpu 3.3 widens e4m3, it reads NaN as 480. `fp8_to_fp16` corrects that.
THROUGH_FP16 = tl.constexpr("through_fp16")
# Hopper then sums fp8 products in fewer bits than fp32 over all of K, and not only over a tile.
FAST_ACCUM = tl.constexpr("fast_accum")
_E4M3_NAN_BITS = tl.constexpr(0x7F)
_BF16_BITS = tl.constexpr(-(1 << 16))
_HALF_BF16_STEP = tl.constexpr(1 << 15)
_LARGEST_FP32 = tl.constexpr(3.4028234663852886e38)


@triton.jit
def _parts(x):
    """Three bf16 tiles whose sum is exactly the finite `x`."""
    # Truncate, as rounding could overflow. Truncation can make a NaN infinite, so `high` keeps it.
    cut = (x.to(tl.int32, bitcast=True) & _BF16_BITS).to(tl.float32, bitcast=True)
    rest = x - cut
    # Round with integer operations, since a compiler may drop a cast to bf16 and back.
    middle = ((rest.to(tl.int32, bitcast=True) + _HALF_BF16_STEP) & _BF16_BITS).to(
        tl.float32, bitcast=True
    )
    high = tl.where(x == x, cut, x)
    return high.to(tl.bfloat16), middle.to(tl.bfloat16), (rest - middle).to(tl.bfloat16)


@triton.jit
def fp8_to_fp16(x):
    wide = x.to(tl.float16)
    if x.dtype == tl.float8e4nv:
        is_nan = x.to(tl.int8, bitcast=True) & _E4M3_NAN_BITS == _E4M3_NAN_BITS
        wide = tl.where(is_nan, float("nan"), wide).to(tl.float16)
    return wide


@triton.jit
def add_product(sums, a, b, PRECISION: tl.constexpr):
    if PRECISION == BF16_PARTS:
        a_high, a_middle, a_low = _parts(a)
        b_high, b_middle, b_low = _parts(b)
        # Add the smallest first. The three omitted products are as small as fp32's rounding error.
        minor = tl.dot(a_low, b_high)
        minor = tl.dot(a_high, b_low, minor)
        minor = tl.dot(a_middle, b_middle, minor)
        minor = tl.dot(a_middle, b_high, minor)
        minor = tl.dot(a_high, b_middle, minor)
        # An infinite operand has no lower parts, and the high parts alone give the right answer.
        minor = tl.where(tl.abs(minor) <= _LARGEST_FP32, minor, 0.0)
        sums += tl.dot(a_high, b_high, minor)
    elif PRECISION == THROUGH_FP16:
        sums = tl.dot(fp8_to_fp16(a), fp8_to_fp16(b), sums)
    elif PRECISION == THROUGH_FP32:
        sums = tl.dot(a.to(tl.float32), b.to(tl.float32), sums, "ieee")
    elif PRECISION == FAST_ACCUM:
        sums = tl.dot(a, b, sums)
    else:
        sums = tl.dot(a, b, sums, PRECISION, max_num_imprecise_acc=a.shape[1], out_dtype=sums.dtype)
    return sums
