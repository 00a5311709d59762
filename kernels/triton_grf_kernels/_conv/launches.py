"""Turns a problem and a tile into kernel launches, or says that the tile cannot serve it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from triton import cdiv

from .._backend import Backend
from .._launch import Launch
from .device.depthwise import conv_depthwise, conv_depthwise_weight
from .device.general import conv_general
from .device.general_weight import conv_general_weight, conv_weight_sum
from .device.sliding import conv_slide, conv_slide_weight
from .problem import ConvProblem, Layout
from .tiles import Tile

_MOST_PARTIAL_ELEMENTS = 2**24
# The sliding kernels hold the whole filter on chip.
_LONGEST_FILTER = {"slide": 3, "depthwise": 7}
# They also step from the padding into the image in 32 bits, which these two keep safe.
_LARGEST_PIXEL_STRIDE = 2**20
_LARGEST_PADDING = 2**10
# A shorter strip of rows spends too much on its halo and on fetching the filter.
_FEWEST_STRIP_ROWS = 4
# Strips this long cost so little extra that two rounds of programs, which end more evenly, pay.
_LONG_STRIP_ROWS = 24
_VECTOR_ELEMENTS = 8
# (partial sums, elements) that a program adds at once, for a small and for a large weight.
_SUM_TILES = (64, 32), (4, 512)


@dataclass(frozen=True)
class Launches:
    """Backward-weight runs `main` into `partial_elements` floats, and then `total` over them."""

    main: Launch
    total: Launch | None = None
    partial_elements: int = 0


def _oriented(problem: ConvProblem) -> tuple[Layout, Layout]:
    """The kernels' `src` and `dst`."""
    backward = problem.direction == "backward_data"
    return (problem.y, problem.x) if backward else (problem.x, problem.y)


def _three(values: tuple[int, ...], filler: int) -> tuple[int, ...]:
    return (filler,) * (3 - len(values)) + values


def _group_channels(problem: ConvProblem) -> tuple[int, int]:
    src, dst = _oriented(problem)
    return src.shape[1] // problem.groups, dst.shape[1] // problem.groups


def _can_slide(tile: Tile, problem: ConvProblem) -> bool:
    return (
        problem.rank < 3
        and max(problem.weight.shape[2:]) <= _LONGEST_FILTER[tile.family]
        and {*problem.stride, *problem.dilation} == {1}
        and max(map(max, problem.padding)) <= _LARGEST_PADDING
        and all(
            layout.has_contiguous_channels and layout.strides[-1] <= _LARGEST_PIXEL_STRIDE
            for layout in (problem.x, problem.y)
        )
        and problem.weight.size <= _MOST_PARTIAL_ELEMENTS
        and (problem.direction == "backward_weight" or problem.weight.is_dense_channels_last)
    )


def _is_vectorisable(layouts: Sequence[Layout], counts: Sequence[int], width: int) -> bool:
    """Whether channels are contiguous, and `width` divides the other strides and the counts."""
    strides = [stride for layout in layouts for stride in (layout.strides[0], *layout.strides[2:])]
    contiguous = all(layout.has_contiguous_channels for layout in layouts)
    return contiguous and math.gcd(*counts, *strides) % width == 0


def fits(tile: Tile, problem: ConvProblem) -> bool:
    """Whether the tile's kernel can compute the problem, given wide enough indices."""
    channels = _group_channels(problem)
    images = [problem.x, problem.y]
    if tile.family == "depthwise":
        return channels == (1, 1) and _can_slide(tile, problem)
    if tile.family == "slide":
        # With scalar loads, its many tiles would each hold a pointer per element, and spill.
        per_tile = [groups_per_tile(tile, problem) * count for count in channels]
        counts = [*per_tile, problem.x.shape[1], problem.y.shape[1]]
        return (
            max(channels) <= tile.outs
            and _is_vectorisable(images, counts, _VECTOR_ELEMENTS)
            and _can_slide(tile, problem)
        )
    if tile.width == 1:
        return True
    if tile.family == "direct":
        return channels == (1, 1) and _is_vectorisable(images, [problem.groups], tile.width)
    weights = [] if problem.direction == "backward_weight" else [problem.weight]
    return _is_vectorisable(images + weights, channels, tile.width)


