# mypy: allow-untyped-defs, allow-incomplete-defs
"""Device code that multiplies two tiles."""

from __future__ import annotations

import triton
import triton.language as tl

# Two precisions of our own. DPAS has no fp32, so there each operand is a sum of bf16 parts.
BF16_PARTS = tl.constexpr("bf16_parts")
# Without DPAS, triton-xpu 3.3 would widen bf16 through fp16 and lose its range.
WIDENED = tl.constexpr("widened")
_BF16_BITS = tl.constexpr(-(1 << 16))
_HALF_BF16_STEP = tl.constexpr(1 << 15)
_LARGEST_FP32 = tl.constexpr(3.4028234663852886e38)


@triton.jit
def _parts(x):
    """Three bf16 tiles whose sum is exactly the finite `x`."""
    # Cut off, because rounding could overflow. That could make a NaN infinite, so those are kept.
    cut = (x.to(tl.int32, bitcast=True) & _BF16_BITS).to(tl.float32, bitcast=True)
    rest = x - cut
    # Rounded as an integer, since a compiler may drop a cast to bf16 and back.
    middle = ((rest.to(tl.int32, bitcast=True) + _HALF_BF16_STEP) & _BF16_BITS).to(
        tl.float32, bitcast=True
    )
    high = tl.where(x == x, cut, x)
    return high.to(tl.bfloat16), middle.to(tl.bfloat16), (rest - middle).to(tl.bfloat16)


@triton.jit
def add_product(sums, a, b, PRECISION: tl.constexpr):
    if PRECISION == BF16_PARTS:
        a_high, a_middle, a_low = _parts(a)
        b_high, b_middle, b_low = _parts(b)
        # Smallest first. The three products that are left out are of the size of fp32's rounding.
        minor = tl.dot(a_low, b_high)
        minor = tl.dot(a_high, b_low, minor)
        minor = tl.dot(a_middle, b_middle, minor)
        minor = tl.dot(a_middle, b_high, minor)
        minor = tl.dot(a_high, b_middle, minor)
        # An infinite operand has no lower parts, and the high parts alone give the right answer.
        minor = tl.where(tl.abs(minor) <= _LARGEST_FP32, minor, 0.0)
        sums += tl.dot(a_high, b_high, minor)
    elif PRECISION == WIDENED:
        sums = tl.dot(a.to(tl.float32), b.to(tl.float32), sums, "ieee")
    else:
        # Hopper sums fp8 products in fewer bits than fp32 unless told how often to stop.
        sums = tl.dot(a, b, sums, PRECISION, max_num_imprecise_acc=a.shape[1], out_dtype=sums.dtype)
    return sums
