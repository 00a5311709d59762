"""Softmax attention: prefill with dots, its gradient, and single-token decoding without them."""

import triton
import triton.language as tl

from . import _blocks as blk
from ._case import HAS_DESCRIPTORS, UNPIPELINED, per_lane, variants


@triton.jit
def _absorb(scores, v, top, total, y):
    higher = tl.maximum(top, tl.max(scores, 1))
    weight = tl.exp2(scores - higher[:, None])
    shrink = tl.exp2(top - higher)
    y = tl.dot(weight.to(v.dtype), v, y * shrink[:, None])
    return higher, total * shrink + tl.sum(weight, 1), y


@triton.jit
def block_attention(
    q_ptr, k_ptr, v_ptr, y_ptr, n, scale: float, M: tl.constexpr, N: tl.constexpr, D: tl.constexpr
):
    first = tl.program_id(0) * M
    q = blk.load(blk.make_block_ptr(q_ptr, (n, D), (D, 1), (first, 0), (M, D), (1, 0)))
    keys = blk.make_block_ptr(k_ptr, (D, n), (1, D), (0, 0), (D, N), (0, 1))
    values = blk.make_block_ptr(v_ptr, (n, D), (D, 1), (0, 0), (N, D), (1, 0))
    top = tl.full([M], -float("inf"), tl.float32)
    total = tl.zeros([M], tl.float32)
    y = tl.zeros([M, D], tl.float32)
    for _ in range(0, n, N):
        top, total, y = _absorb(tl.dot(q, blk.load(keys)) * scale, blk.load(values), top, total, y)
        keys = blk.advance(keys, (0, N))
        values = blk.advance(values, (N, 0))
    target = blk.make_block_ptr(y_ptr, (n, D), (D, 1), (first, 0), (M, D), (1, 0))
    blk.store(target, (y / total[:, None]).to(q.dtype))


@triton.jit
def causal_attention(
    q_ptr, k_ptr, v_ptr, y_ptr, n, scale: float, M: tl.constexpr, N: tl.constexpr, D: tl.constexpr
):
    row = tl.program_id(0) * M + tl.arange(0, M)[:, None]
    dim = tl.arange(0, D)
    q = tl.load(q_ptr + row * D + dim[None, :], row < n, 0.0)
    top = tl.full([M], -float("inf"), tl.float32)
    total = tl.zeros([M], tl.float32)
    y = tl.zeros([M, D], tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * M, N):
        col = start + tl.arange(0, N)
        k = tl.load(k_ptr + col[None, :] * D + dim[:, None], col[None, :] < n, 0.0)
        scores = tl.where(row >= col[None, :], tl.dot(q, k) * scale, -1e6)
        v = tl.load(v_ptr + col[:, None] * D + dim[None, :], col[:, None] < n, 0.0)
        top, total, y = _absorb(scores, v, top, total, y)
    tl.store(y_ptr + row * D + dim[None, :], y / total[:, None], row < n)


@triton.jit
def query_grad(
    q_ptr, k_ptr, v_ptr, dy_ptr, stats_f32, n, M: tl.constexpr, N: tl.constexpr, D: tl.constexpr
):
    first = tl.program_id(0) * M
    queries = blk.make_block_ptr(q_ptr, (n, D), (D, 1), (first, 0), (M, D), (1, 0))
    q = blk.load(queries)
    dy = blk.load(blk.make_block_ptr(dy_ptr, (n, D), (D, 1), (first, 0), (M, D), (1, 0)))
    log_total = tl.load(stats_f32 + first + tl.arange(0, M))[:, None]
    along = tl.load(stats_f32 + n + first + tl.arange(0, M))[:, None]
    dq = tl.zeros([M, D], tl.float32)
    for start in range(0, n, N):
        k = blk.load(blk.make_block_ptr(k_ptr, (D, n), (1, D), (0, start), (D, N), (0, 1)))
        v = blk.load(blk.make_block_ptr(v_ptr, (D, n), (1, D), (0, start), (D, N), (0, 1)))
        dscores = tl.exp2(tl.dot(q, k) - log_total) * (tl.dot(dy, v) - along)
        dq = tl.dot(dscores.to(k.dtype), tl.trans(k), dq)
    blk.store(queries, dq.to(q.dtype))


