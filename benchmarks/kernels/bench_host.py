"""What an eager call costs the host, on problems too small to keep the device busy."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from functools import partial

import torch
import triton
import triton.language as tl
from harness import Call, Case, Row, wall_us
from torch import Tensor

import triton_grf_kernels as kernels


@triton.jit
def _add(a, b, d):
    tl.store(d, tl.load(a) + tl.load(b))


def _row(device: torch.device, case: str, ours: Call, peers: dict[str, Call]) -> Row:
    return Row("eager host cost", case, wall_us(device, {"ours": ours, **peers}, 200))


def _training(layer: Callable[[Tensor], Tensor], x: Tensor) -> Call:
    """Eight layers deep, so that the hand-over to autograd's thread is not what is timed."""

    def step() -> None:
        y = x
        for _ in range(8):
            y = layer(y)
        y.backward(x.detach())

    return step


def _layer_cases(device: torch.device) -> Iterator[tuple[str, Call, dict[str, Call]]]:
    kind = {"device": device, "dtype": torch.bfloat16}
    linear = torch.nn.Linear(1280, 1280, False, **kind).requires_grad_(False)
    quantised = kernels.nn.smooth_and_quantize(linear, [torch.randn(512, 1280, **kind)])
    for rows in (1, 32):
        x = torch.randn(rows, 1, 1280, **kind)
        yield f"W8A8Linear, {rows} rows", partial(quantised, x), {"Linear": partial(linear, x)}
    x, w = (torch.randn(n, 256, **kind).div(16).requires_grad_() for n in (64, 256))
    by_torch = {"F.linear": _training(lambda y: torch.nn.functional.linear(y, w), x)}
    yield (
        "8 matmuls, forward and backward",
        _training(lambda y: kernels.matmul(y, w.T), x),
        by_torch,
    )
    conv = torch.nn.Conv2d(64, 64, 3, padding=1, groups=64, bias=False, **kind)
    image = torch.randn(2, 14, 14, 64, **kind).movedim(-1, 1).requires_grad_()
    for case, triton_only in (("", False), (", Triton only", True)):
        swapped = kernels.nn.swap_grouped_convs(copy.deepcopy(conv), triton_only=triton_only)
        by_torch = {"Conv2d": _training(conv, image)}
        yield f"8 convolutions, forward and backward{case}", _training(swapped, image), by_torch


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
        *_layer_cases(device),
    ):
        yield partial(_row, device, case, ours, peers)
