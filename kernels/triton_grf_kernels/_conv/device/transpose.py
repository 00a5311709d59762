# mypy: disable-error-code="assignment, no-untyped-def"
"""The copy between channels-first and channels-last order."""

import triton.language as tl

from .shared import kernel, multiple


@kernel(pointers=2)
def conv_transpose_copy(
    src, dst, rows, cols, ROW_VEC: tl.constexpr, COL_VEC: tl.constexpr, BLOCK: tl.constexpr
):  # fmt: skip
    """Each dense [rows, cols] matrix of `src` becomes a dense [cols, rows] one of `dst`."""
    rows, cols = multiple(rows, ROW_VEC), multiple(cols, COL_VEC)
    across, down = tl.cdiv(cols, BLOCK), tl.cdiv(rows, BLOCK)
    program = tl.program_id(0)
    col = (program % across * BLOCK + tl.arange(0, BLOCK))[None, :]
    row = (program // across % down * BLOCK + tl.arange(0, BLOCK))[:, None]
    start = (program // across // down).to(tl.int64) * rows * cols
    inside = (row < rows) & (col < cols)
    tile = tl.load(src + start + (row * cols + col), mask=inside)
    tl.store(dst + start + (col * rows + row), tile, mask=inside)
