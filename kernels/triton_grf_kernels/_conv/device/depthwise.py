# mypy: disable-error-code="assignment, no-untyped-def"
"""Depthwise kernels for stride 1, which slide down the rows as those in `sliding` do.

A tensor-core tile would be nearly all zeros here, so these use plain multiply-adds. A lane keeps
its channels' whole filter in registers and computes SPAN neighbouring columns, which share loads.
Columns and rows are neighbours if they lie a dilation, `gap_w` or `gap_h`, apart.
"""

import triton
import triton.language as tl

from .shared import (
    as_index,
    count_runs,
    kernel,
    load_bias,
    load_run,
    multiple,
    rows_feeding,
    run_start,
    store_depthwise_sums,
    stride,
)


@triton.jit
def _widen(run, N: tl.constexpr):
    wide = ()
    for j in tl.static_range(N):
        wide += (run[j].to(tl.float32),)
    return wide


@kernel(pointers=4)
def conv_depthwise(
    src, weight, bias, dst, has_bias, flip,
    images, groups, src_h, src_w, dst_h, dst_w, pad_h, pad_w, gap_h, gap_w, chunk_rows,
    src_sn, src_sh, src_sw, dst_sn, dst_sh, dst_sw, VEC: tl.constexpr,
    R: tl.constexpr, S: tl.constexpr,
    SPAN: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_C: tl.constexpr, WIDE: tl.constexpr,
    HUGE: tl.constexpr, STAGES: tl.constexpr,
):  # fmt: skip
    """Forward or, with `flip`, backward-data."""
    src_sn, src_sh = stride(src_sn, VEC, WIDE), stride(src_sh, VEC, WIDE)
    dst_sn, dst_sh = stride(dst_sn, VEC, WIDE), stride(dst_sh, VEC, WIDE)
    src_sw, dst_sw = stride(src_sw, VEC, WIDE), stride(dst_sw, VEC, WIDE)
    groups = multiple(groups, VEC)
    packs = tl.cdiv(groups, BLOCK_C)
    RUN: tl.constexpr = SPAN + S - 1
    program = as_index(tl.program_id(0), HUGE) // packs
    spans = count_runs(dst_w, SPAN, gap_w)
    blocks = tl.cdiv(images * spans, BLOCK_M)
    first_row = run_start(program // blocks, chunk_rows, gap_h)
    span = (program % blocks * BLOCK_M + tl.arange(0, BLOCK_M))[:, None]
    image = span // spans
    x = run_start(span % spans, SPAN, gap_w)
    channel = (tl.program_id(0) % packs * BLOCK_C + tl.arange(0, BLOCK_C))[None, :]
    mask = (image < images) & (channel < groups)
    sources = src + (image * src_sn + (x - pad_w) * src_sw + channel)
    targets = dst + (image * dst_sn + x * dst_sw + channel)

    taps = ()
    for tap in tl.static_range(R * S):
        at = weight + (channel * (R * S) + tap + flip * (R * S - 1 - 2 * tap))
        taps += (tl.load(at, mask=channel < groups, other=0.0).to(tl.float32),)
    shift = load_bias(bias, channel, channel < groups, has_bias)
    shift = tl.broadcast_to(shift, (BLOCK_M, BLOCK_C))

    # pending[r * SPAN + j] is column j of the output row that has had filter rows 0 to r.
    pending = (shift,) * ((R - 1) * SPAN)
    end_row = tl.minimum(first_row + chunk_rows * gap_h, dst_h)
    start, stop = rows_feeding(first_row, end_row, pad_h, R, gap_h)
    for row in tl.range(start, stop, gap_h, num_stages=STAGES):
        run = _widen(
            load_run(sources, mask, row, src_h, src_sh, x - pad_w, src_w, src_sw, RUN, gap_w), RUN
        )
        sums = (shift,) * SPAN + pending
        done_row = row + pad_h - (R - 1) * gap_h
        kept = ()
        for r in tl.static_range(R):
            for j in tl.static_range(SPAN):
                total = sums[r * SPAN + j]
                for s in tl.static_range(S):
                    total += run[j + s] * taps[r * S + s]
                if r < R - 1:
                    kept += (total,)
                else:
                    tl.store(
                        targets + done_row * dst_sh + j * gap_w * dst_sw,
                        total.to(dst.dtype.element_ty),
                        mask=mask & (done_row >= first_row) & (x + j * gap_w < dst_w),
                    )
        if R > 1:
            pending = kept


@kernel(pointers=3)
def conv_depthwise_weight(
    src, dst, partial, splits,
    images, groups, src_h, src_w, dst_h, dst_w, pad_h, pad_w, gap_h, gap_w, chunk_rows,
    src_sn, src_sh, src_sw, dst_sn, dst_sh, dst_sw, VEC: tl.constexpr,
    R: tl.constexpr, S: tl.constexpr,
    SPAN: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_C: tl.constexpr, WIDE: tl.constexpr,
    HUGE: tl.constexpr,
):  # fmt: skip
    """Backward-weight from input `src` and output gradient `dst`, as `splits` partial sums."""
    src_sn, src_sh = stride(src_sn, VEC, WIDE), stride(src_sh, VEC, WIDE)
    dst_sn, dst_sh = stride(dst_sn, VEC, WIDE), stride(dst_sh, VEC, WIDE)
    src_sw, dst_sw = stride(src_sw, VEC, WIDE), stride(dst_sw, VEC, WIDE)
    groups = multiple(groups, VEC)
    packs = tl.cdiv(groups, BLOCK_C)
    RUN: tl.constexpr = SPAN + S - 1
    split = as_index(tl.program_id(0), HUGE) // packs
    spans = count_runs(dst_w, SPAN, gap_w)
    blocks = tl.cdiv(images * spans, BLOCK_M)
    channels = tl.program_id(0) % packs * BLOCK_C + tl.arange(0, BLOCK_C)

    sums = (tl.zeros((BLOCK_M, BLOCK_C), tl.float32),) * (R * S)
    for strip in range(split, blocks * count_runs(src_h, chunk_rows, gap_h), splits):
        span = (strip % blocks * BLOCK_M + tl.arange(0, BLOCK_M))[:, None]
        image = span // spans
        x = run_start(span % spans, SPAN, gap_w)
        mask = (image < images) & (channels < groups)[None, :]
        sources = src + (image * src_sn + (x - pad_w) * src_sw + channels[None, :])
        gradients = dst + (image * dst_sn + x * dst_sw + channels[None, :])
        first_row = run_start(strip // blocks, chunk_rows, gap_h)
        of_source = src_h, src_sh, x - pad_w, src_w, src_sw
        of_gradient = dst_h, dst_sh, x, dst_w, dst_sw
        # The gradient rows that meet filter rows 1 to R - 1 at the current input row.
        earlier = ()
        for r in tl.static_range(1, R):
            above = first_row + pad_h - r * gap_h
            earlier += _widen(load_run(gradients, mask, above, *of_gradient, SPAN, gap_w), SPAN)
        ahead = load_run(sources, mask, first_row, *of_source, RUN, gap_w)
        below = load_run(gradients, mask, first_row + pad_h, *of_gradient, SPAN, gap_w)
        end_row = tl.minimum(first_row + chunk_rows * gap_h, src_h)
        for row in range(first_row + gap_h, end_row + gap_h, gap_h):
            run = _widen(ahead, RUN)
            window = _widen(below, SPAN) + earlier
            ahead = load_run(sources, mask, row, *of_source, RUN, gap_w)
            below = load_run(gradients, mask, row + pad_h, *of_gradient, SPAN, gap_w)
            updated = ()
            for tap in tl.static_range(R * S):
                total = sums[tap]
                for j in tl.static_range(SPAN):
                    total += window[tap // S * SPAN + j] * run[j + tap % S]
                updated += (total,)
            sums = updated
            kept = ()
            for j in tl.static_range((R - 1) * SPAN):
                kept += (window[j],)
            earlier = kept

    partial += split * groups * (R * S)
    store_depthwise_sums(partial, sums, channels, channels < groups, R * S)
