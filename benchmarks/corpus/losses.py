"""Softmaxes and losses over a vocabulary."""

import triton
import triton.language as tl

from ._case import ROWS, per_lane, variants


@triton.jit
def softmax(x_ptr, y_ptr, rows, n, BLOCK: tl.constexpr):
    for row in range(tl.program_id(0), rows, tl.num_programs(0)):
        col = tl.arange(0, BLOCK)
        x = tl.load(x_ptr + row * n + col, col < n, -float("inf")).to(tl.float32)
        weight = tl.exp(x - tl.max(x))
        tl.store(y_ptr + row * n + col, weight / tl.sum(weight), col < n)


@triton.jit
def softmax_grad(dy_ptr, y_ptr, dx_ptr, n, BLOCK: tl.constexpr):
    col = tl.arange(0, BLOCK)
    at = tl.program_id(0) * n + col
    dy = tl.load(dy_ptr + at, col < n, 0.0).to(tl.float32)
    y = tl.load(y_ptr + at, col < n, 0.0).to(tl.float32)
    tl.store(dx_ptr + at, y * (dy - tl.sum(dy * y)), col < n)


@triton.jit
def cross_entropy(x_ptr, label_ids, loss_f32, n, smoothing: float, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    x_ptr += row * n
    label = tl.load(label_ids + row)
    if label < 0:
        for start in range(0, n, BLOCK):
            col = start + tl.arange(0, BLOCK)
            tl.store(x_ptr + col, 0.0, col < n)
        return
    top = -float("inf")
    total = 0.0
    for start in range(0, n, BLOCK):
        col = start + tl.arange(0, BLOCK)
        x = tl.load(x_ptr + col, col < n, -float("inf")).to(tl.float32)
        higher = tl.maximum(top, tl.max(x))
        total = total * tl.exp(top - higher) + tl.sum(tl.exp(x - higher))
        top = higher
    tl.store(loss_f32 + row, top + tl.log(total) - tl.load(x_ptr + label))
    # The label's logit is about to be overwritten, perhaps by another warp.
    tl.debug_barrier()
    for start in range(0, n, BLOCK):
        col = start + tl.arange(0, BLOCK)
        x = tl.load(x_ptr + col, col < n, 0.0).to(tl.float32)
        grad = tl.exp(x - top) / total - smoothing / n
        tl.store(x_ptr + col, tl.where(col == label, grad - 1 + smoothing, grad), col < n)


@triton.jit
def kl_divergence(p_ptr, q_ptr, loss_f32, n, BLOCK: tl.constexpr):
    base = tl.program_id(0) * n
    loss = 0.0
    for start in range(0, n, BLOCK):
        col = start + tl.arange(0, BLOCK)
        log_q = tl.load(q_ptr + base + col, col < n, 0.0).to(tl.float32)
        p = tl.load(p_ptr + base + col, col < n, 0.0).to(tl.float32)
        loss += tl.sum(p * (tl.log(tl.maximum(p, 1e-10)) - log_q))
    tl.store(loss_f32 + tl.program_id(0), loss)


@triton.jit
def distil(student_ptr, teacher_ptr, loss_f32, grad_ptr, n, heat: float, BLOCK: tl.constexpr):
    col = tl.arange(0, BLOCK)
    at = tl.program_id(0) * n + col
    student = tl.load(student_ptr + at, col < n, -1e4).to(tl.float32) * heat
    teacher = tl.load(teacher_ptr + at, col < n, -1e4).to(tl.float32) * heat
    student -= tl.max(student)
    teacher -= tl.max(teacher)
    student -= tl.log(tl.sum(tl.exp(student)))
    teacher -= tl.log(tl.sum(tl.exp(teacher)))
    tl.store(loss_f32 + tl.program_id(0), tl.sum(tl.exp(teacher) * (teacher - student)))
    tl.store(grad_ptr + at, tl.exp(student) - tl.exp(teacher), col < n)


@triton.jit
def greedy_token(x_ptr, token_ids, score_f32, n, BLOCK: tl.constexpr):
    col = tl.arange(0, BLOCK)
    x = tl.load(x_ptr + tl.program_id(0) * n + col, col < n, -float("inf")).to(tl.float32)
    top, token = tl.max(x, 0, return_indices=True)
    tl.store(token_ids + tl.program_id(0), token)
    tl.store(score_f32 + tl.program_id(0), -tl.log(tl.sum(tl.exp(x - top))))


@triton.jit
def total_variation(p_ptr, q_ptr, grad_ptr, loss_f32, n, BLOCK: tl.constexpr):
    base = tl.program_id(0).to(tl.int64) * n
    distance = tl.zeros([BLOCK], tl.float32)
    for start in range(0, n, BLOCK):
        col = start + tl.arange(0, BLOCK)
        gap = tl.load(p_ptr + base + col, col < n, 0.0) - tl.load(q_ptr + base + col, col < n, 0.0)
        distance += tl.abs(gap)
        tl.store(grad_ptr + base + col, tl.where(gap > 0, 0.5, -0.5), col < n)
    tl.store(loss_f32 + tl.program_id(0), tl.sum(distance) / 2)


def cases():
    for kernel, most in (
        (softmax, 64),
        (softmax_grad, 64),
        (cross_entropy, 64),
        (kl_divergence, 32),
        (distil, 32),
        (greedy_token, 64),
        (total_variation, 64),
    ):
        yield from variants("losses", kernel, 8, keep=per_lane(4, most, "BLOCK"), **ROWS)
