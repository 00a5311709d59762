"""Each vendor's tile for the GDN split. Only NVIDIA's has been timed."""

from __future__ import annotations

from typing import NamedTuple

from .._backend import Backend


class Tile(NamedTuple):
    # Accesses of up to 16 bytes that one program makes.
    units: int
    num_warps: int


_TILES = {"cuda": Tile(256, 8), "rocm": Tile(256, 4), "xpu": Tile(256, 8)}


def choose_tile(backend: Backend) -> Tile:
    return _TILES[backend.name]
