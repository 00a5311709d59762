"""Matrix products, through tensors of pointers and through block pointers."""

import triton
import triton.language as tl

from . import _blocks as blk
from ._case import UNPIPELINED, per_lane, variants


@triton.jit
def matmul(a_ptr, b_ptr, c_ptr, m, n, k, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    row = tl.program_id(0) * M + tl.arange(0, M)[:, None]
    col = tl.program_id(1) * N + tl.arange(0, N)[None, :]
    depth = tl.arange(0, K)
    left = a_ptr + (row % m) * k + depth[None, :]
    right = b_ptr + depth[:, None] * n + col % n
    total = tl.zeros([M, N], tl.float32)
    for start in range(0, k, K):
        a = tl.load(left, depth[None, :] < k - start, 0.0)
        total = tl.dot(a, tl.load(right, depth[:, None] < k - start, 0.0), total)
        left += K
        right += K * n
    tl.store(c_ptr + row * n + col, total, (row < m) & (col < n))


@triton.jit
def block_matmul(a_ptr, b_ptr, c_ptr, m, n, k, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    row, col = tl.program_id(0) * M, tl.program_id(1) * N
    left = blk.make_block_ptr(a_ptr, (m, k), (k, 1), (row, 0), (M, K), (1, 0))
    right = blk.make_block_ptr(b_ptr, (k, n), (n, 1), (0, col), (K, N), (1, 0))
    total = tl.zeros([M, N], tl.float32)
    for _ in range(0, k, K):
        a = blk.load(left, boundary_check=(0, 1))
        total = tl.dot(a, blk.load(right, boundary_check=(0, 1)), total)
        left = blk.advance(left, (0, K))
        right = blk.advance(right, (K, 0))
    target = blk.make_block_ptr(c_ptr, (m, n), (n, 1), (row, col), (M, N), (1, 0))
    blk.store(target, total.to(c_ptr.dtype.element_ty), boundary_check=(0, 1))


@triton.jit
def gated_matmul(a_ptr, b_ptr, c_ptr, m, n, k, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    row, col = tl.program_id(0) * M, tl.program_id(1) * N
    gate = tl.zeros([M, N], tl.float32)
    up = tl.zeros([M, N], tl.float32)
    for start in range(0, k, K):
        left = blk.make_block_ptr(a_ptr, (m, k), (k, 1), (row, start), (M, K), (1, 0))
        right = blk.make_block_ptr(b_ptr, (k, 2 * n), (2 * n, 1), (start, col), (K, N), (1, 0))
        a = blk.load(left, boundary_check=(0, 1))
        gate = tl.dot(a, blk.load(right, boundary_check=(0, 1)), gate)
        up = tl.dot(a, blk.load(blk.advance(right, (0, n)), boundary_check=(0, 1)), up)
    target = blk.make_block_ptr(c_ptr, (m, n), (n, 1), (row, col), (M, N), (1, 0))
    y = up * gate * tl.sigmoid(gate)
    blk.store(target, y.to(c_ptr.dtype.element_ty), boundary_check=(0, 1))


@triton.jit
def int8_matmul(
    a_i8, b_i8, scale_f32, c_ptr, n, k, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr
):
    row = tl.program_id(0) * M + tl.arange(0, M)[:, None]
    col = tl.program_id(1) * N + tl.arange(0, N)[None, :]
    total = tl.zeros([M, N], tl.int32)
    for start in range(0, k, K):
        depth = start + tl.arange(0, K)
        a = tl.load(a_i8 + row * k + depth[None, :])
        total += tl.dot(a, tl.load(b_i8 + col * k + depth[:, None]))
    tl.store(c_ptr + row * n + col, total * tl.load(scale_f32 + col))


@triton.jit
def exact_product(a_f32, b_f32, c_ptr, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    row = tl.program_id(0) * M + tl.arange(0, M)[:, None]
    col = tl.arange(0, N)[None, :]
    a = tl.load(a_f32 + row * K + tl.arange(0, K)[None, :])
    b = tl.load(b_f32 + tl.arange(0, K)[:, None] * N + col)
    tl.store(c_ptr + row * N + col, tl.dot(a, b, input_precision="ieee"))


def cases():
    common = {"dot_size": lambda M, N, K, **_: M * N * K, "dtype": ("bf16", "fp16")}
    small = {"M": (16, 32, 64, 128), "N": (32, 64, 128), "warps": (2, 4, 8, 16), **common}
    large = {"M": (32, 64, 128, 256), "N": (64, 128, 256), "warps": (4, 8, 16, 32), **common}
    yield from variants("matmuls", matmul, 14, keep=per_lane(2, 32, "M", "N"), K=(16, 32), **small)
    yield from variants("matmuls", int8_matmul, 7, keep=per_lane(2, 32, "M", "N"), K=(32,), **small)
    exact = {**small, "K": (16, 32, 64)}
    yield from variants("matmuls", exact_product, 7, keep=per_lane(2, 8, "M", "N"), **exact)
    large |= {"aligned": (True,), "K": (16, 32, 64)}
    yield from variants("matmuls", block_matmul, 14, keep=per_lane(4, 64, "M", "N"), **large)
    yield from variants(
        "matmuls", gated_matmul, 9, keep=per_lane(4, 32, "M", "N"), stages=UNPIPELINED, **large
    )
