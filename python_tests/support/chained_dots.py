"""Kernels with several dots, each followed by what it computes. All take the same arguments."""

import torch
import triton
import triton.language as tl

KEYS = 128
# With 8 warps `attend` spills this tile in the large mode, and is clean once they are spread.
SPREAD_TILE = (16, 64, 64 if triton.__version__.startswith("3.3") else 128)


@triton.jit
def attend(q_ptr, k_ptr, v_ptr, y_ptr, stats, n, M: tl.constexpr, N: tl.constexpr, D: tl.constexpr):
    row, dim = tl.arange(0, M), tl.arange(0, D)
    q = tl.load(q_ptr + row[:, None] * D + dim)
    top, total = tl.full([M], -1e9, tl.float32), tl.zeros([M], tl.float32)
    y = tl.zeros([M, D], tl.float32)
    for start in range(0, n, N):
        col = start + tl.arange(0, N)
        scores = tl.dot(q, tl.load(k_ptr + col * D + dim[:, None]))
        scores = tl.where(col < n - row[:, None], scores, -1e6)
        higher = tl.maximum(top, tl.max(scores, 1))
        weight, shrink = tl.exp(scores - higher[:, None]), tl.exp(top - higher)
        v = tl.load(v_ptr + col[:, None] * D + dim)
        y = tl.dot(weight.to(v.dtype), v, y * shrink[:, None])
        top, total = higher, total * shrink + tl.sum(weight, 1)
    tl.store(y_ptr + row[:, None] * D + dim, y / total[:, None])
    tl.store(stats + row, top + tl.log(total))


def attended(q, k, v, y):
    hidden = torch.arange(KEYS) >= KEYS - torch.arange(len(q))[:, None]
    scores = (q @ k.T).masked_fill(hidden, -1e6)
    return scores.softmax(1) @ v, scores.logsumexp(1)


@triton.jit
def gate(q_ptr, k_ptr, v_ptr, y_ptr, stats, n, M: tl.constexpr, N: tl.constexpr, D: tl.constexpr):
    """Block pointers, a transposed operand, a sum down the columns, and a tile updated in place."""
    tile = tl.make_block_ptr(y_ptr, (M, D), (D, 1), (0, 0), (M, D), (1, 0))
    q = tl.load(tl.make_block_ptr(q_ptr, (M, D), (D, 1), (0, 0), (M, D), (1, 0)))
    for start in range(0, n, N):
        k = tl.load(tl.make_block_ptr(k_ptr, (D, n), (1, D), (0, start), (D, N), (0, 1)))
        v = tl.load(tl.make_block_ptr(v_ptr, (n, D), (D, 1), (start, 0), (N, D), (1, 0)))
        scores = tl.dot(q, k)
        tl.store(stats + start + tl.arange(0, N), tl.sum(scores, 0))
        tl.store(tile, tl.dot(tl.sigmoid(scores).to(v.dtype), v, tl.load(tile)))
        tl.debug_barrier()


def gated(q, k, v, y):
    return y + (q @ k.T).sigmoid() @ v, (q @ k.T).sum(0)


@triton.jit
def rank(q_ptr, k_ptr, v_ptr, y_ptr, stats, n, M: tl.constexpr, N: tl.constexpr, D: tl.constexpr):
    """Integer dots, the first one's result as the right operand, and a reduction of two tensors."""
    row, col, dim = tl.arange(0, M), tl.arange(0, N), tl.arange(0, D)
    scores = tl.dot(
        tl.load(k_ptr + col[:, None] * D + dim), tl.load(v_ptr + dim[:, None] * D + dim)
    )
    y = tl.dot(tl.load(q_ptr + row[:, None] * D + col), (scores & 15).to(tl.int8))
    tl.store(y_ptr + row[:, None] * D + dim, y)
    tl.store(stats + row, tl.argmax(y, 1))


def ranked(q, k, v, y):
    y = q[:, :32] @ (k[:32] @ v[: v.shape[1]] % 16)
    return y, y.argmax(1).float()


@triton.jit
def _mix(q_ptr, k_ptr, v_ptr, n, M: tl.constexpr, N: tl.constexpr, D: tl.constexpr):
    dim = tl.arange(0, D)
    q = tl.load(q_ptr + tl.arange(0, M)[:, None] * D + dim)
    y = tl.zeros([M, D], tl.float32)
    for start in range(0, n, N):
        col = start + tl.arange(0, N)
        weight = tl.sigmoid(tl.dot(q, tl.load(k_ptr + col * D + dim[:, None])))
        y = tl.dot(weight.to(q.dtype), tl.load(v_ptr + col[:, None] * D + dim), y)
    return y


@triton.jit
def overwrite(q, k, v, y_ptr, stats, n, M: tl.constexpr, N: tl.constexpr, D: tl.constexpr):
    """The second store replaces half of the first, from other columns."""
    y = _mix(q, k, v, n, M, N, D)
    tl.store(tl.make_block_ptr(y_ptr, (M, D), (D, 1), (0, 0), (M, D), (1, 0)), y)
    shifted = tl.make_block_ptr(y_ptr, (M, D), (D, 1), (0, D // 2), (M, D), (1, 0))
    tl.store(shifted, -y, boundary_check=(1,))


def overwritten(q, k, v, y):
    left = ((q @ k.T).sigmoid() @ v).chunk(2, 1)[0]
    return torch.cat([left, -left], 1), torch.zeros(KEYS)


@triton.jit
def turn(q_ptr, k_ptr, v_ptr, y_ptr, stats, n, M: tl.constexpr, N: tl.constexpr, D: tl.constexpr):
    """Left and right operands that are transposed in registers, as in attention's gradient."""
    row, dim = tl.arange(0, M), tl.arange(0, D)
    q = tl.trans(tl.load(q_ptr + row * D + dim[:, None]))
    y = tl.zeros([M, D], tl.float32)
    for start in range(0, n, N):
        col = start + tl.arange(0, N)
        k = tl.load(k_ptr + col[:, None] * D + dim)
        v = tl.load(v_ptr + col * D + dim[:, None])
        y = tl.dot(tl.sigmoid(tl.dot(q, tl.trans(k))).to(v.dtype), tl.trans(v), y)
    tl.store(y_ptr + row * D + dim[:, None], tl.trans(y))


def turned(q, k, v, y):
    return (q @ k.T).sigmoid() @ v, torch.zeros(KEYS)
