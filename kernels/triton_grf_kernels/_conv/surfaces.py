"""A convolution as the 2D surfaces that Intel's block IO reads and writes."""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from triton import cdiv

from .._block_io import BLOCK_IO_BYTES, is_surface
from .problem import ConvProblem, oriented

_CHANNEL_UNIT = 8
_PARTIAL_BYTES = 4


class Axis(NamedTuple):
    """The batch or a spatial axis, as the kernels iterate over it. `_s` marks a stride."""

    src: int = 1
    dst: int = 1
    taps: int = 1
    up: int = 1
    down: int = 1
    origin: int = 0
    step: int = 1
    src_s: int = 0
    dst_s: int = 0
    # Counted in filter taps.
    w_s: int = 0

    @property
    def positions(self) -> int:
        """The number of positions in `dst` that use the same taps."""
        return cdiv(self.dst, self.up)


def _axes(problem: ConvProblem) -> list[Axis]:
    backward = problem.direction == "backward_data"
    src, dst = oriented(problem)
    filter_ = problem.weight.shape[2:]
    axes = [Axis(src.shape[0], dst.shape[0], src_s=src.strides[0], dst_s=dst.strides[0])]
    for i, taps in enumerate(filter_):
        stride, before, dilation = problem.stride[i], problem.padding[i][0], problem.dilation[i]
        geometry = (stride, 1, before, -dilation) if backward else (1, stride, -before, dilation)
        strides = src.strides[2 + i], dst.strides[2 + i], math.prod(filter_[i + 1 :])
        axes.append(Axis(src.shape[2 + i], dst.shape[2 + i], taps, *geometry, *strides))
    return axes


def tiled_axes(problem: ConvProblem, pixels: int) -> list[Axis] | None:
    """Four axes, ending with the one that best fills a tile. None if no axis forms a surface."""
    layouts, element_bytes = oriented(problem), problem.dtype.itemsize
    steps = [step for layout in layouts for step in (layout.strides[0], *layout.strides[2:])]
    if math.gcd(*steps) * element_bytes % BLOCK_IO_BYTES:
        return None
    ins, outs = (layout.shape[1] for layout in layouts)
    axes = _axes(problem)
    usable = [
        axis
        for axis in axes
        if is_surface(axis.src, ins, axis.src_s * axis.down, element_bytes)
        and is_surface(axis.dst, outs, axis.dst_s * axis.up, element_bytes)
    ]
    if not usable:
        return None
    lanes = max(usable[::-1], key=lambda axis: axis.positions / cdiv(axis.positions, pixels))
    axes.remove(lanes)
    return [*[Axis()] * (3 - len(axes)), *axes, lanes]


def has_wide_groups(problem: ConvProblem) -> bool:
    """True if a surface can end with any group's channels, in the images and in the weight."""
    rows, width = problem.weight.shape[:2]
    counts = width, rows // problem.groups
    return (
        min(counts) * problem.dtype.itemsize >= BLOCK_IO_BYTES
        and math.gcd(*counts) % _CHANNEL_UNIT == 0
        and is_surface(rows, width, problem.weight.size // rows, _PARTIAL_BYTES)
        and (problem.direction == "backward_weight" or problem.weight.is_dense_channels_last)
    )


def has_packable_groups(problem: ConvProblem, width: int) -> bool:
    """True if whole groups fill each tile of `width` channels exactly."""
    rows, narrow = problem.weight.shape[:2]
    pitch = width * math.prod(problem.weight.shape[2:])
    return (
        rows == problem.x.shape[1]
        and width % narrow == rows % width == 0
        and narrow < width
        and is_surface(rows, width, pitch, _PARTIAL_BYTES)
    )


def block_diagonal(weight: torch.Tensor, width: int) -> torch.Tensor:
    """The dense, channels-last weight of the same layer taken as groups of `width` channels."""
    rows, narrow, *filter_ = weight.shape
    members = width // narrow
    packed = weight.new_zeros(rows // width, members, narrow, *filter_, members, narrow)
    groups = weight.movedim(1, -1).unflatten(0, (-1, members, narrow))
    packed.diagonal(dim1=1, dim2=-2).copy_(groups.movedim(1, -1))
    return packed
