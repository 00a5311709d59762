"""Real models' linear and MoE layers, untuned, beside PyTorch."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from harness import Case, Row, check_and_time, copies_to_defeat_cache
from models import LINEAR, MIXTURES
from torch import Tensor
from torch.nn import functional

from triton_grf_kernels import grouped_matmul, matmul, smoothquant
from triton_grf_kernels.nn import W8A8Linear

TOKENS = (1, 16, 64, 200, 512, 2048, 4097)
TRAINING_TOKENS = (512, 4096)
MOE_TOKENS = (64, 2048)
# `torch._int_mm` refuses fewer.
_FEWEST_INT_MM_ROWS = 17

product = partial(matmul, triton_only=True)


def _layers(device: torch.device, m: int, *weight: int) -> list[tuple[Tensor, Tensor]]:
    """Pairs of activations and a weight that is stored as `nn.Linear` stores it."""
    random = partial(torch.randn, device=device, dtype=torch.bfloat16)
    *_, n, k = weight
    copies = copies_to_defeat_cache(m * (k + n) + torch.Size(weight).numel())
    return [(random(m, k), random(weight).mul_(k**-0.5)) for _ in range(copies)]


def _quantised(x: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    return smoothquant(x, torch.ones(x.shape[-1], device=x.device), dtype=dtype)


def _forward(device: torch.device, m: int, n: int, k: int) -> Row:
    contenders = {"ours": lambda x, w: product(x, w.T), "F.linear": functional.linear}
    return check_and_time(
        "bf16 forward, Triton only", f"{m}x{n}x{k}", _layers(device, m, n, k), contenders
    )


def _fp8(device: torch.device, m: int, n: int, k: int, by_rows: bool) -> Row:
    def quantised(x: Tensor) -> tuple[Tensor, Tensor]:
        codes, scale = _quantised(x, torch.float8_e4m3fn)
        return codes, scale if by_rows else scale.mean()

    def ours(x: Tensor, xs: Tensor, w: Tensor, ws: Tensor, **options: bool) -> Tensor:
        return matmul(x, w.T, a_scale=xs, b_scale=ws, **options)

    def peer(x: Tensor, xs: Tensor, w: Tensor, ws: Tensor, fast: bool) -> Tensor:
        scales = (xs[:, None], ws[None]) if by_rows else (xs, ws)
        return torch._scaled_mm(x, w.T, *scales, out_dtype=torch.bfloat16, use_fast_accum=fast)

    sets = [(*quantised(x), *quantised(w)) for x, w in _layers(device, m, n, k)]
    contenders = {
        "ours": ours,
        "ours, fast_accum": partial(ours, fast_accum=True),
        "ours, fast_accum, Triton only": partial(ours, fast_accum=True, triton_only=True),
        "_scaled_mm": partial(peer, fast=False),
        "_scaled_mm, fast": partial(peer, fast=True),
    }
    work = f"fp8, scaled by {'rows' if by_rows else 'tensor'}"
    return check_and_time(work, f"{m}x{n}x{k}", sets, contenders, samples=3)


def _int8(device: torch.device, m: int, n: int, k: int) -> Row:
    sets = [[_quantised(t, torch.int8)[0] for t in pair] for pair in _layers(device, m, n, k)]
    contenders = {
        "ours": lambda x, w: product(x, w.T),
        "_int_mm": lambda x, w: torch._int_mm(x, w.T),
    }
    return check_and_time("int8", f"{m}x{n}x{k}", sets, contenders)


def _w8a8(device: torch.device, m: int, n: int, k: int) -> Row:
    ones = torch.ones(k, device=device)
    sets = [(x, w, W8A8Linear(w, None, ones)) for x, w in _layers(device, m, n, k)]
    contenders = {
        "ours": lambda x, _, layer: layer(x),
        "bf16 F.linear": lambda x, w, _: functional.linear(x, w),
    }
    return check_and_time("W8A8 layer", f"{m}x{n}x{k}", sets, contenders, tolerance=0.05)


def _training(forward: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """A forward and a backward pass, with the gradients stored on the leaves."""

    def step(x: Tensor, w: Tensor, gradient: Tensor) -> Tensor:
        x, w = x.detach().requires_grad_(), w.detach().requires_grad_()
        forward(x, w).backward(gradient)
        return w.grad

    return step


def _time_training(work: str, case: str, sets: list[Any], contenders: dict[str, Any]) -> Row:
    x, w = sets[0]
    gradient = torch.randn(len(x), w.shape[-2], device=x.device, dtype=x.dtype)
    steps = {name: _training(forward) for name, forward in contenders.items()}
    return check_and_time(work, case, [(*pair, gradient) for pair in sets[:4]], steps)


def _dense_training(device: torch.device, m: int, n: int, k: int) -> Row:
    contenders = {"ours": lambda x, w: product(x, w.T), "F.linear": functional.linear}
    sets = _layers(device, m, n, k)
    return _time_training(
        "bf16 forward and backward, Triton only", f"{m}x{n}x{k}", sets, contenders
    )


def _grouped(device: torch.device, trains: bool, experts: int, m: int, n: int, k: int) -> Row:
    # An expert's share of the rows falls as one over its rank.
    shares = 1 / torch.arange(1.0, experts + 1)
    chosen = torch.multinomial(shares, m, True, generator=torch.Generator().manual_seed(0))
    sizes = chosen.bincount(minlength=experts).to(device, torch.int32)
    ends = sizes.cumsum(0).int()
    contenders = {
        "ours": lambda x, w: grouped_matmul(x, w.mT, sizes),
        "_grouped_mm": lambda x, w: torch._grouped_mm(x, w.mT, ends),
    }
    case, sets = f"{experts}x{m}x{n}x{k}", _layers(device, m, experts, n, k)
    if trains:
        return _time_training("MoE forward and backward", case, sets, contenders)
    return check_and_time("MoE forward", case, sets, contenders)


def cases(device: torch.device) -> Iterator[Case]:
    layers = [layer for model in LINEAR.values() for layer in model]
    fp8 = partial(_fp8, by_rows=True), partial(_fp8, by_rows=False)
    for work, layer, m in itertools.product((_forward, _w8a8, _int8, *fp8), layers, TOKENS):
        if work is not _int8 or m >= _FEWEST_INT_MM_ROWS:
            yield partial(work, device, m, *layer)
    for layer, m in itertools.product(layers, TRAINING_TOKENS):
        yield partial(_dense_training, device, m, *layer)
    for experts, top_k, hidden, width in MIXTURES.values():
        for layer in (width, hidden), (hidden, width):
            for tokens in MOE_TOKENS:
                yield partial(_grouped, device, False, experts, tokens * top_k, *layer)
            yield partial(_grouped, device, True, experts, MOE_TOKENS[-1] * top_k, *layer)
