# mypy: allow-untyped-defs, allow-incomplete-defs
"""Device code that reads and writes one tile of a strided matrix."""

from __future__ import annotations

import triton
import triton.language as tl

from ..._block_io import describe

POINTERS = tl.constexpr(0)
# The operands arrive as descriptors of rank 3 that the host made: NVIDIA's TMA.
HOST_DESCRIPTORS = tl.constexpr(1)
# Each tile makes its own descriptors: Intel's 2D block loads.
DEVICE_DESCRIPTORS = tl.constexpr(2)
# The host's again, but their rows can end anywhere. They have RAGGED_ROWS rows, of which only the
# last are used, and two outer axes whose offsets wrap around 2^64 and so move those to the end.
RAGGED_DESCRIPTORS = tl.constexpr(3)
RAGGED_ROWS = tl.constexpr(2**30)


@triton.jit
def window(
    base, row, col, row_end, col_end, row_stride, col_stride,
    ROWS: tl.constexpr, COLS: tl.constexpr, INDEX: tl.constexpr,
):  # fmt: skip
    """Pointers to the tile whose corner is (row, col), and which of them lie inside the ends.

    The corner is always reached in 64 bits; INDEX need only span the tile.
    """
    rows = tl.arange(0, ROWS)[:, None]
    cols = tl.arange(0, COLS)[None, :]
    corner = base + (tl.cast(row, tl.int64) * row_stride + tl.cast(col, tl.int64) * col_stride)
    offsets = rows.to(INDEX) * row_stride + cols.to(INDEX) * col_stride
    return corner + offsets, (rows < row_end - row) & (cols < col_end - col)


@triton.jit
def _ragged_corner(row, row_end, col):
    return RAGGED_ROWS, row_end, row - row_end + RAGGED_ROWS, col


@triton.jit
def open_operand(
    source, item, rows, cols, batch_stride, row_stride, col_stride,
    ROWS: tl.constexpr, COLS: tl.constexpr, BY_COLUMNS: tl.constexpr, ACCESS: tl.constexpr,
):  # fmt: skip
    """What `load_operand` reads matrix `item` of a batch through."""
    if ACCESS == HOST_DESCRIPTORS or ACCESS == RAGGED_DESCRIPTORS:  # noqa: SIM109
        opened = source
    else:
        base = source + tl.cast(item, tl.int64) * batch_stride
        if ACCESS == POINTERS:
            opened = base
        elif BY_COLUMNS:
            opened = describe(base, cols, rows, col_stride, COLS, ROWS)
        else:
            opened = describe(base, rows, cols, row_stride, ROWS, COLS)
    return opened


@triton.jit
def load_operand(
    opened, item, row, col, row_end, col_end, batch_stride, row_stride, col_stride,
    ROWS: tl.constexpr, COLS: tl.constexpr, BY_COLUMNS: tl.constexpr, ACCESS: tl.constexpr,
    INDEX: tl.constexpr,
):  # fmt: skip
    """A tile with zeros past the ends. Most descriptors know only the ends they were made with."""
    if ACCESS == POINTERS:
        pointers, inside = window(
            opened, row, col, row_end, col_end, row_stride, col_stride, ROWS, COLS, INDEX
        )
        tile = tl.load(pointers, mask=inside, other=0.0)
    elif ACCESS == HOST_DESCRIPTORS:
        item = tl.where(batch_stride == 0, 0, item)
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
def store_tile(tile, base, row, col, row_end, col_end, row_stride, col_stride, INDEX: tl.constexpr):
    pointers, inside = window(
        base, row, col, row_end, col_end, row_stride, col_stride,
        tile.shape[0], tile.shape[1], INDEX,
    )  # fmt: skip
    tl.store(pointers, tile.to(base.dtype.element_ty), mask=inside)


@triton.jit
def store_result(
    tile, base, descriptor, item, row, col, row_end, col_end, batch_stride, row_stride, col_stride,
    ACCESS: tl.constexpr, INDEX: tl.constexpr,
):  # fmt: skip
    """Write into matrix `item` of a batch. `descriptor` is the host's, if ACCESS asks for one."""
    tile = tile.to(base.dtype.element_ty)
    matrix = base + item.to(tl.int64) * batch_stride
    if ACCESS == HOST_DESCRIPTORS:
        descriptor.store([item, row, col], tile.reshape(1, tile.shape[0], tile.shape[1]))
    elif ACCESS == DEVICE_DESCRIPTORS:
        described = describe(matrix, row_end, col_end, row_stride, tile.shape[0], tile.shape[1])
        described.store([row, col], tile)
    else:
        store_tile(tile, matrix, row, col, row_end, col_end, row_stride, col_stride, INDEX)
