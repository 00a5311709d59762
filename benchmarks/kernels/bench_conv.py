"""Real models' grouped layers by the default choice, in fp16, beside PyTorch at its best."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import torch
from harness import Case, Row, check_and_time, copies_to_defeat_cache
from models import CAUSAL, GROUPED, Conv

from triton_grf_kernels import grouped_conv

DIRECTIONS = ("forward", "backward_data", "backward_weight")


class Layer(NamedTuple):
    """The shapes of x, weight and y, and the geometry."""

    shapes: tuple[tuple[int, ...], ...]
    stride: list[int]
    padding: list[int]
    dilation: list[int]
    groups: int


def _image_layer(conv: Conv) -> Layer:
    batch, channels, size, width, taps, stride, dilation = conv
    out = -(-size // stride)
    weight = (channels, width, taps, taps)
    shapes = (batch, channels, size, size), weight, (batch, channels, out, out)
    return Layer(
        shapes, [stride] * 2, [taps // 2 * dilation] * 2, [dilation] * 2, channels // width
    )


def _causal_layer(batch: int, channels: int, length: int) -> Layer:
    """As the models write it: padded on both sides, and cut afterwards."""
    shapes = (batch, channels, length), (channels, 1, 4), (batch, channels, length + 3)
    return Layer(shapes, [1], [3], [1], channels)


def _tensors(layer: Layer, channels_last: bool, device: torch.device) -> list[torch.Tensor]:
    random = partial(torch.randn, dtype=torch.float16, device=device)
    if channels_last:
        return [random(n, *size, c).movedim(-1, 1) for n, c, *size in layer.shapes]
    return [random(shape) for shape in layer.shapes]


def _ours(direction: str, layer: Layer, *tensors: torch.Tensor) -> torch.Tensor:
    x, weight, y = tensors
    _, stride, padding, dilation, groups = layer
    if direction == "forward":
        return grouped_conv(x, weight, None, stride, padding, dilation, groups)
    options = stride, 2 * padding, dilation, groups
    if direction == "backward_data":
        return torch.ops.triton_grf.grouped_conv_backward_data(y, weight, x.shape, *options)
    return torch.ops.triton_grf.grouped_conv_backward_weight(x, y, weight.shape, *options)


def _peer(direction: str, layer: Layer, *tensors: torch.Tensor) -> torch.Tensor:
    x, weight, y = tensors
    _, stride, padding, dilation, groups = layer
    geometry = stride, padding, dilation, False, [0] * len(stride), groups
    if direction == "forward":
        return torch.convolution(x, weight, None, *geometry)
    wanted = [direction == "backward_data", direction == "backward_weight", False]
    gradients = torch.ops.aten.convolution_backward(y, x, weight, None, *geometry, wanted)
    return gradients[wanted.index(True)]


def _peer_after_copies(direction: str, layer: Layer, *tensors: torch.Tensor) -> torch.Tensor:
    """PyTorch gives many NCHW depthwise layers to a kernel of its own. This way cuDNN gets them."""
    unread = {"forward": 2, "backward_data": 0, "backward_weight": 1}[direction]
    last = {"memory_format": torch.channels_last}
    copies = [
        torch.empty_like(each, **last) if at == unread else each.contiguous(**last)
        for at, each in enumerate(tensors)
    ]
    return _peer(direction, layer, *copies).contiguous()


def _row(
    device: torch.device, work: str, direction: str, layer: Layer, channels_last: bool = True
) -> Row:
    sets = [_tensors(layer, channels_last, device)]
    copies = copies_to_defeat_cache(sum(tensor.nbytes for tensor in sets[0]))
    sets += [_tensors(layer, channels_last, device) for _ in range(copies - 1)]
    contenders = {
        "ours": partial(_ours, direction, layer),
        "PyTorch": partial(_peer, direction, layer),
    }
    if not channels_last and len(layer.stride) == 2:
        contenders["PyTorch, through channels-last"] = partial(_peer_after_copies, direction, layer)
    x, weight = ("x".join(map(str, shape)) for shape in layer.shapes[:2])
    case = f"{x} by {weight}, stride {layer.stride[0]}, dilation {layer.dilation[0]}, {direction}"
    # On the huge image, each candidate that benchmark mode tries can take seconds.
    huge = sets[0][0].numel() > 2**31
    with torch.backends.cudnn.flags(enabled=True, benchmark=not huge):
        return check_and_time(
            work, case, sets, contenders, graph=not huge, samples=1 if huge else 3
        )


def cases(device: torch.device) -> Iterator[Case]:
    images = [_image_layer(conv) for layers in GROUPED.values() for conv in layers]
    for direction in DIRECTIONS:
        for layer in images:
            yield partial(_row, device, "Conv, channels-last", direction, layer)
        for layer in (*images, *(_causal_layer(*sizes) for sizes in CAUSAL)):
            yield partial(_row, device, "Conv, NCHW", direction, layer, False)
    huge = _image_layer(Conv(1, 64, 6000, 8, 3))
    yield partial(_row, device, "Conv of 2.3e9 elements", "forward", huge)
