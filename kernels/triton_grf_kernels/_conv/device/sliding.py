# mypy: disable-error-code="assignment, no-untyped-def"
"""Tensor-core kernels for narrow groups, at stride 1 and with a small 2D filter.

Such layers are bound by memory, and an implicit GEMM would fetch the input once per tap. Here a
program takes BLOCK_M columns (the pixels of one row of every image, laid end to end) and slides
down the rows. Each row is fetched once per filter column and feeds every filter row.

PACK neighbouring groups share one block-diagonal weight tile, so that a pixel's channels are one
wide load even when a group has only a few. Weights are dense and channels-last.
"""

import triton.language as tl

from .shared import (
    as_index,
    has_nan,
    kernel,
    load_bias,
    rows_feeding,
    stride,
    weight_offsets,
    weight_tile_offsets,
)

_REPAIR_COLUMNS = tl.constexpr(8)


@kernel(pointers=4)
def conv_slide(
    src, weight, bias, dst, has_bias,
    columns, src_h, src_w, dst_h, dst_w, pad_h, pad_w, chunk_rows,
    src_sn, src_sh, dst_sn, dst_sh, SRC_SW: tl.constexpr, DST_SW: tl.constexpr, VEC: tl.constexpr,
    R: tl.constexpr, S: tl.constexpr, GROUPS: tl.constexpr, IN: tl.constexpr, OUT: tl.constexpr,
    FLIP: tl.constexpr, PACK: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_C: tl.constexpr,
    WIDE: tl.constexpr, HUGE: tl.constexpr,
):  # fmt: skip
    """Forward or, with FLIP, backward-data. A group has IN channels in `src` and OUT in `dst`."""
    src_sn, src_sh = stride(src_sn, VEC, WIDE), stride(src_sh, VEC, WIDE)
    dst_sn, dst_sh = stride(dst_sn, VEC, WIDE), stride(dst_sh, VEC, WIDE)
    src_sw, dst_sw = as_index(SRC_SW, WIDE), as_index(DST_SW, WIDE)
    PACKS: tl.constexpr = (GROUPS + PACK - 1) // PACK
    program = as_index(tl.program_id(0), HUGE)
    pack = tl.program_id(0) % PACKS
    blocks = tl.cdiv(columns, BLOCK_M)
    first_column = program // PACKS % blocks * BLOCK_M
    first_row = program // PACKS // blocks * chunk_rows
    end_row = tl.minimum(first_row + chunk_rows, dst_h)

    lanes = tl.arange(0, BLOCK_C)
    ins = pack * (PACK * IN) + lanes
    outs = pack * (PACK * OUT) + lanes
    in_mask = (lanes < PACK * IN) & (ins < GROUPS * IN)
    out_mask = (lanes < PACK * OUT) & (outs < GROUPS * OUT)
    in_group = (
        ((ins // IN)[:, None] == (outs // OUT)[None, :]) & in_mask[:, None] & out_mask[None, :]
    )
    taps = ()
    for tap in tl.static_range(R * S):
        offsets = weight_tile_offsets(ins, outs, chunk_rows, tap, R * S, IN, OUT, FLIP)
        taps += (tl.load(weight + offsets, mask=in_group, other=0.0),)

    column = first_column + tl.arange(0, BLOCK_M)
    mask = column < columns
    image = column // dst_w
    left = column % dst_w - pad_w
    sources = src + ((image * src_sn + left * src_sw)[:, None] + ins[None, :])
    targets = dst + ((image * dst_sn + column % dst_w * dst_sw)[:, None] + outs[None, :])
    stored = mask[:, None] & out_mask[None, :]
    shift = load_bias(bias, outs, out_mask, has_bias)[None, :]

    zero = tl.zeros((BLOCK_M, BLOCK_C), tl.float32)
    total = zero
    # pending[r] is the output row that has had filter rows 0 to r.
    pending = (zero,) * (R - 1)
    start, stop = rows_feeding(first_row, end_row, pad_h, R)
    for row in range(start, stop):
        readable = mask & (row >= 0) & (row < src_h)
        shifted = ()
        for s in tl.static_range(S):
            inside = (readable & (left + s >= 0) & (left + s < src_w))[:, None] & in_mask[None, :]
            pixels = tl.load(sources + row * src_sh + s * SRC_SW, mask=inside, other=0.0)
            shifted += (pixels,)
        kept = ()
        for r in tl.static_range(R):
            done = zero if r == 0 else pending[r - 1]
            for s in tl.static_range(S):
                done = tl.dot(shifted[s], taps[r * S + s], done)
            if r < R - 1:
                kept += (done,)
        if R > 1:
            pending = kept
        done_row = row + pad_h - (R - 1)
        tl.store(
            targets + done_row * dst_sh,
            (done + shift).to(dst.dtype.element_ty),
            mask=stored & (done_row >= first_row),
        )
        if PACK > 1:
            total += done

    if PACK > 1:  # noqa: SIM102 (the first test is made at compile time)
        # The tile's zeros turn one group's Inf or NaN into NaN in its neighbours: redo it unpacked.
        if has_nan(total):
            tl.debug_barrier()
            PIECES: tl.constexpr = BLOCK_M // _REPAIR_COLUMNS
            for piece in range(first_row * PIECES, end_row * PIECES):
                out_row = piece // PIECES
                part = first_column + piece % PIECES * _REPAIR_COLUMNS
                part = (part + tl.arange(0, _REPAIR_COLUMNS))[:, None]
                wanted = (part < columns) & out_mask[None, :]
                exact = tl.zeros((_REPAIR_COLUMNS, BLOCK_C), tl.float32)
                for term in range(R * S * IN):
                    y = out_row - pad_h + term // (S * IN)
                    x = part % dst_w - pad_w + term // IN % S
                    channel = outs // OUT * IN + term % IN
                    at = weight_offsets(channel, outs, term // IN, R * S, IN, OUT, FLIP)
                    factor = tl.load(weight + at, mask=out_mask, other=0.0)
                    value = tl.load(
                        src + (part // dst_w * src_sn + y * src_sh + x * src_sw + channel[None, :]),
                        mask=wanted & (y >= 0) & (y < src_h) & (x >= 0) & (x < src_w),
                        other=0.0,
                    )
                    exact += value.to(tl.float32) * factor.to(tl.float32)[None, :]
                place = part // dst_w * dst_sn + out_row * dst_sh + part % dst_w * dst_sw
                exact += load_bias(bias, outs, out_mask, has_bias)[None, :]
                tl.store(dst + (place + outs[None, :]), exact.to(dst.dtype.element_ty), mask=wanted)


@kernel(pointers=3)
def conv_slide_weight(
    src, dst, partial, splits,
    columns, src_h, src_w, dst_h, dst_w, pad_h, pad_w, chunk_rows,
    src_sn, src_sh, dst_sn, dst_sh, SRC_SW: tl.constexpr, DST_SW: tl.constexpr, VEC: tl.constexpr,
    R: tl.constexpr, S: tl.constexpr, GROUPS: tl.constexpr, IN: tl.constexpr, OUT: tl.constexpr,
    PACK: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_C: tl.constexpr, WIDE: tl.constexpr,
    HUGE: tl.constexpr,
):  # fmt: skip
    """Backward-weight from input `src` and output gradient `dst`, as `splits` partial sums."""
    src_sn, src_sh = stride(src_sn, VEC, WIDE), stride(src_sh, VEC, WIDE)
    dst_sn, dst_sh = stride(dst_sn, VEC, WIDE), stride(dst_sh, VEC, WIDE)
    src_sw, dst_sw = as_index(SRC_SW, WIDE), as_index(DST_SW, WIDE)
    PACKS: tl.constexpr = (GROUPS + PACK - 1) // PACK
    pack = tl.program_id(0) % PACKS
    split = as_index(tl.program_id(0), HUGE) // PACKS
    lanes = tl.arange(0, BLOCK_C)
    ins = pack * (PACK * IN) + lanes
    outs = pack * (PACK * OUT) + lanes
    in_mask = (lanes < PACK * IN) & (ins < GROUPS * IN)
    out_mask = (lanes < PACK * OUT) & (outs < GROUPS * OUT)

    sums = (tl.zeros((BLOCK_C, BLOCK_C), tl.float32),) * (R * S)
    blocks = tl.cdiv(columns, BLOCK_M)
    for strip in range(split, blocks * tl.cdiv(src_h, chunk_rows), splits):
        column = strip % blocks * BLOCK_M + tl.arange(0, BLOCK_M)
        mask = column < columns
        image = column // dst_w
        left = column % dst_w - pad_w
        sources = src + ((image * src_sn + left * src_sw)[:, None] + ins[None, :])
        gradients = dst + ((image * dst_sn + column % dst_w * dst_sw)[None, :] + outs[:, None])
        present = mask[None, :] & out_mask[:, None]
        first_row = strip // blocks * chunk_rows
        for row in range(first_row, tl.minimum(first_row + chunk_rows, src_h)):
            # Fetching these again, from cache, is faster than carrying them between rows.
            window = ()
            for r in tl.static_range(R):
                dst_row = row + pad_h - r
                exists = present & (dst_row >= 0) & (dst_row < dst_h)
                window += (tl.load(gradients + dst_row * dst_sh, mask=exists, other=0.0),)
            updated = ()
            for s in tl.static_range(S):
                inside = mask & (left + s >= 0) & (left + s < src_w)
                pixels = tl.load(
                    sources + row * src_sh + s * SRC_SW,
                    mask=inside[:, None] & in_mask[None, :],
                    other=0.0,
                )
                for r in tl.static_range(R):
                    updated += (tl.dot(window[r], pixels, sums[s * R + r]),)
            sums = updated

    in_group = (
        ((outs // OUT)[:, None] == (ins // IN)[None, :]) & out_mask[:, None] & in_mask[None, :]
    )
    # With a constant pitch Triton would make 2D block stores, whose limits nothing here checks.
    outs *= tl.minimum(splits, 1)
    partial += split * (GROUPS * OUT * R * S * IN)
    for tap in tl.static_range(R * S):
        offsets = weight_offsets(ins[None, :], outs[:, None], tap, R * S, IN, OUT, False)
        tl.store(partial + offsets, sums[tap % S * R + tap // S], mask=in_group)
