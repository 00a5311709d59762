"""Prefix sums and recurrences, as in state-space and linear-attention layers."""

import triton
import triton.language as tl

from . import _blocks as blk
from ._case import ROWS, UNPIPELINED, per_lane, variants


@triton.jit
def running_sum(x_ptr, y_ptr, n, BLOCK: tl.constexpr):
    col = tl.arange(0, BLOCK)
    at = tl.program_id(0) * n + col
    tl.store(y_ptr + at, tl.cumsum(tl.load(x_ptr + at, col < n, 0.0).to(tl.float32)), col < n)


@triton.jit
def _compose(decay_a, value_a, decay_b, value_b):
    return decay_a * decay_b, value_a * decay_b + value_b


@triton.jit
def linear_recurrence(decay_ptr, x_ptr, y_ptr, n, BLOCK: tl.constexpr):
    col = tl.arange(0, BLOCK)
    at = tl.program_id(0) * n + col
    decay = tl.exp(tl.load(decay_ptr + at, col < n, 0.0).to(tl.float32))
    x = tl.load(x_ptr + at, col < n, 0.0).to(tl.float32)
    _, y = tl.associative_scan((decay, x), 0, _compose)
    tl.store(y_ptr + at, y, col < n)


@triton.jit
def chunk_decay(gate_ptr, y_f32, steps, n, K: tl.constexpr, V: tl.constexpr):
    corner = (tl.program_id(0) * K, tl.program_id(1) * V)
    source = blk.make_block_ptr(gate_ptr, (steps, n), (n, 1), corner, (K, V), (1, 0))
    target = blk.make_block_ptr(y_f32, (steps, n), (n, 1), corner, (K, V), (1, 0))
    gate = blk.load(source, boundary_check=(0, 1)).to(tl.float32)
    blk.store(target, tl.cumsum(gate, 0), boundary_check=(0, 1))


@triton.jit
def delta_rule(q_ptr, k_ptr, v_ptr, y_ptr, state_f32, steps, K: tl.constexpr, V: tl.constexpr):
    key = tl.arange(0, K)
    value = tl.arange(0, V)
    saved = state_f32 + tl.program_id(0) * K * V + key[:, None] * V + value[None, :]
    state = tl.load(saved)
    for step in range(tl.program_id(0) * steps, (tl.program_id(0) + 1) * steps):
        q = tl.load(q_ptr + step * K + key).to(tl.float32)
        k = tl.load(k_ptr + step * K + key).to(tl.float32)
        v = tl.load(v_ptr + step * V + value).to(tl.float32)
        state += k[:, None] * (v - tl.sum(state * k[:, None], 0))[None, :]
        tl.store(y_ptr + step * V + value, tl.sum(state * q[:, None], 0))
    tl.store(saved, state)


@triton.jit
def selective_state(x_ptr, dt_ptr, a_f32, bc_ptr, y_ptr, steps, K: tl.constexpr, V: tl.constexpr):
    channel = tl.program_id(0) * K + tl.arange(0, K)
    mode = tl.arange(0, V)
    width = tl.num_programs(0) * K
    a = tl.load(a_f32 + channel[:, None] * V + mode[None, :])
    state = tl.zeros([K, V], tl.float32)
    for step in range(steps):
        dt = tl.load(dt_ptr + step * width + channel).to(tl.float32)
        x = tl.load(x_ptr + step * width + channel)
        b = tl.load(bc_ptr + 2 * step * V + mode)
        c = tl.load(bc_ptr + (2 * step + 1) * V + mode)
        state = state * tl.exp(a * dt[:, None]) + (dt * x)[:, None] * b[None, :]
        tl.store(y_ptr + step * width + channel, tl.sum(state * c[None, :], 1))


@triton.jit
def chunk_state(k_ptr, v_ptr, h_ptr, steps, T: tl.constexpr, K: tl.constexpr, V: tl.constexpr):
    state = tl.zeros([K, V], tl.float32)
    for chunk in range(tl.cdiv(steps, T)):
        keys = blk.make_block_ptr(k_ptr, (K, steps), (1, K), (0, chunk * T), (K, T), (0, 1))
        values = blk.make_block_ptr(v_ptr, (steps, V), (V, 1), (chunk * T, 0), (T, V), (1, 0))
        saved = blk.make_block_ptr(h_ptr + chunk * K * V, (K, V), (V, 1), (0, 0), (K, V), (1, 0))
        blk.store(saved, state.to(h_ptr.dtype.element_ty), boundary_check=(0, 1))
        k = blk.load(keys, boundary_check=(0, 1))
        state = state * 0.97 + tl.dot(k, blk.load(values, boundary_check=(0, 1)))


@triton.jit
def chunk_output(
    q_ptr, k_ptr, v_ptr, h_ptr, gate_f32, y_ptr, T: tl.constexpr, K: tl.constexpr, V: tl.constexpr
):
    step = tl.program_id(0) * T + tl.arange(0, T)
    key = tl.arange(0, K)
    value = tl.arange(0, V)
    q = tl.load(q_ptr + step[:, None] * K + key[None, :])
    state = tl.load(h_ptr + (tl.program_id(0) * K + key[:, None]) * V + value[None, :])
    gate = tl.load(gate_f32 + step)
    y = tl.dot(q, state) * tl.exp(gate)[:, None]
    scores = tl.dot(q, tl.load(k_ptr + step[None, :] * K + key[:, None]))
    scores *= tl.exp(gate[:, None] - gate[None, :])
    scores = tl.where(step[:, None] >= step[None, :], scores, 0.0)
    v = tl.load(v_ptr + step[:, None] * V + value[None, :])
    tl.store(y_ptr + step[:, None] * V + value[None, :], tl.dot(scores.to(v.dtype), v, y))


def cases():
    yield from variants("scans", running_sum, 7, keep=per_lane(2, 64, "BLOCK"), **ROWS)
    yield from variants("scans", linear_recurrence, 7, keep=per_lane(2, 32, "BLOCK"), **ROWS)
    states = {"K": (32, 64, 128), "V": (16, 32, 64, 128), "warps": (1, 2, 4, 8)}
    for kernel, most in ((chunk_decay, 32), (delta_rule, 64), (selective_state, 32)):
        yield from variants("scans", kernel, 9, keep=per_lane(2, most, "K", "V"), **states)
    chunks = {"T": (16, 32, 64), "K": (32, 64, 128), "V": (32, 64), "warps": (2, 4, 8)}
    for kernel, dot_size in (
        (chunk_state, lambda T, K, V, **_: T * K * V),
        (chunk_output, lambda T, K, V, **_: T * (K * V + T * K + T * V)),
    ):
        yield from variants(
            "scans",
            kernel,
            9,
            keep=per_lane(2, 32, "K", "T"),
            dot_size=dot_size,
            stages=UNPIPELINED,
            dtype=("bf16", "fp16"),
            **chunks,
        )
