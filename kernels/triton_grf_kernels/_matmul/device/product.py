# mypy: allow-untyped-defs, allow-incomplete-defs
"""The kernel that computes regular, split-K and grouped products."""

from __future__ import annotations

import triton
import triton.language as tl

from ..._dependent_launch import prefetch_rows, wait_for_prior_kernel
from ..problem import Strides
from .access import load_operand, open_operand, store_result, store_tile, tile_pointers
from .arguments import MatrixStrides, Sizes, VectorStrides, decode
from .dot import add_product
from .epilogue import (
    A_SCALE,
    ADD_C,
    ALPHA,
    AUX,
    B_SCALE,
    BIAS,
    D_AMAX,
    D_SCALE,
    RAGGED_BATCH,
    RAGGED_K,
    RAGGED_M,
    SUM_PARTIALS,
    WRITE_PARTIALS,
    activate,
    add_c,
    load_vector,
    record_amax,
    to_fp8,
)

# Tiles are visited column by column within bands this many tiles high, to share the cache.
_BAND = tl.constexpr(8)
_FILL_ROWS = tl.constexpr(8)
_FILL_COLS = tl.constexpr(64)


@triton.jit
def _add_triples(a, b, c, x, y, z):
    return a + x, b + y, c + z


@triton.jit
def _pick(chosen, a, b, c):
    """The elements of three vectors at the one index where `chosen` is true."""
    kept = (tl.where(chosen, a, 0), tl.where(chosen, b, 0), tl.where(chosen, c, 0))
    return tl.reduce(kept, 0, _add_triples)


@triton.jit
def _group_bounds(group_sizes, groups, extent, GROUPS: tl.constexpr):
    """Each group's start and end. Whatever the sizes hold, these are ordered and in [0, extent]."""
    at = tl.arange(0, GROUPS)
    sizes = tl.load(group_sizes + at, mask=at < groups, other=0).to(tl.int64)
    sizes = tl.minimum(tl.maximum(sizes, 0), extent)
    totals = tl.cumsum(sizes, 0)
    return tl.minimum(totals - sizes, extent).to(tl.int32), tl.minimum(totals, extent).to(tl.int32)


