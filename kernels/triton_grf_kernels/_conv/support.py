"""Decides which problems a tile's kernel can compute."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .problem import ConvProblem, Layout, oriented
from .surfaces import has_packable_groups, has_wide_groups, tiled_axes
from .tiles import Tile

MOST_PARTIAL_ELEMENTS = 2**24
# These kernels hold the whole filter on chip.
_LONGEST_FILTER = {"slide": 3, "depthwise": 7, "strided": 3, "patch": 7}
_LONGEST_STRIDE = {"slide": 1, "depthwise": 1, "strided": 2, "patch": 2}
# They also compute offsets into the padding in 32 bits. These limits prevent an overflow.
_LARGEST_PIXEL_STRIDE = 2**20
_LARGEST_PADDING = 2**10
_LARGEST_DILATION = 2**6
VECTOR_ELEMENTS = 8


def group_channels(problem: ConvProblem) -> tuple[int, int]:
    src, dst = oriented(problem)
    return src.shape[1] // problem.groups, dst.shape[1] // problem.groups


def _holds_filter(tile: Tile, problem: ConvProblem) -> bool:
    dilates = tile.family in ("depthwise", "patch") and max(problem.stride) == 1
    return (
        problem.rank < 3
        and max(problem.weight.shape[2:]) <= _LONGEST_FILTER[tile.family]
        and math.prod(problem.weight.shape[2:]) <= tile.most_taps
        and max(problem.stride) <= _LONGEST_STRIDE[tile.family]
        and max(problem.dilation) <= (_LARGEST_DILATION if dilates else 1)
        and max(map(max, problem.padding)) <= _LARGEST_PADDING
        and all(
            (layout.has_contiguous_channels or tile.family == "patch")
            and layout.strides[-1] <= _LARGEST_PIXEL_STRIDE
            for layout in (problem.x, problem.y)
        )
        and problem.weight.size <= MOST_PARTIAL_ELEMENTS
        and (problem.direction == "backward_weight" or problem.weight.is_dense_channels_last)
    )


def _is_vectorisable(layouts: Sequence[Layout], counts: Sequence[int], width: int) -> bool:
    """True if channels are contiguous, and `width` divides the other strides and the counts."""
    strides = [stride for layout in layouts for stride in (layout.strides[0], *layout.strides[2:])]
    contiguous = all(layout.has_contiguous_channels for layout in layouts)
    return contiguous and math.gcd(*counts, *strides) % width == 0


def fits(tile: Tile, problem: ConvProblem) -> bool:
    """True if the tile's kernel can compute the problem, given wide enough indices."""
    channels = group_channels(problem)
    images = [problem.x, problem.y]
    if tile.family in ("depthwise", "patch"):
        return channels == (1, 1) and _holds_filter(tile, problem)
    if tile.family in ("slide", "strided"):
        # With scalar loads, its many tiles would each hold a pointer per element, and spill.
        per_tile = [groups_per_tile(tile, problem) * count for count in channels]
        counts = [*per_tile, problem.x.shape[1], problem.y.shape[1]]
        return (
            max(channels) <= tile.outs
            and _is_vectorisable(images, counts, VECTOR_ELEMENTS)
            and _holds_filter(tile, problem)
        )
    if tile.family == "block":
        return (
            (has_packable_groups(problem, tile.outs) if tile.packs else has_wide_groups(problem))
            and all(layout.has_contiguous_channels for layout in images)
            and problem.weight.size <= MOST_PARTIAL_ELEMENTS
            and problem._has_small_counts
            and tiled_axes(problem, tile.pixels) is not None
        )
    if tile.width == 1:
        return True
    if tile.family == "direct":
        return channels == (1, 1) and _is_vectorisable(images, [problem.groups], tile.width)
    weights = [] if problem.direction == "backward_weight" else [problem.weight]
    return _is_vectorisable(images + weights, channels, tile.width)


def groups_per_tile(tile: Tile, problem: ConvProblem) -> int:
    group_in, group_out = group_channels(problem)
    if tile.family == "direct":
        return problem.groups
    if tile.family == "patch":
        return tile.outs
    if tile.family == "gemm" and not tile.packs:
        return 1
    most = min(problem.groups, tile.ins // group_in, tile.outs // group_out)
    if tile.family in ("slide", "strided"):
        most -= most % (VECTOR_ELEMENTS // math.gcd(VECTOR_ELEMENTS, group_in, group_out))
    return max(1, most)
