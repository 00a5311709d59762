"""Turns a problem and a tile into kernel launches."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import triton.language as tl
from triton import cdiv

from .._backend import Backend
from .._launch import Launch
from .device.blocks import conv_blocks, conv_blocks_weight
from .device.depthwise import conv_depthwise, conv_depthwise_weight
from .device.general import conv_general
from .device.general_weight import conv_general_weight, conv_weight_sum
from .device.patches import conv_patch, conv_patch_weight
from .device.sliding import conv_slide, conv_slide_weight
from .problem import ConvProblem, oriented
from .support import MOST_PARTIAL_ELEMENTS, VECTOR_ELEMENTS, group_channels, groups_per_tile
from .surfaces import tiled_axes
from .tiles import Tile

# A shorter strip of rows spends too much on its halo and on fetching the filter.
_FEWEST_STRIP_ROWS = 4
# Strips this long cost so little extra that two waves of programs, which end more evenly, win.
_LONG_STRIP_ROWS = 24
# (partial sums, elements) that a program adds at once, for a small and for a large weight.
_SUM_TILES = (64, 32), (4, 512)


@dataclass(frozen=True)
class Launches:
    """An instance's launches. In backward-weight, `total` sums the floats that `main` writes."""

    main: Launch
    total: Launch | None = None
    partial_elements: int = 0


def _as_3d(values: tuple[int, ...], filler: int) -> tuple[int, ...]:
    return (filler,) * (3 - len(values)) + values


