"""`grouped_conv`, and the same for a module that stands in for PyTorch's."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from .._compat import is_any_autocast_enabled
from .._library import autocast
from .eager import convolve
from .problem import Padding, PerAxis, parse_geometry


def convolve_any(x: Tensor, weight: Tensor, bias: Tensor | None, *given: Any) -> Tensor:
    """`convolve`, under autocast too, and with or without a batch dimension."""
    if is_any_autocast_enabled():
        x, weight, bias = autocast(x), autocast(weight), autocast(bias)
    if x.ndim == weight.ndim - 1:
        return convolve(x.unsqueeze(0), weight, bias, *given).squeeze(0)
    return convolve(x, weight, bias, *given)


def grouped_conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    *,
    triton_only: bool = False,
) -> Tensor:
    """`torch.nn.functional.conv1d`, `conv2d` or `conv3d`, by the rank of `weight`.

    An axis's padding may also be a pair (before, after). Sums are taken in fp32. If the channels
    of `x` have stride 1, the result is channels-last; otherwise it is contiguous. The vendor's
    library is used where it is not known to be slower, unless `triton_only` is set.
    """
    strides, pads, dilations, groups = parse_geometry(
        weight.shape, stride, padding, dilation, groups
    )
    pairs = tuple(zip(pads[::2], pads[1::2], strict=True))
    geometry = tuple(strides), pairs, tuple(dilations), groups
    return convolve_any(x, weight, bias, *geometry, triton_only, False)
