"""PyTorch's convolution modules, computed by `grouped_conv`."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from .._choices import is_recording
from .._compat import is_capturing
from .._conv.op import convolve_any
from .._layouts import new_cache


def _hashable(option: Any) -> Any:
    """A module's options are tuples, unless its user has assigned a list."""
    return tuple(option) if isinstance(option, list) else option


# The modules, by identity and input shape, whose training PyTorch was found to do best. Finding
# that out again would slow a step. PyTorch is always right, so a stale entry costs only time.
_left_to_pytorch: dict[tuple[int, torch.Size], bool] = new_cache()
_MOST_REMEMBERED = 2**14


class _Grouped(nn.Module):
    def forward(self, input: Tensor) -> Tensor:
        key = None
        if not (torch.compiler.is_compiling() or self.triton_only) and torch.is_grad_enabled():
            key = (id(self), input.shape) if type(input) is Tensor else None
            if key in _left_to_pytorch and not (is_recording() or is_capturing(input.device)):
                return self._conv_forward(input, self.weight, self.bias)
        geometry = map(_hashable, (self.stride, self.padding, self.dilation, self.groups))
        y = convolve_any(input, self.weight, self.bias, *geometry, self.triton_only, True)
        if key is not None and type(y.grad_fn).__name__ == "ConvolutionBackward0":
            if len(_left_to_pytorch) >= _MOST_REMEMBERED:
                _left_to_pytorch.clear()
            _left_to_pytorch[key] = True
        return y


class GroupedConv1d(_Grouped, nn.Conv1d):
    pass


class GroupedConv2d(_Grouped, nn.Conv2d):
    pass


class GroupedConv3d(_Grouped, nn.Conv3d):
    pass


_SWAPS = {nn.Conv1d: GroupedConv1d, nn.Conv2d: GroupedConv2d, nn.Conv3d: GroupedConv3d}


def swap_grouped_convs(model: nn.Module, *, triton_only: bool = False) -> nn.Module:
    """Make each convolution of more than one group call `grouped_conv`, and return the model.

    The modules stay the same objects, so parameters, hooks, optimisers and `state_dict` are
    untouched, and results have the strides that they had. Subclasses, and padding with
    anything but zeros, are left alone.
    """
    if not isinstance(model, nn.Module):
        found = type(model).__name__
        raise TypeError(f"swap_grouped_convs: model must be an nn.Module, not {found}")
    for module in model.modules():
        if type(module) in _SWAPS and module.groups > 1 and module.padding_mode == "zeros":
            module.__class__ = _SWAPS[type(module)]
        if isinstance(module, _Grouped):
            module.triton_only = triton_only
    return model
