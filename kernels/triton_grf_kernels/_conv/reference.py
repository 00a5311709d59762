"""The three directions in plain PyTorch, computed in fp32."""

from __future__ import annotations

import dataclasses

import torch
from torch.nn import functional

from . import vendor
from .problem import ConvProblem, written_by


def run_reference(
    problem: ConvProblem,
    x: torch.Tensor,
    weight: torch.Tensor,
    y: torch.Tensor,
    bias: torch.Tensor | None,
) -> None:
    """Write the direction's result into `y`, `x` or `weight`."""
    pads = [pad for pair in reversed(problem.padding) for pad in pair]
    unpadded = dataclasses.replace(problem, padding=((0, 0),) * problem.rank)
    operands = functional.pad(x.float(), pads), weight.float(), y.float()
    result = vendor.compute(unpadded, *operands, None if bias is None else bias.float())
    if problem.direction == "backward_data":
        result = functional.pad(result, [-pad for pad in pads])
    written_by(problem.direction, x, weight, y).copy_(result)