def groups_per_tile(tile: Tile, problem: ConvProblem) -> int:
    group_in, group_out = _group_channels(problem)
    if tile.family == "direct":
        return problem.groups
    if tile.family == "gemm" and not tile.packs:
        return 1
    most = min(problem.groups, tile.ins // group_in, tile.outs // group_out)
    if tile.family == "slide":
        most -= most % (_VECTOR_ELEMENTS // math.gcd(_VECTOR_ELEMENTS, group_in, group_out))
    return max(1, most)


def _splits(problem: ConvProblem, wanted: int, pieces: int) -> int:
    """How many programs share `pieces` of the pixels. The last round is kept nearly full."""
    most = max(1, min(wanted, _MOST_PARTIAL_ELEMENTS // problem.weight.size))
    return cdiv(pieces, cdiv(pieces, most))


def _sliding(tile: Tile, problem: ConvProblem, programs: int) -> tuple[Any, int, dict[str, Any]]:
    src, dst = _oriented(problem)
    flip = problem.direction == "backward_data"
    rows, columns = _three(problem.weight.shape[2:], 1)[1:]
    pad_h, pad_w = _three(tuple(before for before, _ in problem.padding), 0)[1:]
    arguments: dict[str, Any] = {
        "pad_h": rows - 1 - pad_h if flip else pad_h,
        "pad_w": columns - 1 - pad_w if flip else pad_w,
        "R": rows,
        "S": columns,
        "GROUPS": problem.groups,
        "BLOCK_M": tile.pixels,
        "BLOCK_C": tile.outs,
        "VEC": _VECTOR_ELEMENTS,
    }
    for name, layout in (("src", src), ("dst", dst)):
        # A batch of 1D signals is one image, with a row for each.
        images, height, width = _three((layout.shape[0], *layout.shape[2:]), 1)
        image_stride, row_stride, pixel_stride = _three((layout.strides[0], *layout.strides[2:]), 0)
        arguments |= {f"{name}_h": height, f"{name}_w": width, f"{name.upper()}_SW": pixel_stride}
        arguments |= {f"{name}_sn": image_stride, f"{name}_sh": row_stride}
        arguments["VEC"] = math.gcd(arguments["VEC"], image_stride, row_stride, pixel_stride)
    pack = groups_per_tile(tile, problem)
    kernels: tuple[Any, Any]
    if tile.family == "slide":
        kernels = conv_slide, conv_slide_weight
        group_in, group_out = _group_channels(problem)
        arguments |= {"columns": images * width, "IN": group_in, "OUT": group_out, "PACK": pack}
    else:
        kernels = conv_depthwise, conv_depthwise_weight
        arguments |= {"images": images, "SPAN": tile.width}

    packs = cdiv(problem.groups, pack)
    blocks = cdiv(images * cdiv(width, tile.width), tile.pixels)
    height = arguments["src_h" if problem.direction == "backward_weight" else "dst_h"]
    chunks = max(1, min(programs // (packs * blocks), height // _FEWEST_STRIP_ROWS))
    if problem.direction != "backward_weight":
        chunks = max(chunks, min(2 * programs // (packs * blocks), height // _LONG_STRIP_ROWS))
    arguments["chunk_rows"] = cdiv(height, chunks)
    strips = blocks * cdiv(height, arguments["chunk_rows"])
    if problem.direction != "backward_weight":
        return kernels[0], packs * strips, arguments | {"FLIP": flip}
    splits = _splits(problem, programs // packs, strips)
    return kernels[1], packs * splits, arguments | {"splits": splits}


def _general(tile: Tile, problem: ConvProblem, programs: int) -> tuple[Any, int, dict[str, Any]]:
    src, dst = _oriented(problem)
    backward = problem.direction == "backward_data"
    group_in, group_out = _group_channels(problem)
    pack = groups_per_tile(tile, problem)
    strides, ones = _three(problem.stride, 1), (1, 1, 1)
    sign = -1 if backward else 1
    w_sk, w_sc = problem.weight.strides[:2]
    per_axis = {
        "src_": _three(src.shape[2:], 1),
        "dst_": _three(dst.shape[2:], 1),
        "taps_": _three(problem.weight.shape[2:], 1),
        "up_": strides if backward else ones,
        "down_": ones if backward else strides,
        "origin_": _three(tuple(-sign * before for before, _ in problem.padding), 0),
        "step_": _three(tuple(sign * dilation for dilation in problem.dilation), 1),
        "src_s": _three(src.strides[2:], 0),
        "dst_s": _three(dst.strides[2:], 0),
        "w_s": _three(problem.weight.strides[2:], 0),
    }
    sizes = list(zip(per_axis["dst_"], per_axis["up_"], strict=True))
    phases = math.prod(min(size, up) for size, up in sizes)
    pixels = dst.shape[0] * math.prod(cdiv(size, up) for size, up in sizes)
    arguments: dict[str, Any] = {
        **{f"{key}{'dhw'[i]}": values[i] for key, values in per_axis.items() for i in range(3)},
        "src_sn": src.strides[0],
        "dst_sn": dst.strides[0],
        "src_sc": 1 if src.has_contiguous_channels else src.strides[1],
        "dst_sc": 1 if dst.has_contiguous_channels else dst.strides[1],
        "w_sg": w_sk * (problem.weight.shape[0] // problem.groups) if problem.groups > 1 else 0,
        "w_si": w_sk if backward else w_sc,
        "w_so": w_sc if backward else w_sk,
        "images": dst.shape[0],
        "pixels": pixels,
        "phases": phases,
        "groups": problem.groups,
        "group_in": group_in,
        "group_out": group_out,
        "pack": pack,
        "BLOCK_M": tile.pixels,
        "BLOCK_IN": tile.ins,
        "BLOCK_OUT": tile.outs,
        "PACKS": tile.packs,
        "VEC": tile.width,
        "DENSE_OUT": backward and tile.width > 1 and tile.family == "gemm",
    }
    tiles = cdiv(problem.groups, pack) * cdiv(pack * group_out, tile.outs)
    blocks = cdiv(pixels, tile.pixels)
    if problem.direction != "backward_weight":
        return conv_general, tiles * phases * blocks, arguments
    tiles *= math.prod(per_axis["taps_"]) * (
        cdiv(pack * group_in, tile.ins) if tile.ins else group_in
    )
    splits = _splits(problem, programs // tiles, blocks)
    return conv_general_weight, tiles * splits, arguments | {"splits": splits}


def _sum_launch(
    tile: Tile, problem: ConvProblem, backend: Backend, splits: int, wide: bool
) -> Launch:
    weight = problem.weight
    block_splits, block = _SUM_TILES[weight.size >= backend.cores * _SUM_TILES[1][1]]
    strides = (*weight.strides[:2], *_three(weight.strides[2:], 0))
    arguments: dict[str, Any] = {
        **dict(zip(("taps_d", "taps_h", "taps_w"), _three(weight.shape[2:], 1), strict=True)),
        **dict(zip(("w_sk", "w_sc", "w_sd", "w_sh", "w_sw"), strides, strict=True)),
        "simd_width": tile.simd_width,
        "splits": splits,
        "size": weight.size,
        "group_in": weight.shape[1],
        "BLOCK_SPLITS": block_splits,
        "BLOCK": block,
        "VEC": 4 if weight.size % 4 == 0 else 1,
        "WIDE": wide,
    }
    return Launch(conv_weight_sum, backend, (cdiv(weight.size, block),), num_warps=4, **arguments)


def prepare(
    tile: Tile, problem: ConvProblem, backend: Backend, wide: bool, has_bias: bool
) -> Launches:
    """The launches for a problem that `fits` and has no empty tensor."""
    describe = _sliding if tile.family in _LONGEST_FILTER else _general
    kernel, programs, arguments = describe(tile, problem, backend.cores * tile.programs_per_core)
    arguments |= {"has_bias": int(has_bias), "WIDE": wide, "STAGES": tile.num_stages}
    arguments["DOT_FP32"] = backend.widens_for_dot(problem.dtype)
    main = Launch(
        kernel,
        backend,
        (programs,),
        large_grf=tile.large_grf,
        simd_width=tile.simd_width,
        num_warps=tile.num_warps,
        num_stages=tile.num_stages,
        enable_fp_fusion=True,
        **{name: value for name, value in arguments.items() if name in kernel.arg_names},
    )
    if problem.direction != "backward_weight":
        return Launches(main)
    splits = arguments["splits"]
    total = _sum_launch(tile, problem, backend, splits, wide)
    return Launches(main, total, splits * problem.weight.size)
