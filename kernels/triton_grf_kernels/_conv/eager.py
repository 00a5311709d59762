"""A layer that is prepared for eager calls, forward and backward, at little cost to the host."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .._backend import Backend
from .._choices import VENDOR, record
from .._compat import applier, is_capturing, is_intercepted, is_profiled, is_transformed
from .._layouts import cached_by_layout
from .._library import is_plain
from .._tuning import timing
from . import ops
from .prepared import PreparedConv, checked_result, prepare
from .problem import OP, parse_geometry

# About what a layer's forward and backward pass from Python cost the host beyond PyTorch's own.
# An eager training step often waits for the host, so a smaller saving on the device may be a loss.
_HOST_COST_US = 150.0


class _Layer:
    """The three directions of one call's layouts. It refers to no tensor."""

    def __init__(
        self, backend: Backend, x: Tensor, weight: Tensor, bias: Tensor | None, *given: Any
    ) -> None:
        *geometry, triton_only, pytorch_strides = given
        stride, padding, dilation, groups = parse_geometry(weight.shape, *geometry)
        self.options = tuple(stride), tuple(padding), tuple(dilation), groups, triton_only
        self.forward = prepare(x, weight, bias, "forward", *self.options, pytorch_strides)
        self._pytorch_strides = pytorch_strides
        self._backward: dict[tuple[Any, ...], tuple[PreparedConv, PreparedConv]] = {}
        self._training_saving_us: float | None = None
        self._geometry = stride, padding[::2], dilation, False, [0] * len(stride), groups

    def backward(
        self, gradient: Tensor, x: Tensor, weight: Tensor
    ) -> tuple[PreparedConv, PreparedConv]:
        # Hooks on saved tensors may give them back in another layout.
        key = gradient.stride(), x.stride(), weight.stride()
        found = self._backward.get(key)
        if found is None:
            found = self._backward[key] = (
                prepare(gradient, weight, tuple(x.shape), "backward_data", *self.options),
                prepare(x, gradient, tuple(weight.shape), "backward_weight", *self.options),
            )
        return found

    def is_worth_training(self, x: Tensor, weight: Tensor) -> bool:
        """False if a swapped module is better off with PyTorch's convolution and its gradient."""
        if not self._pytorch_strides:
            return True
        if self._training_saving_us is None:
            y = checked_result("forward", x, weight, None, *self.options, True)
            if timing.collections:
                # The backward directions are about to be timed on it.
                y.normal_()
            directions = self.forward, *self.backward(y, x, weight)
            self._training_saving_us = sum(each.saving_us for each in directions)
        saving_us = self._training_saving_us
        return saving_us > _HOST_COST_US or (saving_us > 0 and is_capturing(x.device))

    def by_pytorch(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        record(OP, VENDOR)
        return torch.convolution(x, weight, bias, *self._geometry)


class GroupedConv(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, layer: _Layer) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.layer, ctx.options = layer, layer.options
        return layer.forward(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled() or not _is_direct(gradient) or is_intercepted():
            return ops.forward_gradients(ctx, gradient)
        x, weight = ctx.saved_tensors
        for_x, for_weight = ctx.layer.backward(gradient, x, weight)
        needed = ctx.needs_input_grad
        return (
            for_x(gradient, weight) if needed[0] else None,
            for_weight(x, gradient) if needed[1] else None,
            gradient.sum((0, *range(2, gradient.ndim))) if needed[2] else None,
            None,
        )


_prepare_layer = cached_by_layout(_Layer)
_with_gradient = applier(GroupedConv)


def _is_direct(tensor: Tensor) -> bool:
    return not torch.compiler.is_compiling() and is_plain(tensor)


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None, *given: Any) -> Tensor:
    """`given` are the hashable stride, padding, dilation and groups, and the op's two flags."""
    if not (_is_direct(x) and is_plain(weight) and (bias is None or is_plain(bias))) or (
        is_transformed()
    ):
        return ops.forward(x, weight, bias, *parse_geometry(weight.shape, *given[:4]), *given[4:])
    layer = _prepare_layer(x, weight, bias, *given)
    trains = torch.is_grad_enabled() and (
        x.requires_grad or weight.requires_grad or (bias is not None and bias.requires_grad)
    )
    if trains and not layer.is_worth_training(x, weight):
        return layer.by_pytorch(x, weight, bias)
    if is_profiled():
        return ops.forward(x, weight, bias, *layer.options, given[5])
    return _with_gradient(x, weight, bias, layer) if trains else layer.forward(x, weight, bias)