def _splits(problem: ConvProblem, wanted: int, pieces: int) -> int:
    """The number of programs that share `pieces` blocks of pixels, each with a similar share."""
    most = max(1, min(wanted, MOST_PARTIAL_ELEMENTS // problem.weight.size))
    return cdiv(pieces, cdiv(pieces, most))


def _even_length(pixels: int, longest: int) -> int:
    """The least length at which as few runs cover the pixels. Dilation leaves short rows."""
    return cdiv(pixels, cdiv(pixels, longest))


def _sliding(tile: Tile, problem: ConvProblem, programs: int) -> tuple[Any, int, dict[str, Any]]:
    src, dst = oriented(problem)
    flip = problem.direction == "backward_data"
    rows, columns = _as_3d(problem.weight.shape[2:], 1)[1:]
    pad_h, pad_w = _as_3d(tuple(before for before, _ in problem.padding), 0)[1:]
    gap_h, gap_w = _as_3d(problem.dilation, 1)[1:]
    arguments: dict[str, Any] = {
        "gap_h": gap_h,
        "gap_w": gap_w,
        "pad_h": (rows - 1) * gap_h - pad_h if flip else pad_h,
        "pad_w": (columns - 1) * gap_w - pad_w if flip else pad_w,
        "R": rows,
        "S": columns,
        "GROUPS": problem.groups,
        "BLOCK_M": tile.pixels,
        "BLOCK_C": tile.outs,
        "VEC": VECTOR_ELEMENTS,
    }
    for name, layout in (("src", src), ("dst", dst)):
        # A batch of 1D signals is one image, with a row for each.
        images, height, width = _as_3d((layout.shape[0], *layout.shape[2:]), 1)
        image_stride, row_stride, pixel_stride = _as_3d((layout.strides[0], *layout.strides[2:]), 0)
        arguments |= {f"{name}_h": height, f"{name}_w": width, f"{name.upper()}_SW": pixel_stride}
        arguments |= {f"{name}_sn": image_stride, f"{name}_sh": row_stride}
        arguments[f"{name}_sw"] = pixel_stride
        arguments["VEC"] = math.gcd(arguments["VEC"], image_stride, row_stride, pixel_stride)
    pack = groups_per_tile(tile, problem)
    span = tile.width if gap_w == 1 else _even_length(cdiv(width, gap_w), tile.width)
    kernels: tuple[Any, Any]
    if tile.family == "slide":
        kernels = conv_slide, conv_slide_weight
        group_in, group_out = group_channels(problem)
        arguments |= {"columns": images * width, "IN": group_in, "OUT": group_out, "PACK": pack}
    else:
        kernels = conv_depthwise, conv_depthwise_weight
        arguments |= {"images": images, "groups": problem.groups, "SPAN": span}
        arguments["VEC"] = math.gcd(arguments["VEC"], problem.groups)

    packs = cdiv(problem.groups, pack)
    blocks = cdiv(images * cdiv(width, span * gap_w) * gap_w, tile.pixels) * gap_h
    height = cdiv(arguments["src_h" if problem.direction == "backward_weight" else "dst_h"], gap_h)
    chunks = max(1, min(programs // (packs * blocks), height // _FEWEST_STRIP_ROWS))
    if problem.direction != "backward_weight":
        chunks = max(chunks, min(2 * programs // (packs * blocks), height // _LONG_STRIP_ROWS))
    arguments["chunk_rows"] = cdiv(height, chunks)
    strips = blocks * cdiv(height, arguments["chunk_rows"])
    if problem.direction != "backward_weight":
        return kernels[0], packs * strips, arguments | {"FLIP": flip, "flip": int(flip)}
    splits = _splits(problem, programs // packs, strips)
    return kernels[1], packs * splits, arguments | {"splits": splits}


def _patches(tile: Tile, problem: ConvProblem, programs: int) -> tuple[Any, int, dict[str, Any]]:
    flip = problem.direction == "backward_data"
    group_in, group_out = group_channels(problem)
    pack = groups_per_tile(tile, problem)
    gap_h, gap_w = _as_3d(problem.dilation, 1)[1:]
    arguments: dict[str, Any] = {
        "gap_h": gap_h,
        "gap_w": gap_w,
        "groups": problem.groups,
        "IN": group_in,
        "OUT": group_out,
        "PACK": pack,
        "FLIP": flip,
        "DOT": tile.family == "strided",
        "BLOCK_M": tile.pixels,
        "BLOCK_C": tile.outs,
        "VEC": min(tile.outs, VECTOR_ELEMENTS),
    }
    for name, layout in zip(("src", "dst"), oriented(problem), strict=True):
        # A batch of 1D signals is one image, with a row for each.
        images, height, width = _as_3d((layout.shape[0], *layout.shape[2:]), 1)
        strides = _as_3d((layout.strides[0], *layout.strides[2:]), 0)
        arguments |= dict(zip((f"{name}_sn", f"{name}_sh", f"{name}_sx"), strides, strict=True))
        arguments |= {f"{name}_h": height, f"{name}_w": width, f"{name}_sc": layout.strides[1]}
        arguments["VEC"] = math.gcd(arguments["VEC"], layout.shape[1], *strides)
    pads = _as_3d(tuple(before for before, _ in problem.padding), 0)[1:]
    filter_ = _as_3d(problem.weight.shape[2:], 1)[1:]
    for axis, taps, pad, stride, gap in zip(
        "hw", filter_, pads, _as_3d(problem.stride, 1)[1:], (gap_h, gap_w), strict=True
    ):
        origin, up, down = (pad - (taps - 1) * gap, stride, 1) if flip else (-pad, 1, stride)
        arguments |= {f"UP_{axis.upper()}": up, f"DOWN_{axis.upper()}": down}
        arguments |= {f"first_{axis}": -(-origin // up), f"PHASE_{axis.upper()}": -origin % up}
    tall = tile.width if height >= tile.width else 1
    if gap_h > 1:
        tall = _even_length(cdiv(height, gap_h), tile.width)
    rows = images * cdiv(height, tall * arguments["UP_H"] * gap_h) * gap_h
    across = cdiv(width, arguments["UP_W"])
    arguments["LONG"] = problem.rank == 1 and across >= tile.pixels
    blocks = (
        rows * cdiv(across, tile.pixels) if arguments["LONG"] else cdiv(rows * across, tile.pixels)
    )
    packs = cdiv(problem.groups, pack)
    splits = _splits(problem, programs // packs, blocks)
    arguments |= {"R": filter_[0], "S": filter_[1], "TALL": tall, "images": images}
    kernel = conv_patch_weight if problem.direction == "backward_weight" else conv_patch
    return kernel, packs * splits, arguments | {"splits": splits}


def _general(tile: Tile, problem: ConvProblem, programs: int) -> tuple[Any, int, dict[str, Any]]:
    src, dst = oriented(problem)
    backward = problem.direction == "backward_data"
    group_in, group_out = group_channels(problem)
    pack = groups_per_tile(tile, problem)
    strides, ones = _as_3d(problem.stride, 1), (1, 1, 1)
    sign = -1 if backward else 1
    w_sk, w_sc = problem.weight.strides[:2]
    per_axis = {
        "src_": _as_3d(src.shape[2:], 1),
        "dst_": _as_3d(dst.shape[2:], 1),
        "taps_": _as_3d(problem.weight.shape[2:], 1),
        "up_": strides if backward else ones,
        "down_": ones if backward else strides,
        "origin_": _as_3d(tuple(-sign * before for before, _ in problem.padding), 0),
        "step_": _as_3d(tuple(sign * dilation for dilation in problem.dilation), 1),
        "src_s": _as_3d(src.strides[2:], 0),
        "dst_s": _as_3d(dst.strides[2:], 0),
        "w_s": _as_3d(problem.weight.strides[2:], 0),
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


def _blocks(tile: Tile, problem: ConvProblem, programs: int) -> tuple[Any, int, dict[str, Any]]:
    axes = tiled_axes(problem, tile.pixels)
    assert axes is not None
    *others, lanes = axes
    group_in, group_out = (tile.ins, tile.outs) if tile.packs else group_channels(problem)
    tap_elements = tile.ins if tile.packs else problem.weight.shape[1]
    groups = oriented(problem)[0].shape[1] // group_in
    taps = math.prod(axis.taps for axis in axes)
    arguments: dict[str, Any] = {
        "groups": groups,
        "group_in": group_in,
        "group_out": group_out,
        "narrow": problem.weight.shape[1],
        "phases": math.prod(min(axis.dst, axis.up) for axis in axes),
        "w_pitch": taps * tap_elements,
        "UP": lanes.up,
        "DOWN": lanes.down,
        "FLIP": problem.direction == "backward_data",
        "PACKS": tile.packs,
        "BLOCK_M": tile.pixels,
        "BLOCK_IN": tile.ins,
        "BLOCK_OUT": tile.outs,
    }
    for letter, axis in zip("abkl", axes, strict=True):
        for name, value in axis._replace(w_s=axis.w_s * tap_elements)._asdict().items():
            arguments[name + letter if name.endswith("_s") else f"{name}_{letter}"] = value
    tiles = groups * cdiv(group_out, tile.outs)
    lines = cdiv(lanes.positions, tile.pixels) * others[0].positions * others[1].positions
    if problem.direction != "backward_weight":
        return conv_blocks, tiles * arguments["phases"] * lines * others[2].positions, arguments
    tiles *= taps * cdiv(group_in, tile.ins)
    splits = _splits(problem, programs // tiles, lines)
    return conv_blocks_weight, tiles * splits, arguments | {"splits": splits}


def _specialise_on_ones(arguments: dict[str, Any], *names: str) -> None:
    """Make each of these steps a constant if it is 1. Without that, Intel's compiler gathers."""
    arguments |= {name: tl.constexpr(1) for name in names if arguments.get(name) == 1}


def _sum_launch(
    tile: Tile, problem: ConvProblem, backend: Backend, splits: int, wide: bool
) -> Launch:
    weight = problem.weight
    block_splits, block = _SUM_TILES[weight.size >= backend.cores * _SUM_TILES[1][1]]
    strides = (*weight.strides[:2], *_as_3d(weight.strides[2:], 0))
    arguments: dict[str, Any] = {
        **dict(zip(("taps_d", "taps_h", "taps_w"), _as_3d(weight.shape[2:], 1), strict=True)),
        **dict(zip(("w_sk", "w_sc", "w_sd", "w_sh", "w_sw"), strides, strict=True)),
        "simd_width": tile.simd_width,
        "splits": splits,
        "size": weight.size,
        "group_in": weight.shape[1],
        "BLOCK_SPLITS": block_splits,
        "BLOCK": block,
        "VEC": 4 if weight.size % 4 == 0 else 1,
        "WIDE": wide,
        "HUGE": not problem._has_small_counts,
    }
    if backend.name == "xpu":
        _specialise_on_ones(arguments, "w_sc")
    return Launch(conv_weight_sum, backend, (cdiv(weight.size, block),), num_warps=4, **arguments)


def prepare(
    tile: Tile, problem: ConvProblem, backend: Backend, wide: bool, has_bias: bool
) -> Launches:
    """The launches for a problem that `fits` and has no empty tensor."""
    by_family = {"slide": _sliding, "depthwise": _sliding, "patch": _patches, "strided": _patches}
    describe = (by_family | {"block": _blocks}).get(tile.family, _general)
    kernel, programs, arguments = describe(tile, problem, backend.cores * tile.programs_per_core)
    arguments |= {"has_bias": int(has_bias), "WIDE": wide, "STAGES": tile.num_stages}
    arguments["ON_INTEL"] = backend.name == "xpu"
    arguments["HUGE"] = not problem._has_small_counts
    arguments["DOT_FP32"] = backend.widens_for_dot(problem.dtype)
    steps = ("group_in", "group_out") if tile.family == "direct" else ("w_si", "w_so")
    if tile.width == 1 and backend.name == "xpu":
        _specialise_on_ones(arguments, *steps)
    _specialise_on_ones(arguments, "gap_h", "gap_w")
    main = Launch(
        kernel,
        backend,
        (programs,),
        large_grf=tile.large_grf,
        simd_width=tile.simd_width,
        same_types=True,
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
