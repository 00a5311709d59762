# mypy: allow-untyped-defs, allow-incomplete-defs
"""Kernels for up to three int8 layers that take the same few rows.

A layer is its contiguous `weight[n, k]`, `scale[n]`, `bias[n]` or None, and result `y[rows, n]`.
The programs take BLOCK_N outputs each: first those of layer 0, then those of the next.
"""

import triton
import triton.language as tl

from ..._dependent_launch import prefetch_own_rows, wait_for_prior_kernel
from ..._smoothquant.device.rounding import encode, quotient, reciprocal_of
from ..._smoothquant.device.rows import LARGEST_FINITE, SMALLEST_NORMAL, magnitude_bits

_LIMIT = tl.constexpr(127.0)
# The weights that a lane loads at once, and sums before any other lane's.
_PIECE = tl.constexpr(16)


@triton.jit
def _find_layer(block, weight0, weight1, weight2, n0, n1, n2, k, BLOCK_N: tl.constexpr):
    """The layer of a block, its first output there, that output's weights, and the outputs left."""
    layer, first, weight, n = 0, block * BLOCK_N, weight0, n0
    if weight1 is not None:
        later = first >= n
        layer += later.to(tl.int32)
        first = tl.where(later, first - tl.cdiv(n, BLOCK_N) * BLOCK_N, first)
        weight, n = tl.where(later, weight1, weight), tl.where(later, n1, n)
    if weight2 is not None:
        later = first >= n
        layer += later.to(tl.int32)
        first = tl.where(later, first - tl.cdiv(n, BLOCK_N) * BLOCK_N, first)
        weight, n = tl.where(later, weight2, weight), tl.where(later, n2, n)
    return layer, first, weight + first.to(tl.int64) * k, n - first


@triton.jit
def _store(values, row, present, outs, scale, bias, y, n):
    values *= tl.load(scale + outs, outs < n, other=0.0)
    if bias is not None:
        values += tl.load(bias + outs, outs < n, other=0.0).to(tl.float32)
    tl.store(y + row.to(tl.int64) * n + outs, values.to(y.dtype.element_ty), present & (outs < n))


@triton.jit
def _smoothed(x, smooth, columns, k):
    values = tl.load(x + columns, columns < k, other=0.0).to(tl.float32)
    return values * tl.load(smooth + columns, columns < k, other=0.0).to(tl.float32)


