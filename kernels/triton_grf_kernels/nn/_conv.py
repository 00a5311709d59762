"""PyTorch's convolution modules, computed by `grouped_conv`."""

from __future__ import annotations

from torch import Tensor, nn

from .._conv.op import grouped_conv


class _Grouped(nn.Module):
    def forward(self, input: Tensor) -> Tensor:
        geometry = self.stride, self.padding, self.dilation, self.groups
        return grouped_conv(input, self.weight, self.bias, *geometry, triton_only=self.triton_only)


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
    untouched. Subclasses, and padding with anything but zeros, are left alone.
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
