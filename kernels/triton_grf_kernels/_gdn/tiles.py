"""Each vendor's tile for the GDN split. Only NVIDIA's has been timed."""

from __future__ import annotations

from typing import NamedTuple


class Tile(NamedTuple):
    # The number of accesses, of up to 16 bytes each, that a program makes.
    units: int
    num_warps: int


TILES = {"cuda": Tile(256, 8), "rocm": Tile(256, 4), "xpu": Tile(256, 8)}
