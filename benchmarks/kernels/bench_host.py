"""What an eager call costs the host, on problems too small to keep the device busy."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import torch
import triton
import triton.language as tl
from harness import Call, Case, Row, host_us

import triton_grf_kernels as kernels


@triton.jit
def _add(a, b, d):
    tl.store(d, tl.load(a) + tl.load(b))


def _row(device: torch.device, case: str, ours: Call, peers: dict[str, Call]) -> Row:
    return Row("eager host cost", case, host_us(device, {"ours": ours, **peers}))


def cases(device: torch.device) -> Iterator[Case]:
    random = partial(torch.randn, device=device, dtype=torch.float16)
    x, w, scale, ba = random(16, 512), random(512, 512).T, random(512), random(16, 8)
    tall = random(512, 512)
    image, filters = random(1, 32, 8, 8), random(32, 1, 3, 3)
    heads = {"num_k_heads": 4, "num_v_heads": 4, "head_k_dim": 32, "head_v_dim": 32}
    launch = {"a three-pointer Triton launch": lambda: _add[(1,)](x, w, ba)}
    mm = {"torch.mm": lambda: torch.mm(x, w)}
    conv = {"F.conv2d": lambda: torch.conv2d(image, filters, None, 1, 1, 1, 32)}
    for case, ours, peers in (
        ("matmul", lambda: kernels.matmul(x, w), mm),
        ("matmul, Triton only", lambda: kernels.matmul(x, w, triton_only=True), mm),
        ("matmul, Triton only, 512 rows", lambda: kernels.matmul(tall, w, triton_only=True), mm),
        ("grouped_conv", lambda: kernels.grouped_conv(image, filters, None, 1, 1, 1, 32), conv),
        ("smoothquant", lambda: kernels.smoothquant(x, scale), launch),
        ("gdn_split", lambda: kernels.gdn_split(x, ba, **heads, layout="contiguous"), launch),
    ):
        yield partial(_row, device, case, ours, peers)
