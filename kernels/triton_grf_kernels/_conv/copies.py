"""Copies into channels-last order and out of it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from triton import cdiv

from .._backend import Backend
from .._launch import Launch
from .._layouts import allocator_like
from .device.transpose import conv_transpose_copy
from .problem import Layout
from .support import VECTOR_ELEMENTS

_BLOCK = 64
# Under this many elements a launch costs more than the copy, and a compile would be wasted.
_FEWEST_ELEMENTS = 2**16
_LARGEST_IMAGE = 2**30


def empty_channels_last(like: Tensor, shape: Sequence[int]) -> Tensor:
    order = (0, *range(2, len(shape)), 1)
    return torch.empty_permuted(shape, order, dtype=like.dtype, device=like.device)


def _transposed_sides(source: Tensor, target: Tensor) -> tuple[int, int] | None:
    """The rows and columns of each image of `source`, if `target` holds their transposes."""
    channels, pixels = source.shape[1], math.prod(source.shape[2:])
    if min(channels, pixels) < _BLOCK // 4 or channels * pixels > _LARGEST_IMAGE:
        return None
    if source.is_contiguous() and Layout.of(target).is_dense_channels_last:
        return channels, pixels
    if target.is_contiguous() and Layout.of(source).is_dense_channels_last:
        return pixels, channels
    return None


def copier(backend: Backend, source: Tensor, target: Tensor) -> Callable[[Tensor], Tensor]:
    """A function that copies a tensor from the layout of `source` to that of `target`."""
    if source is target:
        return lambda tensor: tensor
    new_target = allocator_like(target)
    sides = _transposed_sides(source, target)
    if sides is None or backend.name == "reference" or source.numel() < _FEWEST_ELEMENTS:
        return lambda tensor: new_target().copy_(tensor)
    rows, cols = sides
    launch = Launch(
        conv_transpose_copy,
        backend,
        (len(source) * cdiv(rows, _BLOCK) * cdiv(cols, _BLOCK),),
        rows=rows,
        cols=cols,
        ROW_VEC=math.gcd(rows, VECTOR_ELEMENTS),
        COL_VEC=math.gcd(cols, VECTOR_ELEMENTS),
        BLOCK=_BLOCK,
        num_warps=16 if backend.name == "xpu" else 4,
    )

    def transposed(tensor: Tensor) -> Tensor:
        copy = new_target()
        launch(tensor, copy)
        return copy

    return transposed