@triton.jit(do_not_specialize=["rows", "head_bytes"])
def quantise_and_multiply(
    x, smooth,
    weight0, scale0, bias0, weight1, scale1, bias1, weight2, scale2, bias2, y0, y1, y2,
    rows, k, n0, n1, n2, head_bytes,
    BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr, SCAN: tl.constexpr, PDL: tl.constexpr,
    DP4A: tl.constexpr,
):  # fmt: skip
    """A program quantises one row of the contiguous `x` for itself, as `smoothquant` would.

    DP4A multiplies with NVIDIA's instruction for four bytes. Each sum comes with three zeros.
    """
    row = tl.program_id(0) % rows
    layer, first, weight, left = _find_layer(
        tl.program_id(0) // rows, weight0, weight1, weight2, n0, n1, n2, k, BLOCK_N
    )
    if PDL:
        prefetch_own_rows(weight, tl.minimum(left, BLOCK_N), k, head_bytes)
        wait_for_prior_kernel(True)
    x += row.to(tl.int64) * k
    peak = tl.full((), 0, tl.int32)
    for start in range(0, k, SCAN):
        values = _smoothed(x, smooth, start + tl.arange(0, SCAN), k)
        peak = tl.maximum(peak, tl.max(magnitude_bits(values)))
    largest = peak.to(tl.float32, bitcast=True)
    divisor = quotient(largest, _LIMIT, 1 / _LIMIT)
    reciprocal = reciprocal_of(divisor)

    outs = tl.arange(0, BLOCK_N)
    sums = tl.zeros((BLOCK_N, BLOCK_K // _PIECE), tl.int32)
    for start in range(0, k, BLOCK_K):
        columns = start + tl.arange(0, BLOCK_K)
        inside = (outs < left)[:, None] & (columns < k)[None, :]
        weights = tl.load(weight + outs[:, None] * k + columns[None, :], inside, other=0)
        values = quotient(_smoothed(x, smooth, columns, k), divisor, reciprocal)
        codes = encode(values, "int8", False)[None, :]
        if DP4A:
            products = tl.inline_asm_elementwise(
                "dp4a.s32.s32 $0, $4, $5, 0; mov.b32 $1, 0; mov.b32 $2, 0; mov.b32 $3, 0;",
                "=r,=r,=r,=r,r,r", [weights, codes], tl.int32, True, 4,
            )  # fmt: skip
        else:
            products = weights.to(tl.int32) * codes.to(tl.int32)
        sums += tl.sum(products.reshape(BLOCK_N, BLOCK_K // _PIECE, _PIECE), 2)

    row_scale = tl.where(divisor < SMALLEST_NORMAL, 0.0, divisor)
    row_scale = tl.where(largest <= LARGEST_FINITE, row_scale, float("nan"))
    result = tl.sum(sums, 1).to(tl.float32) * row_scale
    if layer == 0:
        _store(result, row, True, first + outs, scale0, bias0, y0, n0)
    if weight1 is not None:  # noqa: SIM102 (one test is static, the other is not)
        if layer == 1:
            _store(result, row, True, first + outs, scale1, bias1, y1, n1)
    if weight2 is not None:  # noqa: SIM102
        if layer == 2:
            _store(result, row, True, first + outs, scale2, bias2, y2, n2)


@triton.jit(do_not_specialize=["rows", "head_bytes"])
def multiply_rows(
    codes, row_scales,
    weight0, scale0, bias0, weight1, scale1, bias1, weight2, scale2, bias2, y0, y1, y2,
    rows, k, n0, n1, n2, head_bytes,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr, PDL: tl.constexpr,
    WEIGHTS_FIRST: tl.constexpr,
):  # fmt: skip
    """`codes` and `row_scales` are `smoothquant`'s.

    WEIGHTS_FIRST computes the transposed product, for a matrix unit whose tiles are tall.
    """
    tiles_m = tl.cdiv(rows, BLOCK_M)
    row = tl.program_id(0) % tiles_m * BLOCK_M + tl.arange(0, BLOCK_M)
    layer, first, weight, left = _find_layer(
        tl.program_id(0) // tiles_m, weight0, weight1, weight2, n0, n1, n2, k, BLOCK_N
    )
    if PDL:
        prefetch_own_rows(weight, tl.minimum(left, BLOCK_N), k, head_bytes)
        wait_for_prior_kernel(True)
    outs = tl.arange(0, BLOCK_N)
    sums = tl.zeros((BLOCK_N, BLOCK_M) if WEIGHTS_FIRST else (BLOCK_M, BLOCK_N), tl.int32)
    for start in range(0, k, BLOCK_K):
        columns = (start + tl.arange(0, BLOCK_K))[None, :]
        inputs = tl.load(
            codes + row[:, None] * k + columns, (row < rows)[:, None] & (columns < k), other=0
        )
        weights = tl.load(
            weight + outs[:, None] * k + columns, (outs < left)[:, None] & (columns < k), other=0
        )
        if WEIGHTS_FIRST:
            sums = tl.dot(weights, inputs.T, sums, out_dtype=tl.int32)
        else:
            sums = tl.dot(inputs, weights.T, sums, out_dtype=tl.int32)

    result = (sums.T if WEIGHTS_FIRST else sums).to(tl.float32)
    result *= tl.load(row_scales + row, row < rows, other=0.0)[:, None]
    place = row[:, None], (row < rows)[:, None], (first + outs)[None, :]
    if layer == 0:
        _store(result, *place, scale0, bias0, y0, n0)
    if weight1 is not None:  # noqa: SIM102
        if layer == 1:
            _store(result, *place, scale1, bias1, y1, n1)
    if weight2 is not None:  # noqa: SIM102
        if layer == 2:
            _store(result, *place, scale2, bias2, y2, n2)
