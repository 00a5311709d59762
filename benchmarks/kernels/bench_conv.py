"""Grouped convolution beside cuDNN (oneDNN on an XPU, MIOpen on ROCm): fp16, channels-last."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import torch
from harness import Row, copies_to_defeat_cache, copy_bytes_per_us, device_us, host_cost

from triton_grf_kernels import ConvProblem, choose_conv_instance, grouped_conv

Layer = tuple[int, int, int, int, int, int]

# Batch, channels, height and width, groups, filter size, stride.
LAYERS = [
    (128, 128, 56, 32, 3, 1),
    (128, 256, 28, 32, 3, 1),
    (128, 512, 14, 32, 3, 1),
    (128, 1024, 7, 32, 3, 1),
    (128, 96, 56, 96, 7, 1),
    (64, 256, 56, 4, 3, 1),
]
# Layers that the sliding kernels cannot take.
OTHER_LAYERS = [(128, 256, 56, 32, 3, 2), (128, 96, 112, 96, 3, 2), (64, 256, 28, 1, 3, 1)]
HUGE = (1, 64, 6000, 8, 3, 1)
DIRECTIONS = ("forward", "backward_data", "backward_weight")


def _tensors(layer: Layer, device: torch.device) -> list[torch.Tensor]:
    batch, channels, size, groups, taps, stride = layer
    out = -(-size // stride)
    shapes = [
        (batch, size, size, channels),
        (channels, taps, taps, channels // groups),
        (batch, out, out, channels),
    ]
    return [torch.randn(s, dtype=torch.float16, device=device).movedim(-1, 1) for s in shapes]


def _ours(direction: str, layer: Layer, *tensors: torch.Tensor) -> torch.Tensor:
    x, weight, y = tensors
    groups, taps, stride = layer[3:]
    geometry = [stride] * 2, [taps // 2] * 4, [1, 1], groups
    if direction == "forward":
        return grouped_conv(x, weight, None, stride, taps // 2, 1, groups)
    if direction == "backward_data":
        return torch.ops.triton_grf.grouped_conv_backward_data(y, weight, x.shape, *geometry)
    return torch.ops.triton_grf.grouped_conv_backward_weight(x, y, weight.shape, *geometry)


def _peer(direction: str, layer: Layer, *tensors: torch.Tensor) -> torch.Tensor:
    x, weight, y = tensors
    groups, taps, stride = layer[3:]
    geometry = [stride] * 2, [taps // 2] * 2, [1, 1], False, [0, 0], groups
    if direction == "forward":
        return torch.convolution(x, weight, None, *geometry)
    wanted = [direction == "backward_data", direction == "backward_weight", False]
    gradients = torch.ops.aten.convolution_backward(y, x, weight, None, *geometry, wanted)
    return gradients[wanted.index(True)]


def _problem(direction: str, layer: Layer, tensors: list[torch.Tensor]) -> ConvProblem:
    return ConvProblem.from_tensors(direction, *tensors, layer[5], layer[4] // 2, 1, layer[3])


def _row(work: str, direction: str, layer: Layer, device: torch.device, **timing: int) -> Row:
    sets = [_tensors(layer, device)]
    moved = sum(tensor.nbytes for tensor in sets[0])
    sets += [_tensors(layer, device) for _ in range(copies_to_defeat_cache(moved) - 1)]
    contenders = {
        name: [functools.partial(run, direction, layer, *tensors) for tensors in sets]
        for name, run in (("ours", _ours), ("cuDNN", _peer))
    }
    ours, theirs = (calls[0]() for calls in contenders.values())
    error = (ours - theirs).abs().max() / theirs.abs().max()
    if not error < 0.01:
        raise AssertionError(f"{direction} of {layer} differs from the peer's by {error:.3g}")
    del ours, theirs
    notes = {
        "instance": choose_conv_instance(_problem(direction, layer, sets[0])).name,
        "memory_floor_us": round(moved / copy_bytes_per_us(device), 1),
    }
    case = "N{} C{} H{} G{} {f}x{f} stride {s}".format(*layer[:4], f=layer[4], s=layer[5])
    return Row(work, f"{case} {direction}", device_us(device, contenders, **timing), notes)


def _tuned_rows(work: str, layers: list[Layer], device: torch.device) -> Iterator[Row]:
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        yield from (_row(work, way, layer, device) for layer in layers for way in DIRECTIONS)


def rows(device: torch.device) -> Iterator[Row]:
    yield from _tuned_rows("Grouped conv", LAYERS, device)
    # Benchmark mode stays off here: each candidate that it tries can take seconds.
    yield _row("Conv of 2.3e9 elements", "forward", HUGE, device, graph=False, samples=1)
    x, weight, _ = _tensors((1, 32, 8, 4, 3, 1), device)
    yield host_cost(device, "grouped_conv", lambda: grouped_conv(x, weight, None, 1, 1, 1, 4))
    yield from _tuned_rows("Strided or dense conv", OTHER_LAYERS, device)