@triton.jit
def unmasked_attention(
    q_ptr, k_ptr, v_ptr, y_ptr, n, scale: float, M: tl.constexpr, N: tl.constexpr, D: tl.constexpr
):
    row, dim = tl.program_id(0) * M + tl.arange(0, M)[:, None], tl.arange(0, D)
    q = tl.load(q_ptr + row * D + dim[None, :])
    keys = k_ptr + tl.arange(0, N)[None, :] * D + dim[:, None]
    values = v_ptr + tl.arange(0, N)[:, None] * D + dim[None, :]
    top = tl.full([M], -float("inf"), tl.float32)
    total = tl.zeros([M], tl.float32)
    y = tl.zeros([M, D], tl.float32)
    for _ in range(0, n, N):
        top, total, y = _absorb(tl.dot(q, tl.load(keys)) * scale, tl.load(values), top, total, y)
        keys += N * D
        values += N * D
    tl.store(y_ptr + row * D + dim[None, :], y / total[:, None])


@triton.jit
def described_attention(
    q_ptr, k_ptr, v_ptr, y_ptr, n, scale: float, M: tl.constexpr, N: tl.constexpr, D: tl.constexpr
):
    first = tl.program_id(0) * M
    q = tl.make_tensor_descriptor(q_ptr, [n, D], [D, 1], [M, D]).load([first, 0])
    keys = tl.make_tensor_descriptor(k_ptr, [n, D], [D, 1], [N, D])
    values = tl.make_tensor_descriptor(v_ptr, [n, D], [D, 1], [N, D])
    top = tl.full([M], -float("inf"), tl.float32)
    total = tl.zeros([M], tl.float32)
    y = tl.zeros([M, D], tl.float32)
    for start in range(0, first + M, N):
        is_seen = first + tl.arange(0, M)[:, None] >= start + tl.arange(0, N)[None, :]
        scores = tl.where(is_seen, tl.dot(q, keys.load([start, 0]).T) * scale, -1e6)
        top, total, y = _absorb(scores, values.load([start, 0]), top, total, y)
    target = tl.make_tensor_descriptor(y_ptr, [n, D], [D, 1], [M, D])
    target.store([first, 0], (y / total[:, None]).to(q.dtype))


@triton.jit
def paged_decode(q_ptr, k_ptr, v_ptr, page_ids, y_ptr, n, N: tl.constexpr, D: tl.constexpr):
    dim = tl.arange(0, D)
    q = tl.load(q_ptr + tl.program_id(0) * D + dim).to(tl.float32)
    top = -float("inf")
    total = 0.0
    y = tl.zeros([D], tl.float32)
    for start in range(0, n, N):
        col = start + tl.arange(0, N)
        at = tl.load(page_ids + col, col < n, 0)[:, None] * D + dim[None, :]
        scores = tl.sum(q[None, :] * tl.load(k_ptr + at, col[:, None] < n, 0.0), 1)
        scores = tl.where(col < n, scores, -float("inf"))
        higher = tl.maximum(top, tl.max(scores))
        weight = tl.exp(scores - higher)
        v = tl.load(v_ptr + at, col[:, None] < n, 0.0)
        y = y * tl.exp(top - higher) + tl.sum(weight[:, None] * v, 0)
        total = total * tl.exp(top - higher) + tl.sum(weight)
        top = higher
    tl.store(y_ptr + tl.program_id(0) * D + dim, y / total)


def _is_modest(M, N, D, warps):
    return warps * 8 <= M <= warps * 16 and N * D <= 4096


def cases():
    tiles = {"M": (16, 32, 64, 128), "N": (16, 32, 64), "D": (32, 64, 128), "warps": (2, 4, 8, 16)}
    counts = [(block_attention, 12), (causal_attention, 10), (query_grad, 7)]
    counts += [(unmasked_attention, 8)] + [(described_attention, 8)] * HAS_DESCRIPTORS
    for kernel, count in counts:
        yield from variants(
            "attention",
            kernel,
            count,
            keep=_is_modest,
            dot_size=lambda M, N, D, **_: 3 * M * N * D,
            dtype=("bf16", "fp16"),
            aligned=(True,),
            stages=UNPIPELINED if kernel is query_grad else 2,
            **tiles,
        )
    pages = {"N": (16, 32, 64, 128), "D": (64, 128), "warps": (1, 2, 4, 8)}
    yield from variants("attention", paged_decode, 11, keep=per_lane(4, 64, "N", "D"), **pages)
