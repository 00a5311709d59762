"""Each vendor's tiles for the row quantiser. Only NVIDIA's have been timed."""

from __future__ import annotations

import math
from typing import NamedTuple

import torch

from .._backend import Backend


class Config(NamedTuple):
    """The kernel's HELD, ROWS, STEP and largest UNIT."""

    held: int
    num_warps: int
    rows: int = 1
    step: int = 0
    unit: int = 8


# Narrowest first. The last of each list loops, and takes any width.
CONFIGS = {
    "cuda": (
        Config(1, 1, rows=32),
        Config(32, 4, rows=16, unit=4),
        Config(128, 4, rows=16, unit=16),
        Config(256, 4, rows=4),
        Config(512, 2),
        Config(1024, 2),
        Config(2048, 4),
        Config(4096, 8),
        Config(8192, 16),
        Config(16384, 16, unit=4),
        Config(32768, 32, unit=4),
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
    # Eight columns per lane: at SIMD32 a float takes two or four of a thread's 128 registers.
    "xpu": (
        Config(256, 4, rows=4),
        Config(1024, 4),
        Config(4096, 16),
        Config(4096, 16, step=4096),
    ),
}
# The norm's extra operands and scalar accesses' addresses leave no registers for a wider tile.
_CUDA_CROWDED = Config(8192, 16, step=4096)


def choose_config(backend: Backend, width: int, alignment: int, fused_norm: bool) -> Config:
    """`alignment` is the greatest common divisor of the width and the row strides."""
    config = next(c for c in CONFIGS[backend.name] if width <= c.held or c.step)
    if backend.name == "cuda" and width > _CUDA_CROWDED.held and (fused_norm or alignment % 4):
        config = _CUDA_CROWDED
    unit = math.gcd(config.unit, alignment)
    # Intel's builds take the longest, so it has just two variants of each tile.
    if backend.name == "xpu" and unit < config.unit:
        unit = 1
    return config._replace(unit=unit)


def has_native_cast(backend: Backend, dtype: torch.dtype) -> bool:
    """Whether one instruction rounds float32 half to even into `dtype`."""
    return (
        dtype in (torch.float8_e4m3fn, torch.float8_e5m2)
        and backend.name == "cuda"
        and int(backend.arch.removeprefix("sm_")) >= 90
    )
