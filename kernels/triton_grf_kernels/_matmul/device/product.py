# mypy: allow-untyped-defs, allow-incomplete-defs
"""The one kernel behind regular, split-K and grouped products."""

from __future__ import annotations

import triton
import triton.language as tl

from ..._overlap import await_earlier_launches, prefetch_rows
from .access import load_operand, open_operand, store_result, store_tile, window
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
    """The elements of three vectors at the one place where `chosen` holds."""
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
def _zero_fill(d, first_item, first_row, batch, m, n, d_batch, d_row, d_col, INDEX: tl.constexpr):
    """All programs share the zeroing of rows `first_row` on, in matrices `first_item` on."""
    across = tl.cdiv(n, _FILL_COLS)
    down = tl.cdiv(m - first_row, _FILL_ROWS)
    for tile in range(tl.program_id(0), (batch - first_item) * down * across, tl.num_programs(0)):
        base = d + (first_item + tile // across // down).to(tl.int64) * d_batch
        row = first_row + tile // across % down * _FILL_ROWS
        zeros = tl.zeros((_FILL_ROWS, _FILL_COLS), tl.float32)
        store_tile(zeros, base, row, tile % across * _FILL_COLS, m, n, d_row, d_col, INDEX)


# A build serves every M, so a growing batch of tokens meets no compiler.
@triton.jit(
    do_not_specialize=[
        "m_units", "splits", "steps_per_split", "first_tile_n", "tiles_n",
        "ahead_rows", "ahead_bytes", "cores", "admits_next",
    ]
)  # fmt: skip
def matmul_kernel(
    a, b, d, bias, group_sizes, aux, c, a_scale, b_scale, c_scale, d_scale, d_amax,
    partials, d_tiles, aux_tiles, b_ahead,
    alpha, beta, flags, batch, m_units, n, k, groups, splits, steps_per_split,
    a_batch, a_row, a_col, b_batch, b_row, b_col, c_batch, c_row, c_col, d_batch, d_row, d_col,
    bias_batch, a_scale_step, b_scale_step, b_scale_batch, first_tile_n, tiles_n,
    ahead_rows, ahead_bytes, cores, admits_next,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr, GROUPS: tl.constexpr,
    M_UNIT: tl.constexpr,
    A_ACCESS: tl.constexpr, B_ACCESS: tl.constexpr, C_ACCESS: tl.constexpr, D_ACCESS: tl.constexpr,
    A_BY_COLUMNS: tl.constexpr, B_BY_COLUMNS: tl.constexpr,
    PERSISTENT: tl.constexpr, INDEX: tl.constexpr, PRECISION: tl.constexpr, SUM: tl.constexpr,
    D_LIMIT: tl.constexpr, D_FORMAT: tl.constexpr, NVIDIA_TANH: tl.constexpr, OVERLAP: tl.constexpr,
):  # fmt: skip
    """`flags` may be a constant, and then a pointer that it leaves unused may be None.

    `aux` is laid out as `d` is; `d_tiles` and `aux_tiles`, unless None, are their descriptors.
    `partials` is [batch, splits, m, n], packed. M_UNIT divides m, for wide accesses along it.
    A launch computes `tiles_n` columns of tiles, from number `first_tile_n` on.
    `b_ahead`, unless None, is `b` again, part of which is fetched while an earlier launch ends.
    """
    if OVERLAP:
        if b_ahead is not None:
            programs = tl.minimum(tl.num_programs(0), cores)
            prefetch_rows(b_ahead, ahead_rows, tl.maximum(b_row, b_col), ahead_bytes, programs)
        await_earlier_launches(admits_next)
    m = m_units * M_UNIT
    tiles_m = tl.cdiv(m, BLOCK_M)
    items = batch
    group_ids = tl.arange(0, GROUPS)
    starts = tl.zeros((GROUPS,), tl.int32)
    ends = starts
    tile_starts = starts
    tile_ends = starts
    if flags & (RAGGED_M | RAGGED_K | RAGGED_BATCH):
        extent = tl.where((flags & RAGGED_M) != 0, m, tl.where((flags & RAGGED_K) != 0, k, batch))
        starts, ends = _group_bounds(group_sizes, groups, extent, GROUPS)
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
        _zero_fill(d, first_item, first_row, batch, m, n, d_batch, d_row, d_col, INDEX)
        if flags & AUX:
            _zero_fill(aux, first_item, first_row, batch, m, n, d_batch, d_row, d_col, INDEX)
    tiles = items * tiles_m * tiles_n
    if flags & WRITE_PARTIALS:
        tiles *= splits

    if PERSISTENT:
        steps = tl.cdiv(tiles - tl.program_id(0), tl.num_programs(0))
    else:
        # The grid has room for the most tiles that any sizes could need.
        if tl.program_id(0) >= tiles:
            return
        steps = 1
    for step in tl.range(0, steps, flatten=PERSISTENT):
        tile = tl.program_id(0) + step * tl.num_programs(0)
        slab = tile // (tiles_m * tiles_n)
        in_slab = tile % (tiles_m * tiles_n)
        band_top = in_slab // tiles_n // _BAND * _BAND
        in_band = in_slab - band_top * tiles_n
        band_height = tl.minimum(tiles_m - band_top, _BAND)
        tile_m = band_top + in_band % band_height
        row = tile_m * BLOCK_M
        col = (first_tile_n + in_band // band_height) * BLOCK_N
        row_end = m
        k_start = 0
        k_end = k
        item = slab
        if flags & WRITE_PARTIALS:
            item = slab // splits
            k_start = slab % splits * steps_per_split * BLOCK_K
            k_end = k_start + tl.minimum(k - k_start, steps_per_split * BLOCK_K)
        b_item = item
        if flags & RAGGED_M:
            mine = (tile_starts <= tile_m) & (tile_m < tile_ends)
            b_item, row, row_end = _pick(
                mine, group_ids, starts + (tile_m - tile_starts) * BLOCK_M, ends
            )
        if flags & RAGGED_K:
            _, k_start, k_end = _pick(group_ids == item, group_ids, starts, ends)

        sums = tl.zeros((BLOCK_M, BLOCK_N), SUM)
        if flags & SUM_PARTIALS:
            k_end = 0
            for split in range(splits):
                part = partials + (item * splits + split).to(tl.int64) * m * n
                pointers, inside = window(part, row, col, m, n, n, 1, BLOCK_M, BLOCK_N, INDEX)
                sums += tl.load(pointers, mask=inside, other=0)
        # A split ends between two steps, so only a group's end can cut one short.
        depth = k_end if flags & RAGGED_K else k
        a_open = open_operand(
            a, item, row_end, depth, a_batch, a_row, a_col, BLOCK_M, BLOCK_K, A_BY_COLUMNS, A_ACCESS
        )
        b_open = open_operand(
            b, b_item, depth, n, b_batch, b_row, b_col, BLOCK_K, BLOCK_N, B_BY_COLUMNS, B_ACCESS
        )
        # Only Hopper's loop starts at k_start: triton-xpu 3.3 crashes if that comes from a branch.
        origin = 0 if OVERLAP else k_start
        for along in range(k_start - origin, k_end - origin, BLOCK_K):
            at = origin + along
            a_tile = load_operand(
                a_open, item, row, at, row_end, depth, a_batch, a_row, a_col,
                BLOCK_M, BLOCK_K, A_BY_COLUMNS, A_ACCESS, INDEX,
            )  # fmt: skip
            b_tile = load_operand(
                b_open, b_item, at, col, depth, n, b_batch, b_row, b_col,
                BLOCK_K, BLOCK_N, B_BY_COLUMNS, B_ACCESS, INDEX,
            )  # fmt: skip
            sums = add_product(sums, a_tile, b_tile, PRECISION)

        if flags & WRITE_PARTIALS:
            store_result(
                sums, partials, None, slab, row, col, m, n, tl.cast(m, tl.int64) * n, n, 1,
                D_ACCESS, INDEX,
            )  # fmt: skip
        else:
            x = sums if d.dtype.element_ty == tl.int32 else sums.to(tl.float32)
            if flags & ALPHA:
                x *= tl.cast(alpha, x.dtype)
            if flags & A_SCALE:
                x *= load_vector(a_scale, row, m, a_scale_step, BLOCK_M).to(x.dtype)[:, None]
            if flags & B_SCALE:
                b_scales = b_scale + b_item.to(tl.int64) * b_scale_batch
                x *= load_vector(b_scales, col, n, b_scale_step, BLOCK_N).to(x.dtype)[None, :]
            if flags & ADD_C:
                x = add_c(
                    x, c, c_scale, beta, item, row, col, row_end, n, c_batch, c_row, c_col, flags,
                    C_ACCESS, INDEX,
                )  # fmt: skip
            if flags & BIAS:
                bias_item = bias + b_item.to(tl.int64) * bias_batch
                x += load_vector(bias_item, col, n, 1, BLOCK_N).to(x.dtype)[None, :]
            if flags & AUX:
                store_result(
                    x, aux, aux_tiles, item, row, col, row_end, n, d_batch, d_row, d_col,
                    D_ACCESS, INDEX,
                )  # fmt: skip
            x = activate(x, flags, NVIDIA_TANH)
            if flags & D_AMAX:
                record_amax(x, d_amax, m - row, n - col)
            if flags & D_SCALE:
                x *= tl.load(d_scale).to(x.dtype)
            if D_LIMIT is not None:
                x = to_fp8(x, d.dtype.element_ty, D_LIMIT, D_FORMAT)
            store_result(
                x, d, d_tiles, item, row, col, row_end, n, d_batch, d_row, d_col, D_ACCESS, INDEX
            )


# The same source with nothing about the arguments compiled in: one build serves every shape,
# layout, epilogue and ragged mode of a dtype.
general_matmul_kernel = triton.jit(
    matmul_kernel.fn,
    do_not_specialize=[name for name in matmul_kernel.arg_names if name.islower()],
)