@triton.jit
def _zero_fill(d, first_item, first_row, batch, m, n, strides, INDEX: tl.constexpr):
    """Zero the rows from `first_row` on, in the matrices from `first_item` on, across the grid."""
    across = tl.cdiv(n, _FILL_COLS)
    down = tl.cdiv(m - first_row, _FILL_ROWS)
    for tile in range(tl.program_id(0), (batch - first_item) * down * across, tl.num_programs(0)):
        base = d + (first_item + tile // across // down).to(tl.int64) * strides.batch
        row = first_row + tile // across % down * _FILL_ROWS
        zeros = tl.zeros((_FILL_ROWS, _FILL_COLS), tl.float32)
        store_tile(zeros, base, row, tile % across * _FILL_COLS, m, n, strides, INDEX)


@triton.jit
def _finish(
    sums, d_descriptor, aux_descriptor, col, item, b_item, row, row_end, m, n,
    d, bias, aux, c, a_scale, b_scale, c_scale, d_scale, d_amax,
    alpha, beta, flags, strides, vector_strides, consts, INDEX: tl.constexpr,
):  # fmt: skip
    """Apply the epilogue to a tile of sums, and store it."""
    x = sums if d.dtype.element_ty == tl.int32 else sums.to(tl.float32)
    if flags & ALPHA:
        x *= tl.cast(alpha, x.dtype)
    if flags & A_SCALE:
        row_scales = load_vector(a_scale, row, m, vector_strides.a_scale_row, x.shape[0])
        x *= row_scales.to(x.dtype)[:, None]
    if flags & B_SCALE:
        b_scales = b_scale + b_item.to(tl.int64) * vector_strides.b_scale_group
        col_scales = load_vector(b_scales, col, n, vector_strides.b_scale_col, x.shape[1])
        x *= col_scales.to(x.dtype)[None, :]
    if flags & ADD_C:
        x = add_c(
            x, c, c_scale, beta, item, row, col, row_end, n, strides.c, flags,
            consts.C_ACCESS, INDEX, consts.PRECISION,
        )  # fmt: skip
    if flags & BIAS:
        bias_item = bias + b_item.to(tl.int64) * vector_strides.bias_group
        x += load_vector(bias_item, col, n, 1, x.shape[1]).to(x.dtype)[None, :]
    if flags & AUX:
        store_result(
            x, aux, aux_descriptor, item, row, col, row_end, n, strides.d,
            consts.D_ACCESS, INDEX,
        )  # fmt: skip
    x = activate(x, flags, consts.NVIDIA_TANH)
    if flags & D_AMAX:
        record_amax(x, d_amax, m - row, n - col)
    if flags & D_SCALE:
        x *= tl.load(d_scale).to(x.dtype)
    if consts.D_LIMIT is not None:
        x = to_fp8(x, d.dtype.element_ty, consts.D_LIMIT, consts.D_FORMAT)
    store_result(x, d, d_descriptor, item, row, col, row_end, n, strides.d, consts.D_ACCESS, INDEX)


# The kernel is not specialised on what depends on M, so a new number of tokens needs no compile.
@triton.jit(
    do_not_specialize=[
        "m_units", "splits", "steps_per_split", "first_tile_n", "tiles_n",
        "b_head_rows", "b_head_bytes", "cores", "launch_dependents",
    ]
)  # fmt: skip
def matmul_kernel(
    a, b, d, bias, group_sizes, aux, c, a_scale, b_scale, c_scale, d_scale, d_amax,
    partials, d_descriptor, aux_descriptor, b_head, b_strip, d_strip,
    alpha, beta, flags, m_units, sizes, splits, steps_per_split, strides, vector_strides,
    first_tile_n, tiles_n, b_head_rows, b_head_bytes, cores, launch_dependents,
    consts, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
    STRIP_N: tl.constexpr,
):  # fmt: skip
    """Compute `tiles_n` columns of tiles, from column `first_tile_n` on.

    `arguments` defines `sizes`, `strides`, `vector_strides` and `consts`. If `flags` is a constant,
    the pointers that it leaves unused may be None. `aux` has the strides of `d`. `partials` is a
    contiguous [batch, splits, m, n]. `b_head` is None, or `b` as a plain pointer, from which the
    first steps along K are prefetched while the prior kernel finishes.

    Triton's tiles are powers of two. A tile that is not has its last STRIP_N columns in a strip of
    their own, with the host descriptors `b_strip` and `d_strip`.
    """
    MAIN_N: tl.constexpr = BLOCK_N - STRIP_N
    INDEX: tl.constexpr = tl.int64 if consts.WIDE else tl.int32
    if consts.ENCODED:
        sizes = Sizes(*decode(sizes, INT32=True))
        vector_strides = VectorStrides(*decode(vector_strides))
        strides = MatrixStrides(
            Strides(*decode(strides.a)), Strides(*decode(strides.b)),
            Strides(*decode(strides.c)), Strides(*decode(strides.d)),
        )  # fmt: skip
    batch, n, k, groups = sizes
    if consts.PDL:
        if b_head is not None:
            programs = tl.minimum(tl.num_programs(0), cores)
            pitch = tl.maximum(strides.b.row, strides.b.col)
            prefetch_rows(b_head, b_head_rows, pitch, b_head_bytes, programs)
        wait_for_prior_kernel(launch_dependents)
    m = m_units * consts.M_UNIT
    tiles_m = tl.cdiv(m, BLOCK_M)
    items = batch
    group_ids = tl.arange(0, consts.GROUPS)
    starts = tl.zeros((consts.GROUPS,), tl.int32)
    ends = starts
    tile_starts = starts
    tile_ends = starts
    if flags & (RAGGED_M | RAGGED_K | RAGGED_BATCH):
        extent = tl.where((flags & RAGGED_M) != 0, m, tl.where((flags & RAGGED_K) != 0, k, batch))
        starts, ends = _group_bounds(group_sizes, groups, extent, consts.GROUPS)
    if flags & (RAGGED_M | RAGGED_BATCH):
        first_item = 0
        first_row = 0
        if flags & RAGGED_M:
            first_row = tl.max(ends)
            group_tiles = tl.cdiv(ends - starts, BLOCK_M)
            tile_ends = tl.cumsum(group_tiles, 0)
            tile_starts = tile_ends - group_tiles
            tiles_m = tl.sum(group_tiles)
        else:
            first_item = tl.max(ends)
            items = first_item
        _zero_fill(d, first_item, first_row, batch, m, n, strides.d, INDEX)
        if flags & AUX:
            _zero_fill(aux, first_item, first_row, batch, m, n, strides.d, INDEX)
    tiles = items * tiles_m * tiles_n
    if flags & WRITE_PARTIALS:
        tiles *= splits

    if consts.PERSISTENT:
        steps = tl.cdiv(tiles - tl.program_id(0), tl.num_programs(0))
    else:
        # The grid is sized for the group sizes that would need the most tiles.
        if tl.program_id(0) >= tiles:
            return
        steps = 1
    for step in tl.range(0, steps, flatten=consts.PERSISTENT):
        tile = tl.program_id(0) + step * tl.num_programs(0)
        matrix = tile // (tiles_m * tiles_n)
        in_matrix = tile % (tiles_m * tiles_n)
        band_top = in_matrix // tiles_n // _BAND * _BAND
        in_band = in_matrix - band_top * tiles_n
        band_height = tl.minimum(tiles_m - band_top, _BAND)
        tile_m = band_top + in_band % band_height
        row = tile_m * BLOCK_M
        if consts.SHIFTS_LAST_ROWS:
            row = tl.maximum(tl.minimum(row, m - BLOCK_M), 0)
        col = (first_tile_n + in_band // band_height) * BLOCK_N
        row_end = m
        k_start = 0
        k_end = k
        item = matrix
        if flags & WRITE_PARTIALS:
            item = matrix // splits
            k_start = matrix % splits * steps_per_split * BLOCK_K
            k_end = k_start + tl.minimum(k - k_start, steps_per_split * BLOCK_K)
        b_item = item
        if flags & RAGGED_M:
            is_group = (tile_starts <= tile_m) & (tile_m < tile_ends)
            b_item, row, row_end = _pick(
                is_group, group_ids, starts + (tile_m - tile_starts) * BLOCK_M, ends
            )
        if flags & RAGGED_K:
            _, k_start, k_end = _pick(group_ids == item, group_ids, starts, ends)

        sums = tl.zeros((BLOCK_M, MAIN_N), tl.int32 if consts.INTEGER_SUMS else tl.float32)
        if STRIP_N > 0:
            strip_sums = tl.zeros((BLOCK_M, STRIP_N), sums.dtype)
        if flags & SUM_PARTIALS:
            k_end = 0
            for split in range(splits):
                part = partials + (item * splits + split).to(tl.int64) * m * n
                pointers, inside = tile_pointers(
                    part, row, col, m, n, Strides(0, n, 1), BLOCK_M, MAIN_N, INDEX
                )
                sums += tl.load(pointers, mask=inside, other=0)
        # A split ends at a multiple of BLOCK_K, so only a group's end needs a bound of its own.
        depth = k_end if flags & RAGGED_K else k
        a_open = open_operand(
            a, item, row_end, depth, strides.a, BLOCK_M, BLOCK_K,
            consts.A_BY_COLUMNS, consts.A_ACCESS,
        )  # fmt: skip
        b_open = open_operand(
            b, b_item, depth, n, strides.b, BLOCK_K, MAIN_N, consts.B_BY_COLUMNS, consts.B_ACCESS
        )
        # Only Hopper's loop starts at k_start: triton-xpu 3.3 crashes if that comes from a branch.
        origin = 0 if consts.PDL else k_start
        for along in range(k_start - origin, k_end - origin, BLOCK_K):
            at = origin + along
            a_tile = load_operand(
                a_open, item, row, at, row_end, depth, strides.a,
                BLOCK_M, BLOCK_K, consts.A_BY_COLUMNS, consts.A_ACCESS, INDEX,
            )  # fmt: skip
            b_tile = load_operand(
                b_open, b_item, at, col, depth, n, strides.b,
                BLOCK_K, MAIN_N, consts.B_BY_COLUMNS, consts.B_ACCESS, INDEX,
            )  # fmt: skip
            if STRIP_N > 0:
                strip = load_operand(
                    b_strip, b_item, at, col + MAIN_N, depth, n, strides.b,
                    BLOCK_K, STRIP_N, consts.B_BY_COLUMNS, consts.B_ACCESS, INDEX,
                )  # fmt: skip
            sums = add_product(sums, a_tile, b_tile, consts.PRECISION)
            if STRIP_N > 0:
                strip_sums = add_product(strip_sums, a_tile, strip, consts.PRECISION)

        if flags & WRITE_PARTIALS:
            elements = tl.cast(m, tl.int64) * n
            store_result(
                sums, partials, None, matrix, row, col, m, n, Strides(elements, n, 1),
                consts.D_ACCESS, INDEX,
            )  # fmt: skip
        else:
            _finish(
                sums, d_descriptor, aux_descriptor, col, item, b_item, row, row_end, m, n,
                d, bias, aux, c, a_scale, b_scale, c_scale, d_scale, d_amax,
                alpha, beta, flags, strides, vector_strides, consts, INDEX,
            )  # fmt: skip
            if STRIP_N > 0:
                _finish(
                    strip_sums, d_strip, None, col + MAIN_N, item, b_item, row, row_end, m, n,
                    d, bias, aux, c, a_scale, b_scale, c_scale, d_scale, d_amax,
                    alpha, beta, flags, strides, vector_strides, consts, INDEX,
                )  # fmt: skip


# The same source, specialised on no argument: one binary for each dtype handles every shape,
# layout, epilogue and ragged mode.
general_matmul_kernel = triton.jit(
    matmul_kernel.fn,
    do_not_specialize=[name for name in matmul_kernel.arg_names if name.islower()],
)
