"""Normalisations and quantisers: a whole row in registers, or accumulators across a loop."""

import triton
import triton.language as tl

from ._case import ROWS, per_lane, variants


@triton.jit
def rms_norm(x_ptr, w_ptr, y_ptr, rstd_f32, stride, n, eps: float, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    col = tl.arange(0, BLOCK)
    x = tl.load(x_ptr + row * stride + col, col < n, 0.0).to(tl.float32)
    w = tl.load(w_ptr + col, col < n, 0.0)
    rstd = tl.rsqrt(tl.sum(x * x) / n + eps)
    tl.store(rstd_f32 + row, rstd)
    tl.store(y_ptr + row * stride + col, x * rstd * w, col < n)


@triton.jit
def rms_norm_grad(dy_ptr, x_ptr, w_ptr, rstd_f32, dx_ptr, dw_f32, rows, n, BLOCK: tl.constexpr):
    col = tl.arange(0, BLOCK)
    inside = col < n
    w = tl.load(w_ptr + col, inside, 0.0)
    dw = tl.zeros([BLOCK], tl.float32)
    for row in range(tl.program_id(0), rows, tl.num_programs(0)):
        dy = tl.load(dy_ptr + row * n + col, inside, 0.0).to(tl.float32)
        x = tl.load(x_ptr + row * n + col, inside, 0.0).to(tl.float32)
        rstd = tl.load(rstd_f32 + row)
        scaled = dy * w
        dw += dy * x * rstd
        along = tl.sum(scaled * x) * rstd * rstd / n
        tl.store(dx_ptr + row * n + col, rstd * (scaled - along * x), inside)
    tl.store(dw_f32 + tl.program_id(0) * n + col, dw, inside)


@triton.jit
def add_layer_norm(x_ptr, skip_ptr, w_ptr, b_ptr, y_ptr, n, eps: float, BLOCK: tl.constexpr):
    col = tl.arange(0, BLOCK)
    at = tl.program_id(0) * n + col
    x = tl.load(x_ptr + at, col < n, 0.0).to(tl.float32) + tl.load(skip_ptr + at, col < n, 0.0)
    tl.store(skip_ptr + at, x, col < n)
    centred = tl.where(col < n, x - tl.sum(x) / n, 0.0)
    rstd = 1 / tl.sqrt(tl.sum(centred * centred) / n + eps)
    y = centred * rstd * tl.load(w_ptr + col, col < n) + tl.load(b_ptr + col, col < n)
    tl.store(y_ptr + at, y, col < n)


@triton.jit
def layer_norm_grad(dy_ptr, x_ptr, w_ptr, stats_f32, dx_ptr, sums_f32, n, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    col = tl.arange(0, BLOCK)
    inside = col < n
    x = tl.load(x_ptr + row * n + col, inside, 0.0).to(tl.float32)
    dy = tl.load(dy_ptr + row * n + col, inside, 0.0).to(tl.float32)
    rstd = tl.load(stats_f32 + 2 * row + 1)
    unit = (x - tl.load(stats_f32 + 2 * row)) * rstd
    scaled = dy * tl.load(w_ptr + col, inside, 0.0)
    dx = (scaled - (unit * tl.sum(unit * scaled) + tl.sum(scaled)) / n) * rstd
    tl.store(dx_ptr + row * n + col, dx, inside)
    tl.atomic_add(sums_f32 + col, dy * unit, inside, sem="relaxed")


@triton.jit
def looped_norm(x_ptr, w_ptr, y_ptr, n, eps: float, BLOCK: tl.constexpr):
    x_ptr += tl.program_id(0) * n
    y_ptr += tl.program_id(0) * n
    total = tl.zeros([BLOCK], tl.float32)
    squares = tl.zeros([BLOCK], tl.float32)
    for start in range(0, n, BLOCK):
        col = start + tl.arange(0, BLOCK)
        x = tl.load(x_ptr + col, col < n, 0.0).to(tl.float32)
        total += x
        squares += x * x
    mean = tl.sum(total) / n
    rstd = tl.rsqrt(tl.sum(squares) / n - mean * mean + eps)
    for start in range(0, n, BLOCK):
        col = start + tl.arange(0, BLOCK)
        x = tl.load(x_ptr + col, col < n, 0.0).to(tl.float32)
        tl.store(y_ptr + col, (x - mean) * rstd * tl.load(w_ptr + col, col < n), col < n)


@triton.jit
def gated_head_norm(x_ptr, gate_ptr, w_ptr, y_ptr, rows, n, R: tl.constexpr, D: tl.constexpr):
    row = tl.program_id(0) * R + tl.arange(0, R)[:, None]
    col = tl.arange(0, D)[None, :]
    inside = (row < rows) & (col < n)
    x = tl.load(x_ptr + row * n + col, inside, 0.0).to(tl.float32)
    rstd = tl.rsqrt(tl.sum(x * x, 1) / n + 1e-6)
    gate = tl.load(gate_ptr + row * n + col, inside, 0.0).to(tl.float32)
    y = x * rstd[:, None] * tl.load(w_ptr + col, col < n) * gate * tl.sigmoid(gate)
    tl.store(y_ptr + row * n + col, y, inside)


@triton.jit
def column_moments(x_ptr, out_f32, rows, n, R: tl.constexpr, D: tl.constexpr):
    col = tl.program_id(0) * D + tl.arange(0, D)
    total = tl.zeros([R, D], tl.float32)
    squares = tl.zeros([R, D], tl.float32)
    for start in range(0, rows, R):
        row = start + tl.arange(0, R)[:, None]
        x = tl.load(x_ptr + row * n + col[None, :], (row < rows) & (col[None, :] < n), 0.0)
        total += x
        squares += x.to(tl.float32) * x
    tl.store(out_f32 + col, tl.sum(total, 0), col < n)
    tl.store(out_f32 + n + col, tl.sum(squares, 0), col < n)


@triton.jit
def quantise_row(x_ptr, smooth_f32, q_i8, scale_f32, n, BLOCK: tl.constexpr):
    col = tl.arange(0, BLOCK)
    at = tl.program_id(0) * n + col
    x = tl.load(x_ptr + at, col < n, 0.0) * tl.load(smooth_f32 + col, col < n, 0.0)
    scale = tl.max(tl.abs(x)) / 127
    tl.store(scale_f32 + tl.program_id(0), scale)
    tl.store(q_i8 + at, tl.floor(x / scale + 0.5).to(tl.int8), col < n)


@triton.jit
def quantise_tile(x_ptr, q_i8, scale_f32, stride, R: tl.constexpr, D: tl.constexpr):
    row = tl.program_id(0) * R + tl.arange(0, R)
    at = row[:, None] * stride + tl.program_id(1) * D + tl.arange(0, D)[None, :]
    x = tl.load(x_ptr + at).to(tl.float32)
    inverse = 127 / tl.maximum(tl.max(tl.abs(x), 1), 1e-8)
    tl.store(scale_f32 + row * tl.num_programs(1) + tl.program_id(1), 1 / inverse)
    tl.store(q_i8 + at, (x * inverse[:, None]).to(tl.int8))


@triton.jit
def unit_rows(x_ptr, y_ptr, w_ptr, R: tl.constexpr, D: tl.constexpr):
    at = (tl.program_id(0) * R + tl.arange(0, R)[:, None]) * D + tl.arange(0, D)[None, :]
    x = tl.load(x_ptr + at).to(tl.float32)
    y = tl.load(y_ptr + at).to(tl.float32)
    cosine = tl.sum(x * y, 1) * tl.rsqrt(tl.sum(x * x, 1) * tl.sum(y * y, 1))
    tl.store(y_ptr + at, (y - cosine[:, None] * x) * tl.load(w_ptr + tl.arange(0, D))[None, :])


@triton.jit
def column_products(x_ptr, y_ptr, out_f32, R: tl.constexpr, D: tl.constexpr):
    at = (tl.program_id(0) * R + tl.arange(0, R)[:, None]) * D + tl.arange(0, D)[None, :]
    products = tl.load(x_ptr + at).to(tl.float32) * tl.load(y_ptr + at)
    tl.store(out_f32 + tl.program_id(0) * D + tl.arange(0, D), tl.sum(products, 0))


def cases():
    for kernel, most in (
        (rms_norm, 64),
        (rms_norm_grad, 32),
        (add_layer_norm, 64),
        (layer_norm_grad, 32),
        (looped_norm, 32),
        (quantise_row, 64),
    ):
        yield from variants("norms", kernel, 10, keep=per_lane(4, most, "BLOCK"), **ROWS)
    tiles = {"R": (8, 16, 32, 64), "D": (64, 128, 256), "warps": (2, 4, 8)}
    for kernel, most in (
        (gated_head_norm, 64),
        (column_moments, 32),
        (quantise_tile, 64),
        (unit_rows, 64),
        (column_products, 128),
    ):
        yield from variants("norms", kernel, 8, keep=per_lane(4, most, "R", "D"), **tiles)
