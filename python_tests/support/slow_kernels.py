"""Kernels that are slow in one known way each, and good ones.

A comment marks each line that a finding should name.
"""

import triton
import triton.language as tl
from triton.language.extra import libdevice


@triton.jit
def by_blocks(a, b, c, K, T: tl.constexpr):
    total = tl.zeros((T, T), tl.float32)
    left = tl.make_block_ptr(a, (T, K), (K, 1), (0, 0), (T, T), (1, 0))
    right = tl.make_block_ptr(b, (K, T), (T, 1), (0, 0), (T, T), (1, 0))
    for _ in range(0, K, T):
        first = tl.load(left)  # loads
        total += tl.dot(first, tl.load(right))  # multiplies
        left, right = tl.advance(left, (0, T)), tl.advance(right, (T, 0))
    tl.store(tl.make_block_ptr(c, (T, T), (T, 1), (0, 0), (T, T), (1, 0)), total)


@triton.jit
def by_pointers(a, b, c, K, T: tl.constexpr, STEP: tl.constexpr, PRECISION: tl.constexpr):
    at, total = tl.arange(0, T), tl.zeros((T, T), tl.float32)
    for start in range(0, K, T):
        inner = start + at
        left = tl.load(a + at[:, None] * K + inner[None, :] * STEP)  # loads
        right = tl.load(b + inner[:, None] * T + at[None, :])
        total += tl.dot(left, right, input_precision=PRECISION)  # multiplies
    tl.store(c + at[:, None] * T + at[None, :], total)


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)


@triton.jit
def by_descriptors(a, b, c, K, T: tl.constexpr):
    total = tl.zeros((T, T), tl.float32)
    left = tl.make_tensor_descriptor(a, (T, K), (K, 1), (T, T))
    right = tl.make_tensor_descriptor(b, (K, T), (T, 1), (T, T))
    for start in range(0, K, T):
        total += tl.dot(left.load([0, start]), right.load([start, 0]))
    tl.make_tensor_descriptor(c, (T, T), (T, 1), (T, T)).store([0, 0], total)


@triton.jit
def masked_gather(x, n, N: tl.constexpr):
    at = tl.arange(0, N)
    inside = at < n
    pointers = x + at * 7
    values = tl.load(pointers, inside, other=0.0)  # loads
    tl.store(x + at, values, inside)


@triton.jit
def divide(x, n, N: tl.constexpr):
    at = tl.arange(0, N)
    quotient = tl.load(x + at) // n  # divides
    tl.store(x + at, quotient)


@triton.jit
def sum_each_step(x, n, N: tl.constexpr):
    total = 0.0
    for step in range(n):
        block = tl.load(x + step * N + tl.arange(0, N))
        total += tl.sum(block)  # sums
    tl.store(x, total)


@triton.jit
def transpose(x, n, N: tl.constexpr):
    at = tl.arange(0, N)[:, None] * N + tl.arange(0, N)[None, :]
    total = tl.zeros((N, N), tl.float32)
    for step in range(n):
        total = tl.trans(total) + tl.load(x + step * N * N + at)  # transposes
    tl.store(x + at, total)


@triton.jit
def gathered_rows(a, rows, c, K, T: tl.constexpr):
    at, total = tl.arange(0, T), tl.zeros((T, T), tl.float32)
    left = tl.load(a + at[:, None] * K + at[None, :], at[:, None] % 3 > 0)  # before the loop
    for start in range(0, K, T):
        starts = tl.load(rows + start + at) // 2 * K
        right = tl.load(a + starts[:, None] + at[None, :], at[:, None] < K)  # gathers
        total += tl.dot(left, right)
    tl.store(c + at[:, None] * T + at[None, :], total)


@triton.jit
def one_head(a, b, c, K, T: tl.constexpr):
    total = tl.zeros((T, T), tl.float32)
    heads = tl.make_tensor_descriptor(a, (K, 4, T), (4 * T, T, 1), (T, 1, T))
    right = tl.make_tensor_descriptor(b, (K, T), (T, 1), (T, T))
    for start in range(0, K, T):
        left = heads.load([start, tl.program_id(0), 0]).reshape(T, T)  # loads
        total += tl.dot(left, right.load([start, 0]))
    tl.make_tensor_descriptor(c, (T, T), (T, 1), (T, T)).store([0, 0], total)


@triton.jit
def add_tanh(totals, x, N: tl.constexpr):
    at = tl.arange(0, N)
    values = tl.load(x + at)  # loads
    values = libdevice.tanh(values)  # tanh
    tl.atomic_add(totals + at, values.to(totals.dtype.element_ty), sem="relaxed")  # adds
