"""Matrix products whose operands come by 2D block loads: descriptors, and unmasked pointers."""

import triton
import triton.language as tl

from ._case import HAS_DESCRIPTORS, per_lane, variants
from .matmuls import block_matmul


@triton.jit
def described(a_ptr, b_ptr, c_ptr, m, n, k, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    row, col = tl.program_id(0) * M, tl.program_id(1) * N
    left = tl.make_tensor_descriptor(a_ptr, [m, k], [k, 1], [M, K])
    right = tl.make_tensor_descriptor(b_ptr, [k, n], [n, 1], [K, N])
    total = tl.zeros([M, N], tl.float32)
    for start in range(0, k, K):
        total = tl.dot(left.load([row, start]), right.load([start, col]), total)
    target = tl.make_tensor_descriptor(c_ptr, [m, n], [n, 1], [M, N])
    target.store([row, col], total.to(c_ptr.dtype.element_ty))


@triton.jit
def persistent_linear(
    x_ptr, w_ptr, bias_ptr, y_ptr, m, n, k, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr
):
    inputs = tl.make_tensor_descriptor(x_ptr, [m, k], [k, 1], [M, K])
    weights = tl.make_tensor_descriptor(w_ptr, [n, k], [k, 1], [N, K])
    outputs = tl.make_tensor_descriptor(y_ptr, [m, n], [n, 1], [M, N])
    across = tl.cdiv(n, N)
    for tile in range(tl.program_id(0), tl.cdiv(m, M) * across, tl.num_programs(0)):
        row, col = tile // across * M, tile % across * N
        y = tl.zeros([M, N], tl.float32)
        for start in range(0, k, K):
            y = tl.dot(inputs.load([row, start]), weights.load([col, start]).T, y)
        y += tl.load(bias_ptr + col + tl.arange(0, N))[None, :]
        outputs.store([row, col], (y * tl.sigmoid(y)).to(y_ptr.dtype.element_ty))


@triton.jit
def unmasked(a_ptr, b_ptr, c_ptr, n, k, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    row = tl.program_id(0) * M + tl.arange(0, M)[:, None]
    col = tl.program_id(1) * N + tl.arange(0, N)[None, :]
    left = a_ptr + row * k + tl.arange(0, K)[None, :]
    right = b_ptr + tl.arange(0, K)[:, None] * n + col
    total = tl.zeros([M, N], tl.float32)
    for _ in range(0, k, K):
        total = tl.dot(tl.load(left), tl.load(right), total)
        left += K
        right += K * n
    tl.store(c_ptr + row * n + col, total)


@triton.jit
def fixed_linear(x_ptr, w_ptr, y_ptr, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    """Sizes are constants, as in the kernels that a compiler writes."""
    row = tl.program_id(0) * M + tl.arange(0, M)[:, None]
    col = tl.program_id(1) * N + tl.arange(0, N)[None, :]
    total = tl.zeros([M, N], tl.float32)
    for start in range(0, 2048, K):
        depth = start + tl.arange(0, K)
        x = tl.load(x_ptr + row * 2048 + depth[None, :])
        total += tl.dot(x, tl.load(w_ptr + col * 2048 + depth[:, None]))
    tl.store(y_ptr + row * 8192 + col, tl.maximum(total, 0.0))


@triton.jit
def deep_matmul(a_ptr, b_ptr, c_ptr, m, n, k, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    block_matmul(a_ptr, b_ptr, c_ptr, m, n, k, M, N, K)


def _is_modest(M, N, K, warps):
    return per_lane(2, 64, "M", "N")(M=M, N=N, warps=warps) and warps * 2**17 >= M * N * K


def cases():
    common = {
        "keep": _is_modest,
        "dot_size": lambda M, N, K, **_: M * N * K,
        "dtype": ("bf16", "fp16"),
        "aligned": (True,),
        "M": (16, 32, 64, 128, 256),
        "N": (64, 128, 256),
        "warps": (4, 8, 16, 32),
    }
    yield from variants("block_io", deep_matmul, 8, K=(128, 256), **common)
    kernels = [unmasked, fixed_linear] + [described, persistent_linear] * HAS_DESCRIPTORS
    for kernel in kernels:
        yield from variants("block_io", kernel, 10, K=(32, 64, 128, 256), **common)
