# mypy: allow-untyped-defs, allow-incomplete-defs
"""Device code that turns a tile of sums into results, and the bits of the kernel's `flags`."""

from __future__ import annotations

import triton
import triton.language as tl

from ..._smoothquant.device.rounding import encode
from .access import load_operand, open_operand
from .dot import THROUGH_FP16, fp8_to_fp16

BIAS = tl.constexpr(1 << 0)
RELU = tl.constexpr(1 << 1)
GELU = tl.constexpr(1 << 2)
SILU = tl.constexpr(1 << 3)
AUX = tl.constexpr(1 << 4)
ADD_C = tl.constexpr(1 << 5)
A_SCALE = tl.constexpr(1 << 6)
B_SCALE = tl.constexpr(1 << 7)
C_SCALE = tl.constexpr(1 << 8)
D_SCALE = tl.constexpr(1 << 9)
D_AMAX = tl.constexpr(1 << 10)
RAGGED_M = tl.constexpr(1 << 11)
RAGGED_K = tl.constexpr(1 << 12)
RAGGED_BATCH = tl.constexpr(1 << 13)
# The two launches of split-K.
WRITE_PARTIALS = tl.constexpr(1 << 14)
SUM_PARTIALS = tl.constexpr(1 << 15)
ALPHA = tl.constexpr(1 << 16)


@triton.jit
def load_vector(base, start, end, stride, SIZE: tl.constexpr):
    at = start + tl.arange(0, SIZE)
    return tl.load(base + at * stride, mask=at < end, other=0)


@triton.jit
def activate(x, flags, NVIDIA_TANH: tl.constexpr):
    if flags & RELU:
        x = tl.where(x < 0, 0, x)
    if x.dtype == tl.float32:  # noqa: SIM102 (one test is static, the other need not be)
        if flags & (GELU | SILU):
            # Both are x * (1 + tanh(u)) / 2.
            half = 0.5 * x
            u = half
            if flags & GELU:
                u = x * (0.7978845608028654 + 0.035677408136300125 * x * x)
            if NVIDIA_TANH:
                tanh = tl.inline_asm_elementwise(
                    "tanh.approx.f32 $0, $1;", "=f,f", [u], tl.float32, True, 1
                )
                x = half * tanh + half
            else:
                x = x / (1 + tl.exp(-2 * u))
    return x


@triton.jit
def add_c(
    x, c, c_scale, beta, item, row, col, row_end, n, strides, flags,
    ACCESS: tl.constexpr, INDEX: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    ROWS: tl.constexpr = x.shape[0]
    COLS: tl.constexpr = x.shape[1]
    opened = open_operand(c, item, row_end, n, strides, ROWS, COLS, False, ACCESS)
    tile = load_operand(
        opened, item, row, col, row_end, n, strides, ROWS, COLS, False, ACCESS, INDEX
    )
    if PRECISION == THROUGH_FP16 and tile.dtype == tl.float8e4nv:
        tile = fp8_to_fp16(tile)
    factor = tl.cast(beta, x.dtype)
    if flags & C_SCALE:
        factor *= tl.load(c_scale).to(x.dtype)
    return x + factor * tile.to(x.dtype)


@triton.jit
def record_amax(x, d_amax, rows_left, cols_left):
    rows = tl.arange(0, x.shape[0])[:, None]
    cols = tl.arange(0, x.shape[1])[None, :]
    # As integers, the bits sort as the magnitudes do, with NaN the largest.
    bits = x.to(tl.int32, bitcast=True) & 0x7FFFFFFF
    largest = tl.max(tl.where((rows < rows_left) & (cols < cols_left), bits, 0))
    tl.atomic_max(d_amax.to(tl.pointer_type(tl.int32)), largest, sem="relaxed")


@triton.jit
def to_fp8(x, DTYPE: tl.constexpr, LIMIT: tl.constexpr, FORMAT: tl.constexpr):
    """Saturate and convert, keeping NaN. With a FORMAT, `encode` rounds, and not Triton's cast."""
    x = tl.where(x > LIMIT, LIMIT, tl.where(x < -LIMIT, -LIMIT, x))
    if FORMAT is None:
        result = x.to(DTYPE)
    else:
        codes = tl.where(x == x, encode(x, FORMAT, False), 0x7F)
        result = codes.to(tl.int8).to(DTYPE, bitcast=True)
    return result
