"""Computes the three directions with the vendor's library, through PyTorch."""

from __future__ import annotations

import torch

from .._compat import autocast_disabled
from .problem import ConvProblem


def supports(problem: ConvProblem) -> bool:
    """False for uneven padding, for empty tensors, and past 2**31 elements, where it is slow."""
    is_even = all(before == after for before, after in problem.padding)
    return is_even and problem.index_bits == 32 and bool(problem.x.size and problem.weight.size)


def compute(
    problem: ConvProblem,
    x: torch.Tensor,
    weight: torch.Tensor,
    y: torch.Tensor,
    bias: torch.Tensor | None,
) -> torch.Tensor:
    """The direction's result in a new tensor. The argument that it replaces is not read."""
    padding = [before for before, _ in problem.padding]
    geometry = problem.stride, padding, problem.dilation, False, [0] * problem.rank, problem.groups
    with autocast_disabled():
        if problem.direction == "forward":
            return torch.convolution(x, weight, bias, *geometry)
        for_x = problem.direction == "backward_data"
        wanted = [for_x, not for_x, False]
        gradients = torch.ops.aten.convolution_backward(y, x, weight, None, *geometry, wanted)
    return gradients[0 if for_x else 1]
