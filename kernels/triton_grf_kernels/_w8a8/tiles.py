"""Each vendor's tiles for int8 layers on few rows. Only Hopper's have been timed."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from .._backend import Backend
from .._choices import is_measured

# Offsets within a tile have 32 bits.
_LONGEST_ROW = 2**22
_MOST_FUSED_ROWS = 4
_MOST_ROWS = 256


class Tile(NamedTuple):
    """With `m` 1, the kernel quantises too. Otherwise it follows the row quantiser."""

    m: int
    n: int
    k: int
    num_warps: int
    num_stages: int = 1
    weights_first: bool = False
    large_grf: bool = False
    simd_width: int | None = None

    @property
    def name(self) -> str:
        return f"{'fused' if self.m == 1 else 'rows'}_{self.m}x{self.n}x{self.k}"

    def programs(self, rows: int, widths: Sequence[int]) -> int:
        return -(-rows // self.m) * sum(-(-n // self.n) for n in widths)


# A tile, and the most rows and programs per core for which it is the default. The first that
# applies is taken. A deep tile keeps more loads in flight, but fewer of its programs fit a core.
_HOPPER = (
    (Tile(1, 16, 4096, 8), 1, 2),
    (Tile(1, 32, 1024, 8), 2, math.inf),
    (Tile(16, 16, 512, 2, 4), 64, 2),
    (Tile(16, 64, 256, 4, 5, True), 16, math.inf),
    (Tile(32, 64, 512, 4, 4, True), 128, 1),
    (Tile(32, 64, 256, 4, 4, True), 32, math.inf),
    (Tile(32, 64, 256, 4, 4, True), 128, 2),
    (Tile(64, 64, 256, 4, 3, True), 64, math.inf),
    (Tile(64, 64, 256, 4, 3, True), 128, 2),
)
_CUDA = tuple(dict.fromkeys(tile for tile, *_ in _HOPPER))
_TILES = {
    "cuda": _CUDA,
    "rocm": (Tile(1, 8, 1024, 1), Tile(16, 64, 128, 4, 2)),
    "xe_hpc": (Tile(1, 4, 1024, 4, simd_width=16), Tile(8, 64, 64, 4, 2, large_grf=True)),
    "xe_hpg": (Tile(1, 4, 1024, 4, large_grf=True, simd_width=16),),
}


def tiles_for(backend: Backend, rows: int, k: int) -> list[Tile]:
    """The tiles that are worth timing."""
    if backend.name == "reference" or k > _LONGEST_ROW:
        return []
    tiles = _TILES[backend.arch if backend.name == "xpu" else backend.name]
    return [tile for tile in tiles if rows <= (_MOST_FUSED_ROWS if tile.m == 1 else _MOST_ROWS)]


def default_tile(backend: Backend, rows: int, k: int, widths: Sequence[int]) -> Tile | None:
    """The tile that was measured to beat the layers' own plans, if there is one."""
    if is_measured(backend) and k <= _LONGEST_ROW:
        for tile, most_rows, most_per_core in _HOPPER:
            if rows <= most_rows and tile.programs(rows, widths) <= most_per_core * backend.cores:
                return tile
    return None
