"""Kernels with no reduction, whose elements the compiler is free to finish one at a time."""

import triton
import triton.language as tl
from triton.language.extra import libdevice

from ._case import ROWS, per_lane, variants


@triton.jit
def swiglu(a_ptr, b_ptr, y_ptr, n, BLOCK: tl.constexpr):
    col = tl.arange(0, BLOCK)
    at = tl.program_id(0).to(tl.int64) * n + col
    a = tl.load(a_ptr + at, col < n, 0.0).to(tl.float32)
    tl.store(y_ptr + at, a * tl.sigmoid(a) * tl.load(b_ptr + at, col < n, 0.0), col < n)


@triton.jit
def geglu_grad(dy_ptr, a_ptr, b_ptr, n, BLOCK: tl.constexpr):
    col = tl.arange(0, BLOCK)
    at = tl.program_id(0) * n + col
    dy = tl.load(dy_ptr + at, col < n, 0.0)
    a = tl.load(a_ptr + at, col < n, 0.0).to(tl.float32)
    b = tl.load(b_ptr + at, col < n, 0.0)
    cdf = 0.5 + 0.5 * tl.erf(a * 0.70710678)
    tl.store(a_ptr + at, dy * b * (cdf + a * 0.39894228 * tl.exp(-0.5 * a * a)), col < n)
    tl.store(b_ptr + at, dy * a * cdf, col < n)


@triton.jit
def scaled_add(x_ptr, y_ptr, n, alpha: float, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y_ptr + at, alpha * tl.load(x_ptr + at, at < n) + tl.load(y_ptr + at, at < n), at < n)


@triton.jit
def adam_step(w_ptr, grad_ptr, mean_f32, var_f32, n, rate: float, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    w = tl.load(w_ptr + at, at < n)
    grad = tl.load(grad_ptr + at, at < n).to(tl.float32)
    mean = 0.9 * tl.load(mean_f32 + at, at < n) + 0.1 * grad
    var = 0.999 * tl.load(var_f32 + at, at < n) + 0.001 * grad * grad
    tl.store(mean_f32 + at, mean, at < n)
    tl.store(var_f32 + at, var, at < n)
    tl.store(w_ptr + at, w - rate * mean / (tl.sqrt(var) + 1e-8), at < n)


@triton.jit
def dropout(x_ptr, y_ptr, n, seed, share: float, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + at, at < n)
    tl.store(y_ptr + at, tl.where(tl.rand(seed, at) > share, x / (1 - share), 0.0), at < n)


@triton.jit
def rotate(q_ptr, cos_ptr, sin_ptr, heads, half, R: tl.constexpr, D: tl.constexpr):
    head = tl.arange(0, R)[:, None]
    col = tl.arange(0, D)[None, :]
    cos = tl.load(cos_ptr + tl.program_id(0) * half + col, col < half, 0.0)
    sin = tl.load(sin_ptr + tl.program_id(0) * half + col, col < half, 0.0)
    first = q_ptr + (tl.program_id(0) * heads + head) * 2 * half + col
    inside = (head < heads) & (col < half)
    real = tl.load(first, inside, 0.0)
    imaginary = tl.load(first + half, inside, 0.0)
    tl.store(first, real * cos - imaginary * sin, inside)
    tl.store(first + half, imaginary * cos + real * sin, inside)


@triton.jit
def transpose(x_ptr, y_ptr, rows, n, R: tl.constexpr, D: tl.constexpr):
    row = tl.program_id(0) * R + tl.arange(0, R)[:, None]
    col = tl.program_id(1) * D + tl.arange(0, D)[None, :]
    inside = (row < rows) & (col < n)
    tl.store(y_ptr + col * rows + row, tl.load(x_ptr + row * n + col, inside), inside)


@triton.jit
def embed(table_ptr, token_ids, y_ptr, rows, n, R: tl.constexpr, D: tl.constexpr):
    row = tl.program_id(0) * R + tl.arange(0, R)
    col = tl.program_id(1) * D + tl.arange(0, D)[None, :]
    token = tl.load(token_ids + row, row < rows, 0)
    inside = (row[:, None] < rows) & (col < n)
    found = tl.load(table_ptr + token[:, None] * n + col, inside, 0.0)
    tl.store(y_ptr + row[:, None] * n + col, found, inside)


@triton.jit
def causal_conv(x_ptr, w_ptr, y_ptr, rows, n, R: tl.constexpr, D: tl.constexpr):
    row = tl.program_id(0) * R + tl.arange(0, R)[:, None]
    col = tl.program_id(1) * D + tl.arange(0, D)[None, :]
    y = tl.zeros([R, D], tl.float32)
    for tap in tl.static_range(4):
        source = row - tap
        x = tl.load(x_ptr + source * n + col, (source >= 0) & (source < rows) & (col < n), 0.0)
        y += x * tl.load(w_ptr + tap * n + col, col < n, 0.0)
    tl.store(y_ptr + row * n + col, y * tl.sigmoid(y), (row < rows) & (col < n))


@triton.jit
def blend(x_ptr, y_ptr, z_ptr, out_ptr, share: float, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + at).to(tl.float32)
    y = tl.load(y_ptr + at).to(tl.float32)
    z = tl.load(z_ptr + at).to(tl.float32)
    tl.store(out_ptr + at, tl.maximum(x + share * (y - x), 0.0) * z)


@triton.jit
def resample(x_ptr, bias_f32, y_ptr, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    channel, pixel = at % 48, at // 48
    source = channel * 3136 + pixel % 28 * 2 + pixel // 28 * 112
    pair = tl.load(x_ptr + source).to(tl.float32) + tl.load(x_ptr + source + 1)
    tl.store(y_ptr + at, pair / 2 + tl.load(bias_f32 + channel))


@triton.jit
def positions(x_ptr, y_ptr, angle_f32, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    angle = tl.load(angle_f32 + at, at < n, 0.0)
    x = tl.load(x_ptr + at, at < n, 0.0)
    y = tl.load(y_ptr + at, at < n, 0.0)
    tl.store(x_ptr + at, x * tl.cos(angle) - y * tl.sin(angle), at < n)


@triton.jit
def soft_cap(x_ptr, gate_ptr, y_ptr, n, cap: float, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + at, at < n, 0.0).to(tl.float32)
    gate = tl.load(gate_ptr + at, at < n, 0.0)
    tl.store(y_ptr + at, cap * libdevice.tanh(x / cap) * gate, at < n)


def cases():
    for kernel, most in (
        (swiglu, 64),
        (geglu_grad, 32),
        (scaled_add, 64),
        (adam_step, 32),
        (dropout, 16),
        (positions, 16),
        (soft_cap, 32),
        (blend, 64),
        (resample, 32),
    ):
        yield from variants("pointwise", kernel, 7, keep=per_lane(2, most, "BLOCK"), **ROWS)
    tiles = {"R": (16, 32, 64, 128), "D": (32, 64, 128), "warps": (2, 4, 8)}
    for kernel, most in ((rotate, 32), (transpose, 64), (embed, 64), (causal_conv, 32)):
        yield from variants("pointwise", kernel, 7, keep=per_lane(4, most, "R", "D"), **tiles)
