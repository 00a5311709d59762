"""The three directions in plain PyTorch, computed in fp32."""

from __future__ import annotations

import torch
from torch.nn import functional

from .problem import ConvProblem


def run_reference(
    problem: ConvProblem,
    x: torch.Tensor,
    weight: torch.Tensor,
    y: torch.Tensor,
    bias: torch.Tensor | None,
) -> None:
    """Write the direction's result into `y`, `x` or `weight`."""
    pads = [pad for pair in reversed(problem.padding) for pad in pair]
    padded = functional.pad(x.float(), pads)
    none = [0] * problem.rank
    geometry = (problem.stride, none, problem.dilation, False, none, problem.groups)
    if problem.direction == "forward":
        shift = None if bias is None else bias.float()
        y.copy_(torch.convolution(padded, weight.float(), shift, *geometry))
        return
    for_x = problem.direction == "backward_data"
    x_gradient, weight_gradient, _ = torch.ops.aten.convolution_backward(
        y.float(), padded, weight.float(), None, *geometry, [for_x, not for_x, False]
    )
    if for_x:
        x.copy_(functional.pad(x_gradient, [-pad for pad in pads]))
    else:
        weight.copy_(weight_gradient)
