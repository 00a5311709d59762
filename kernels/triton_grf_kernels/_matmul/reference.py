"""The product in plain PyTorch, for devices that have no kernel."""

from __future__ import annotations

import itertools

import torch
from torch.nn import functional

from .config import FP8
from .problem import Operands, Problem

_ACTIVATIONS = {
    None: lambda x: x,
    "relu": torch.relu,
    "gelu": lambda x: functional.gelu(x, approximate="tanh"),
    "silu": functional.silu,
}


def _bounds(sizes: torch.Tensor, extent: int) -> list[int]:
    """Where each group starts, and where the last one ends."""
    totals = itertools.accumulate((max(size, 0) for size in sizes.tolist()), initial=0)
    return [min(total, extent) for total in totals]


def _products(
    problem: Problem, operands: Operands
) -> tuple[torch.Tensor, torch.Tensor | None, int]:
    """The sums, the bias as it broadcasts over them, and how much of their first axis is in use."""
    # The CPU has no fast product of integers, and float64 holds these sums exactly.
    exact = problem.sum_dtype == torch.int32 and operands.a.is_cpu
    a, b = (each.to(torch.float64 if exact else problem.sum_dtype) for each in operands[:2])
    bias = operands.bias
    if operands.group_sizes is None:
        return a @ b, bias, len(operands.d)
    extent = problem.k if problem.ragged == "k" else len(a)
    bounds = _bounds(operands.group_sizes, extent)
    if problem.ragged == "batch":
        return a @ b, bias, bounds[-1]
    sums = a.new_zeros(operands.d.shape)
    spans = [slice(*pair) for pair in itertools.pairwise(bounds)]
    if problem.ragged == "k":
        for group, span in enumerate(spans):
            sums[group] = a[:, span] @ b[span]
        return sums, None if bias is None else bias.unsqueeze(-2), len(sums)
    row_bias = None if bias is None else bias.new_zeros(sums.shape)
    for group, span in enumerate(spans):
        sums[span] = a[span] @ b[group]
        if bias is not None and row_bias is not None:
            row_bias[span] = bias.expand(len(spans), -1)[group]
    return sums, row_bias, bounds[-1]


def _scale(scale: torch.Tensor | None, *shape: int) -> torch.Tensor | int:
    return 1 if scale is None else scale.reshape(shape)


def _b_scale(problem: Problem, operands: Operands) -> torch.Tensor | int:
    scale = operands.b_scale
    if scale is None or operands.group_sizes is None or scale.dim() != 2 or scale.numel() == 1:
        return _scale(scale, -1)
    by_row = scale.new_ones(operands.d.shape)
    for group, span in enumerate(itertools.pairwise(_bounds(operands.group_sizes, problem.m))):
        by_row[slice(*span)] = scale[group]
    return by_row


def run_reference(problem: Problem, operands: Operands, partials: None = None) -> None:
    config, d = problem.config, operands.d
    if d.is_meta:
        return
    number = int if d.dtype == torch.int32 else float
    with torch.no_grad(), torch.autocast(d.device.type, enabled=False):
        x, bias, used = _products(problem, operands)
        if problem.sum_dtype == torch.int32:
            x = x.long().int().to(torch.int32 if number is int else torch.float32)
        x = x * number(config.alpha) * _scale(operands.a_scale, -1, 1) * _b_scale(problem, operands)
        if operands.c is not None and config.beta != 0:
            x = x + number(config.beta) * _scale(operands.c_scale) * operands.c.to(x.dtype)
        if bias is not None:
            x = x + bias
        x[used:] = 0
        if operands.aux is not None:
            operands.aux.copy_(x)
        x = _ACTIVATIONS[problem.epilogue.activation](x)
        if operands.d_amax is not None:
            operands.d_amax.copy_(x.abs().max())
        x = x * _scale(operands.d_scale)
        if d.dtype in FP8:
            x = x.clamp(torch.finfo(d.dtype).min, torch.finfo(d.dtype).max)
        d.copy_(x)
