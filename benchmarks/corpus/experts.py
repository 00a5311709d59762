"""Mixtures of experts: each block of routed tokens times its own expert's weights."""

import triton
import triton.language as tl

from ._case import HAS_DESCRIPTORS, per_lane, variants


@triton.jit
def routed(
    x_ptr,
    w_ptr,
    y_ptr,
    plan_ids,
    gain_f32,
    m,
    n,
    k,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
):
    """The tokens stay where they are, and a sorted list of them is padded to whole blocks."""
    expert = tl.load(plan_ids + tl.program_id(0))
    if expert < 0:
        return
    token = tl.load(plan_ids + m + tl.program_id(0) * M + tl.arange(0, M))[:, None]
    col = tl.program_id(1) * N + tl.arange(0, N)[None, :]
    depth = tl.arange(0, K)
    left = x_ptr + token // 2 * k + depth[None, :]
    right = w_ptr + (expert * n + col) * k + depth[:, None]
    total = tl.zeros([M, N], tl.float32)
    for start in range(0, k, K):
        x = tl.load(left, (token < m) & (depth[None, :] < k - start), 0.0)
        total = tl.dot(x, tl.load(right, depth[:, None] < k - start, 0.0), total)
        left += K
        right += K
    total *= tl.load(gain_f32 + token, token < m, 0.0)
    tl.store(y_ptr + token * n + col, total, (token < m) & (col < n))


@triton.jit
def routed_gate(
    x_ptr, w_ptr, y_ptr, plan_ids, m, n, k, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr
):
    """The tokens are already grouped by expert."""
    row, col = tl.program_id(0) * M, tl.program_id(1) * N
    expert = tl.load(plan_ids + tl.program_id(0))
    tokens = tl.make_tensor_descriptor(x_ptr, [m, k], [k, 1], [M, K])
    weights = tl.make_tensor_descriptor(w_ptr + expert * 2 * n * k, [k, 2 * n], [2 * n, 1], [K, N])
    gate, up = tl.zeros([M, N], tl.float32), tl.zeros([M, N], tl.float32)
    for start in range(0, k, K):
        x = tokens.load([row, start])
        gate = tl.dot(x, weights.load([start, col]), gate)
        up = tl.dot(x, weights.load([start, n + col]), up)
    rows, cols = row + tl.arange(0, M)[:, None], col + tl.arange(0, N)[None, :]
    tl.store(y_ptr + rows * n + cols, up * gate * tl.sigmoid(gate), rows < m)


def cases():
    for kernel in [routed] + [routed_gate] * HAS_DESCRIPTORS:
        yield from variants(
            "experts",
            kernel,
            8,
            keep=per_lane(2, 32, "M", "N"),
            dot_size=lambda M, N, K, **_: M * N * K,
            dtype=("bf16", "fp16"),
            aligned=(True,),
            M=(16, 32, 64, 128),
            N=(32, 64, 128),
            K=(32, 64, 128),
            warps=(4, 8, 16),
        )
