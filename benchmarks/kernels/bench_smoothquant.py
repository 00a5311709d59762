"""The row quantisers beside `torch.compile` of their formulas, and beside a plain copy."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from harness import Case, Row, copies_to_defeat_cache, copy_bytes_per_us, device_us

from triton_grf_kernels import add_rmsnorm_quant, moe_smoothquant, smoothquant

EXPERTS, TOP_K = 32, 5
SHAPES = ((3328, 4096), (16384, 8192), (4096, 28672))
# Composable Kernel's performance shapes.
_WIDTHS = (80, 128, 144, 168, 184, 256, 288, 344, 376, 448, 512, 924, 1024, 1078, 1996, 4080)
SMALL_SHAPES = ((1, 1), *((700, width) for width in _WIDTHS))
FUSED_SHAPES = ((3328, 4096), (512, 7168), (8192, 8192))
# Each is given enough rows for 256 MiB of input.
LARGE_WIDTHS = (128, 320, 1024, 2560, 4096, 5120, 7168, 11008, 14336, 18432, 32768, 53248, 131072)


def _quantise(y: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    scale = y.abs().amax(-1) / 127
    return (y / scale[..., None]).round().clamp(-128, 127).to(torch.int8), scale


def _plain(x: torch.Tensor, smooth_scale: torch.Tensor) -> Any:
    return _quantise(x.float() * smooth_scale)


def _moe(x: torch.Tensor, smooth_scale: torch.Tensor, topk_ids: torch.Tensor) -> Any:
    return _quantise((x.float() * smooth_scale[topk_ids.t()]).flatten(0, 1))


def _norm(x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor) -> Any:
    total = x.float() + residual.float()
    y = total * torch.rsqrt(total.square().mean(-1, keepdim=True) + 1e-5) * weight.float()
    return *_quantise(y), total.to(x.dtype)


FORMULAS = {smoothquant: _plain, moe_smoothquant: _moe, add_rmsnorm_quant: _norm}
CASES = (
    *(("SmoothQuant", smoothquant, shape) for shape in SHAPES),
    *(("MoE SmoothQuant", moe_smoothquant, shape) for shape in FUSED_SHAPES),
    *(("add + RMSNorm + quantise", add_rmsnorm_quant, shape) for shape in FUSED_SHAPES),
    *(("SmoothQuant, small", smoothquant, shape) for shape in SMALL_SHAPES),
)


def operand_sets(op: Callable[..., Any], m: int, n: int, device: torch.device) -> Iterator[Any]:
    """New activations each time, with the same weights."""
    factors = torch.rand(EXPERTS, n, device=device) + 1e-3
    smooth_scale, weight = factors[0].clone(), factors[1].half()
    while True:
        x = torch.randn(m, n, dtype=torch.float16, device=device)
        if op is smoothquant:
            yield x, smooth_scale
        elif op is moe_smoothquant:
            yield x, factors, torch.rand(m, EXPERTS, device=device).topk(TOP_K).indices.int()
        else:
            yield x, torch.randn_like(x), weight


def compiled_formula(op: Callable[..., Any]) -> Callable[..., Any]:
    torch.compiler.reset()
    return torch.compile(FORMULAS[op], dynamic=False, fullgraph=True)


def _row(device: torch.device, work: str, m: int, n: int, **contenders: Any) -> Row:
    op = contenders["ours"]
    sets = operand_sets(op, m, n, device)
    first = next(sets)
    outputs = op(*first)
    moved_bytes = sum(tensor.nbytes for tensor in (*first, *outputs))
    if (outputs[0] - FORMULAS[op](*first)[0]).abs().max() > 1:
        raise AssertionError(f"{work} {m}x{n} differs from its formula")
    inputs = [next(sets) for _ in range(copies_to_defeat_cache(moved_bytes))]
    calls = {name: [partial(f, *each) for each in inputs] for name, f in contenders.items()}
    us = device_us(device, calls)
    copy_us = moved_bytes / copy_bytes_per_us(device)
    notes = {"bytes": moved_bytes, "share_of_copy_bandwidth": round(copy_us / us["ours"], 3)}
    return Row(work, f"{m}x{n}", us if len(us) > 1 else {**us, "copy": copy_us}, notes)


def _beside_formula(device: torch.device, work: str, op: Any, m: int, n: int) -> Row:
    return _row(device, work, m, n, ours=op, **{"torch.compile": compiled_formula(op)})


def cases(device: torch.device) -> Iterator[Case]:
    for n in LARGE_WIDTHS:
        yield partial(_row, device, "SmoothQuant, 256 MiB", 2**27 // n, n, ours=smoothquant)
    for work, op, shape in CASES:
        yield partial(_beside_formula, device, work, op, *shape)
