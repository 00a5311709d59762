# mypy: allow-untyped-defs, allow-incomplete-defs
"""Device code that reads and writes one tile of a strided matrix."""

from __future__ import annotations

import triton
import triton.language as tl

from ..._block_io import describe

# The kinds of access. The first is a tensor of pointers, with a mask.
POINTERS = tl.constexpr(0)
# The operands arrive as descriptors of rank 3 that the host made: NVIDIA's TMA.
HOST_DESCRIPTORS = tl.constexpr(1)
# Each tile makes its own descriptors: Intel's 2D block loads.
DEVICE_DESCRIPTORS = tl.constexpr(2)
# Host descriptors whose last row is chosen at each load. They declare RAGGED_ROWS rows, of which
# only the last are read. Two outer axes, whose offsets wrap around 2^64, map those to the matrix.
RAGGED_DESCRIPTORS = tl.constexpr(3)
RAGGED_ROWS = tl.constexpr(2**30)


@triton.jit
def tile_pointers(
    base, row, col, row_end, col_end, strides,
    ROWS: tl.constexpr, COLS: tl.constexpr, INDEX: tl.constexpr,
):  # fmt: skip
    """Pointers to the tile whose corner is (row, col), and the mask of those in bounds.

    The corner's offset is always computed in 64 bits, so INDEX only has to span the tile.
    """
    rows = tl.arange(0, ROWS)[:, None]
    cols = tl.arange(0, COLS)[None, :]
    corner = base + (tl.cast(row, tl.int64) * strides.row + tl.cast(col, tl.int64) * strides.col)
    offsets = rows.to(INDEX) * strides.row + cols.to(INDEX) * strides.col
    return corner + offsets, (rows < row_end - row) & (cols < col_end - col)


@triton.jit
def _ragged_corner(row, row_end, col):
    return RAGGED_ROWS, row_end, row - row_end + RAGGED_ROWS, col


@triton.jit
def open_operand(
    source, item, rows, cols, strides,
    ROWS: tl.constexpr, COLS: tl.constexpr, BY_COLUMNS: tl.constexpr, ACCESS: tl.constexpr,
):  # fmt: skip
    """The pointer or descriptor through which `load_operand` reads matrix `item` of a batch."""
    if ACCESS == HOST_DESCRIPTORS or ACCESS == RAGGED_DESCRIPTORS:  # noqa: SIM109
        opened = source
    else:
        base = source + tl.cast(item, tl.int64) * strides.batch
        if ACCESS == POINTERS:
            opened = base
        elif BY_COLUMNS:
            opened = describe(base, cols, rows, strides.col, COLS, ROWS)
        else:
            opened = describe(base, rows, cols, strides.row, ROWS, COLS)
    return opened


@triton.jit
def load_operand(
    opened, item, row, col, row_end, col_end, strides,
    ROWS: tl.constexpr, COLS: tl.constexpr, BY_COLUMNS: tl.constexpr, ACCESS: tl.constexpr,
    INDEX: tl.constexpr,
):  # fmt: skip
    """Load a tile, with zeros out of bounds. A descriptor that is not ragged has its own bounds."""
    if ACCESS == POINTERS:
        pointers, inside = tile_pointers(
            opened, row, col, row_end, col_end, strides, ROWS, COLS, INDEX
        )
        tile = tl.load(pointers, mask=inside, other=0.0)
    elif ACCESS == HOST_DESCRIPTORS:
        item = tl.where(strides.batch == 0, 0, item)
        if BY_COLUMNS:
            tile = opened.load([item, col, row]).reshape(COLS, ROWS).T
        else:
            tile = opened.load([item, row, col]).reshape(ROWS, COLS)
    elif ACCESS == RAGGED_DESCRIPTORS:
        if BY_COLUMNS:
            tile = opened.load(_ragged_corner(col, col_end, row)).reshape(COLS, ROWS).T
        else:
            tile = opened.load(_ragged_corner(row, row_end, col)).reshape(ROWS, COLS)
    elif BY_COLUMNS:
        tile = opened.load([col, row]).T
    else:
        tile = opened.load([row, col])
    return tile


@triton.jit
def store_tile(tile, base, row, col, row_end, col_end, strides, INDEX: tl.constexpr):
    pointers, inside = tile_pointers(
        base, row, col, row_end, col_end, strides, tile.shape[0], tile.shape[1], INDEX
    )
    tl.store(pointers, tile.to(base.dtype.element_ty), mask=inside)


@triton.jit
def store_result(
    tile, base, descriptor, item, row, col, row_end, col_end, strides,
    ACCESS: tl.constexpr, INDEX: tl.constexpr,
):  # fmt: skip
    """Write into matrix `item` of a batch. `descriptor` is used with HOST_DESCRIPTORS only."""
    tile = tile.to(base.dtype.element_ty)
    matrix = base + item.to(tl.int64) * strides.batch
    if ACCESS == HOST_DESCRIPTORS:
        descriptor.store([item, row, col], tile.reshape(1, tile.shape[0], tile.shape[1]))
    elif ACCESS == DEVICE_DESCRIPTORS:
        described = describe(matrix, row_end, col_end, strides.row, tile.shape[0], tile.shape[1])
        described.store([row, col], tile)
    else:
        store_tile(tile, matrix, row, col, row_end, col_end, strides, INDEX)
