# mypy: allow-untyped-defs, allow-incomplete-defs
"""Device code that reads and writes one tile of a strided matrix."""

from __future__ import annotations

import triton
import triton.language as tl

POINTERS = tl.constexpr(0)
# The operands arrive as descriptors of rank 3 that the host made: NVIDIA's TMA.
HOST_DESCRIPTORS = tl.constexpr(1)
# Each tile makes its own descriptors: Intel's 2D block loads.
DEVICE_DESCRIPTORS = tl.constexpr(2)

HAS_DESCRIPTORS = hasattr(tl, "make_tensor_descriptor")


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
def _describe(base, outer, inner, stride, OUTER: tl.constexpr, INNER: tl.constexpr):
    """The host has checked the hardware's limits. Triton must see the multiples for itself."""
    BITS: tl.constexpr = base.dtype.element_ty.primitive_bitwidth
    WIDTH_UNIT: tl.constexpr = 4 if BITS == 8 else 2
    PITCH_UNIT: tl.constexpr = 128 // BITS
    # A group along K may be empty, and a surface may not.
    shape = [tl.maximum(outer, 1), inner // WIDTH_UNIT * WIDTH_UNIT]
    # Triton looks up every attribute that a kernel names, even in code that is never compiled.
    return getattr(tl, "make_tensor_descriptor")(  # noqa: B009
        base, shape, [stride // PITCH_UNIT * PITCH_UNIT, 1], [OUTER, INNER]
    )


@triton.jit
def open_operand(
    source, item, rows, cols, batch_stride, row_stride, col_stride,
    ROWS: tl.constexpr, COLS: tl.constexpr, BY_COLUMNS: tl.constexpr, ACCESS: tl.constexpr,
):  # fmt: skip
    """What `load_operand` reads matrix `item` of a batch through."""
    if ACCESS == HOST_DESCRIPTORS:
        opened = source
    else:
        base = source + tl.cast(item, tl.int64) * batch_stride
        if ACCESS == POINTERS:
            opened = base
        elif BY_COLUMNS:
            opened = _describe(base, cols, rows, col_stride, COLS, ROWS)
        else:
            opened = _describe(base, rows, cols, row_stride, ROWS, COLS)
    return opened


@triton.jit
def load_operand(
    opened, item, row, col, row_end, col_end, batch_stride, row_stride, col_stride,
    ROWS: tl.constexpr, COLS: tl.constexpr, BY_COLUMNS: tl.constexpr, ACCESS: tl.constexpr,
    INDEX: tl.constexpr,
):  # fmt: skip
    """A tile with zeros past the ends. A descriptor knows only the ends that it was made with."""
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
        described = _describe(matrix, row_end, col_end, row_stride, tile.shape[0], tile.shape[1])
        described.store([row, col], tile)
    else:
        store_tile(tile, matrix, row, col, row_end, col_end, row_stride, col_stride, INDEX)
