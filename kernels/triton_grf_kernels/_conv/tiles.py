"""The tile configurations that each vendor ships, in order of preference."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Literal

import torch

from .._backend import Backend
from .._block_io import HAS_DESCRIPTORS
from .._choices import is_measured
from .problem import DIRECTIONS, DTYPES, ConvProblem, Direction


@dataclass(frozen=True)
class Tile:
    family: Literal["depthwise", "slide", "patch", "strided", "block", "gemm", "direct"]
    # A program's pixels, and its channels of the tensor that it reads and of the other one.
    pixels: int
    ins: int
    outs: int
    num_warps: int
    num_stages: int = 1
    # gemm, direct: the elements in one access, which must divide channel counts and strides.
    # depthwise, patch: the neighbouring columns or rows that one lane computes.
    width: int = 1
    # How many programs per core to aim for, where the work can be cut freely.
    programs_per_core: int = 4
    # The smallest filter for which the heuristic chooses this tile.
    fewest_taps: int = 1
    # The largest filter that fits, for a kernel that keeps it in registers.
    most_taps: int = 49
    only_1d: bool = False
    # gemm: several narrow groups may share the tile. block: the tile is only for narrow groups.
    packs: bool = False
    large_grf: bool = False
    simd_width: int | None = None

    @property
    def name(self) -> str:
        channels = f"{self.ins}x{self.outs}" if self.family == "gemm" else f"{self.outs}"
        letter = {"depthwise": "s", "patch": "s", "gemm": "v", "direct": "v"}.get(self.family)
        suffix = f"_{letter}{self.width}" if letter else ""
        if self.family == "block" and self.packs:
            suffix = "_packed"
        return f"{self.family}_{self.pixels}x{channels}{suffix}"


_ALL, _HALF, _SINGLE = DTYPES, (torch.float16, torch.bfloat16), (torch.float32,)
_ANY, _DATA, _WEIGHT = DIRECTIONS, DIRECTIONS[:2], DIRECTIONS[2:]
_Table = list[tuple[tuple[torch.dtype, ...], tuple[Direction, ...], Tile]]

# Timed on an H100. None needs more than the 99 KiB of shared memory of sm_86 and sm_89.
_CUDA: _Table = [
    (_HALF, _DATA, Tile("depthwise", 8, 64, 64, 4, 3, width=4, most_taps=9)),
    (_HALF, _DATA, Tile("depthwise", 8, 32, 32, 4, 3, width=4, most_taps=25)),
    (_ALL, _DATA, Tile("depthwise", 8, 32, 32, 4, 3, width=7, programs_per_core=2)),
    (_ALL, _WEIGHT, Tile("depthwise", 8, 32, 32, 4, width=4, programs_per_core=2, fewest_taps=10)),
    (_ALL, _ANY, Tile("patch", 256, 1, 1, 1, programs_per_core=64, only_1d=True)),
    (_ALL, _DATA, Tile("patch", 32, 1, 1, 1, width=7, programs_per_core=128)),
    (_ALL, _WEIGHT, Tile("patch", 32, 1, 1, 1, width=7, programs_per_core=32)),
    (_HALF, _DATA, Tile("patch", 8, 64, 64, 4, width=4, programs_per_core=16, most_taps=9)),
    (_ALL, _DATA, Tile("patch", 8, 32, 32, 4, width=4, programs_per_core=8)),
    (_HALF, _WEIGHT, Tile("patch", 16, 32, 32, 4, width=4, most_taps=9)),
    (_ALL, _WEIGHT, Tile("patch", 8, 32, 32, 4, width=4)),
    (_HALF, _DATA, Tile("slide", 32, 16, 16, 1, 3, programs_per_core=16)),
    (_HALF, _DATA, Tile("slide", 64, 32, 32, 2, 3)),
    (_HALF, _DATA, Tile("slide", 32, 64, 64, 4, 3)),
    (_HALF, _WEIGHT, Tile("slide", 32, 32, 32, 2, 3)),
    (_HALF, _WEIGHT, Tile("slide", 32, 64, 64, 8, 4, programs_per_core=1)),
    (_HALF, _ANY, Tile("strided", 32, 16, 16, 1, 2, programs_per_core=8)),
    (_HALF, _ANY, Tile("strided", 32, 32, 32, 2, 2)),
    (_HALF, _DATA, Tile("gemm", 128, 32, 128, 4, 3, width=8)),
    (_HALF, _WEIGHT, Tile("gemm", 32, 128, 128, 4, 3, width=8, programs_per_core=2)),
    (_HALF, _ANY, Tile("gemm", 128, 64, 64, 4, 3, width=8, programs_per_core=2)),
    (_HALF, _ANY, Tile("gemm", 64, 32, 32, 4, 3, width=8, programs_per_core=8, packs=True)),
    (_SINGLE, _ANY, Tile("gemm", 64, 32, 32, 4, 3, width=4, programs_per_core=8, packs=True)),
    (_ALL, _ANY, Tile("gemm", 32, 32, 32, 4, 2, programs_per_core=8, packs=True)),
    (_ALL, _ANY, Tile("direct", 32, 0, 32, 1, width=8, programs_per_core=16)),
    (_ALL, _ANY, Tile("direct", 4, 0, 64, 1, programs_per_core=32)),
]

# The tables below have not been timed. They are sized to compile without spills.
_ROCM: _Table = [
    (_ALL, _ANY, Tile("depthwise", 8, 32, 32, 4, width=2)),
    (_HALF, _ANY, Tile("slide", 64, 32, 32, 4, 2, programs_per_core=2)),
    (_HALF, _ANY, Tile("gemm", 128, 32, 64, 4, 2, width=8, packs=True)),
    (_ALL, _ANY, Tile("gemm", 32, 32, 32, 4, packs=True)),
    (_ALL, _ANY, Tile("direct", 64, 0, 64, 4, width=8)),
    (_ALL, _ANY, Tile("direct", 16, 0, 64, 4)),
]

# A value takes half the registers at SIMD16 that it does at Triton's default of 32.
_xe_tile = functools.partial(Tile, simd_width=16, programs_per_core=8)
_xe_patch = functools.partial(
    _xe_tile, "patch", 32, 1, 1, 2, width=2, programs_per_core=16, large_grf=True
)

_XE_HPC: _Table = [
    (_ALL, _ANY, _xe_tile("depthwise", 4, 16, 16, 4, width=2, programs_per_core=16)),
    (_HALF, _DATA, _xe_tile("block", 64, 32, 64, 4, 2, large_grf=True)),
    (_HALF, _WEIGHT, _xe_tile("block", 64, 64, 64, 4, large_grf=True)),
    (_HALF, _ANY, _xe_tile("block", 64, 32, 32, 2, large_grf=True)),
    (_HALF, _ANY, _xe_tile("block", 64, 32, 32, 2, packs=True, large_grf=True)),
    (_HALF, _ANY, _xe_tile("slide", 32, 16, 16, 4, 2, large_grf=True)),
    # Backward-data has four outputs per lane, and would spill.
    (_HALF, DIRECTIONS[::2], _xe_tile("strided", 32, 16, 16, 4, large_grf=True)),
    (_ALL, _DATA, _xe_patch()),
    (_ALL, _WEIGHT, _xe_patch(most_taps=25)),
    (_HALF, _ANY, _xe_tile("gemm", 64, 32, 64, 32, 2, width=8, packs=True, large_grf=True)),
    (_ALL, _ANY, _xe_tile("gemm", 32, 16, 32, 8, packs=True, large_grf=True)),
    (_ALL, _ANY, _xe_tile("direct", 32, 0, 32, 4, width=8, large_grf=True)),
    (_ALL, _ANY, _xe_tile("direct", 8, 0, 32, 4, programs_per_core=16)),
]

# Registers are half as wide here, and Triton multiplies without the matrix unit.
_XE_HPG: _Table = [
    (_ALL, _ANY, _xe_tile("depthwise", 4, 16, 16, 4, width=2, large_grf=True)),
    (_ALL, _ANY, _xe_tile("gemm", 16, 16, 16, 16, packs=True, large_grf=True)),
    (_ALL, _ANY, _xe_tile("direct", 8, 0, 32, 8, large_grf=True)),
]

_TABLES = {"cuda": _CUDA, "rocm": _ROCM, "xe_hpc": _XE_HPC, "xe_hpg": _XE_HPG}

# With fewer or wider groups than these, a dense kernel for each group fills the device.
_FEWEST_GROUPS, _WIDEST_GROUP = 4, 128
_CUDNN_CHANNELS = 64
# From this size of input on, cuDNN is ahead on the common depthwise layers of stride 2.
_LARGE_STRIDED_ELEMENTS = 5e7
_BYTES_PER_US = 3e6


def tiles_for(backend: Backend, direction: Direction, dtype: torch.dtype) -> list[Tile]:
    """The tiles in order of preference. The last one supports every problem."""
    table = _TABLES[backend.arch if backend.name == "xpu" else backend.name]
    tiles = [tile for dtypes, ways, tile in table if dtype in dtypes and direction in ways]
    return [tile for tile in tiles if tile.family != "block" or HAS_DESCRIPTORS]


def _has_cudnn_kernel(problem: ConvProblem) -> bool:
    """True if cuDNN has a fast kernel for these groups. Otherwise it launches one for each."""
    outs, width = problem.weight.shape[:2]
    return outs == problem.x.shape[1] and width.bit_count() == 1 and outs % _CUDNN_CHANNELS == 0


def _is_atrous(problem: ConvProblem) -> bool:
    """Of the dilated depthwise layers, cuDNN has a kernel for these alone."""
    return problem.weight.shape[2:] == (3, 3) and problem.dilation == (2, 2)


def _direct_depthwise_saving(tile: Tile, problem: ConvProblem) -> float:
    taps, is_half = math.prod(problem.weight.shape[2:]), problem.dtype in _HALF
    if not problem.x.has_contiguous_channels:
        # PyTorch has a kernel of its own for these, which needs no copies.
        return taps / 9 if tile.width > 1 and is_half else 0
    return 0 if _is_atrous(problem) and is_half and _has_cudnn_kernel(problem) else taps / 4


def _depthwise_saving(tile: Tile, problem: ConvProblem) -> float:
    if tile.family == "direct":
        return _direct_depthwise_saving(tile, problem)
    filter_, is_strided = problem.weight.shape[2:], max(problem.stride) > 1
    taps = math.prod(filter_)
    if not problem.x.has_contiguous_channels:
        return taps / 6
    if max(problem.dilation) > 1 and not _is_atrous(problem):
        return taps
    is_upsampling = is_strided and problem.direction == "backward_data"
    is_large = problem.x.size > _LARGE_STRIDED_ELEMENTS and problem.dtype in _HALF
    if is_strided and not is_upsampling and is_large and filter_ in ((3, 3), (5, 5)):
        return 0
    return (taps / 25) ** 2 + 2.5 * is_upsampling


def _grouped_saving(tile: Tile, problem: ConvProblem) -> float:
    width = max(problem.weight.shape[0] // problem.groups, problem.weight.shape[1])
    if problem.dtype not in _HALF or problem.groups < _FEWEST_GROUPS or width > _WIDEST_GROUP:
        return 0
    if tile.family == "direct":
        is_read_in_place = problem.direction == "forward" and problem.x.has_contiguous_channels
        return 4 if is_read_in_place or problem.direction == "backward_data" else 0
    if tile.family == "gemm" and tile.width == 1:
        return 0
    if not _has_cudnn_kernel(problem):
        return 4
    if problem.direction == "backward_data" and max(problem.stride) > 1:
        return 2
    return 1 if tile.family == "slide" and width < _CUDNN_CHANNELS else 0


def estimated_saving_us(backend: Backend, tile: Tile | None, problem: ConvProblem) -> float:
    """Roughly the time that the tile saves beside the vendor's library, or 0 if it saves none.

    The rules follow timings on Hopper. Each gives the saving in passes over both images.
    """
    if tile is None or not is_measured(backend):
        return 0
    is_depthwise = problem.x.shape[1] == problem.y.shape[1] == problem.groups
    passes = (_depthwise_saving if is_depthwise else _grouped_saving)(tile, problem)
    return passes * (problem.x.size + problem.y.size) * problem.dtype.itemsize / _BYTES_PER_US
