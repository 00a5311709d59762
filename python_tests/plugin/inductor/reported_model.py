"""A program for `triton-grf report`, with one graph for each thing that a row can say."""

import torch
import torch.nn.functional as F
import triton
import triton.language as tl


@triton.jit
def reverse(source, target, BLOCK: tl.constexpr):
    offsets = tl.arange(0, BLOCK)
    tl.store(target + offsets, tl.load(source + BLOCK - 1 - offsets))


@torch.compile
def pointwise_and_own_kernel(x):
    y = torch.empty_like(x)
    reverse[(1,)](x, y, BLOCK=64, large_grf=True)
    return torch.cat([y.sin(), x]) + 1


@torch.compile
def heavy_reduction(x):
    return F.layer_norm(x[0], [128]) * x[1] + F.layer_norm(x[1], [128]) * x[2]


@torch.compile
def attention(x):
    return F.scaled_dot_product_attention(x, x, x).tanh()


@torch.compile(mode="max-autotune")
def product(x):
    return x @ x


pointwise_and_own_kernel(torch.ones(4096, device="xpu"))
heavy_reduction(torch.ones(3, 128, 128, device="xpu"))
attention(torch.ones(1, 1, 4, 8, device="xpu"))
product(torch.ones(16, 16, device="xpu", dtype=torch.half))
