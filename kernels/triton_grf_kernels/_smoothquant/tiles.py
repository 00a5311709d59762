"""Each vendor's tiles for the row quantiser. Only NVIDIA's have been timed."""

from __future__ import annotations

import math
from typing import NamedTuple

import torch

from .._backend import Backend


class Config(NamedTuple):
    """The kernel's HELD, ROWS, STEP and largest UNIT, and the rows that they are chosen for."""

    held: int
    num_warps: int
    rows: int = 1
    step: int = 0
    unit: int = 8
    # The widest row that a tile with a `step` is chosen for.
    looped_width: float = math.inf
    # A core holds few wide rows, which leaves memory idle while they are reduced and stored.
    prefetch: bool = False
    # NVIDIA's register limit per thread, where a second resident program depends on it.
    maxnreg: int | None = None

    @property
    def widest(self) -> float:
        return self.looped_width if self.step else self.held


# Narrowest first. The last of each list takes any width.
CONFIGS = {
    "cuda": (
        Config(32, 4, rows=16, unit=4),
        Config(128, 4, rows=16, unit=16),
        Config(256, 4, rows=8),
        Config(512, 2, rows=2),
        Config(1024, 1),
        Config(2048, 4),
        Config(4096, 4),
        Config(8192, 8, prefetch=True),
        Config(16384, 16, prefetch=True),
        Config(16384, 16, step=4096, unit=4, looped_width=24576, prefetch=True, maxnreg=64),
        Config(32768, 32, prefetch=True),
        Config(32768, 32, step=4096, unit=4, looped_width=65536, prefetch=True),
        Config(16384, 32, step=16384),
    ),
    "rocm": (
        Config(256, 2, rows=4),
        Config(1024, 2),
        Config(2048, 4),
        Config(4096, 4),
        Config(8192, 8),
        Config(16384, 16),
        Config(8192, 8, step=4096),
    ),
    # Eight columns per lane: at SIMD32 a float takes two of a thread's 128 registers.
    "xpu": (
        Config(256, 4, rows=4),
        Config(1024, 4),
        Config(4096, 16),
        Config(4096, 16, step=4096),
    ),
}
# The norm's extra operands and scalar accesses' addresses leave no registers for a wider tile.
_CUDA_NARROWER = Config(8192, 16, step=4096, prefetch=True)
_PREFETCH_BYTES_PER_CORE = 40_000


def choose_config(backend: Backend, width: int, alignment: int, fused_norm: bool) -> Config:
    """The tile for rows of `width`. `alignment` is the GCD of the width and the row strides."""
    config = next(c for c in CONFIGS[backend.name] if width <= c.widest)
    if backend.name == "cuda" and width > _CUDA_NARROWER.held and (fused_norm or alignment % 4):
        config = _CUDA_NARROWER
    unit = math.gcd(config.unit, alignment)
    if backend.name == "xpu":
        # Intel's compiles take the longest, so it has just two variants of each tile.
        unit = unit if unit == config.unit else 1
        # An address per element, or registers of half the size, halve the columns that fit a warp.
        if unit == 1 or backend.arch == "xe_hpg":
            config = config._replace(num_warps=2 * config.num_warps)
    return config._replace(unit=unit)


def prefetch_distance_rows(backend: Backend, row_bytes: int) -> int:
    """A distance long enough to cover memory's latency, and short enough to stay in L2."""
    return max(1, backend.cores * _PREFETCH_BYTES_PER_CORE // row_bytes)


def has_native_cast(backend: Backend, dtype: torch.dtype) -> bool:
    """True if one instruction rounds float32 half to even into `dtype`."""
    return (
        dtype in (torch.float8_e4m3fn, torch.float8_e5m2)
        and backend.name == "cuda"
        and int(backend.arch.removeprefix("sm_")) >= 90
    )
