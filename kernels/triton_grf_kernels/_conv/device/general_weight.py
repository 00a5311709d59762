# mypy: disable-error-code="assignment, no-untyped-def"
"""Backward-weight for any geometry, and the sum of partial results that ends every such pass.

Programs split the pixels between them and write fp32 partial sums, laid out as [split, output
channel, tap, channel]. Adding those in a fixed order, with no atomics, keeps results reproducible.
"""

import triton
import triton.language as tl

from .shared import add_product, as_index, channel_counts, kernel, multiple, stride


@triton.jit
def _peel(pixel, inside, src_at, dst_at, src_size, dst_size, down, origin, src_stride, dst_stride):
    """Take one axis off the flat `pixel` numbers and add it to the offsets and to `src`'s mask."""
    position = pixel % dst_size
    source = position * down + origin
    inside &= (source >= 0) & (source < src_size)
    return pixel // dst_size, inside, src_at + source * src_stride, dst_at + position * dst_stride


@kernel(pointers=3)
def conv_general_weight(
    src, dst, partial, splits, pixels, groups, group_in, group_out, pack,
    src_sn, src_sc, dst_sn, dst_sc,
    src_d, dst_d, taps_d, down_d, origin_d, step_d, src_sd, dst_sd,
    src_h, dst_h, taps_h, down_h, origin_h, step_h, src_sh, dst_sh,
    src_w, dst_w, taps_w, down_w, origin_w, step_w, src_sw, dst_sw,
    BLOCK_M: tl.constexpr, BLOCK_IN: tl.constexpr, BLOCK_OUT: tl.constexpr, VEC: tl.constexpr,
    WIDE: tl.constexpr, HUGE: tl.constexpr, DOT_FP32: tl.constexpr,
):  # fmt: skip
    """From input `src` and output gradient `dst`. The parameters are as in `conv_general`.

    A program takes one tap. The direct sum also takes one input channel of each group.
    """
    groups, pack, group_in, group_out = channel_counts(
        groups, pack, group_in, group_out, VEC, BLOCK_IN == 0
    )
    taps = taps_d * taps_h * taps_w
    in_tiles = tl.cdiv(pack * group_in, BLOCK_IN) if BLOCK_IN > 0 else group_in
    out_tiles = tl.cdiv(pack * group_out, BLOCK_OUT)
    packs = tl.cdiv(groups, pack)
    src_sc, dst_sc = as_index(src_sc, WIDE), as_index(dst_sc, WIDE)

    program = as_index(tl.program_id(0), HUGE)
    tap = program % taps
    program //= taps
    in_tile = program % in_tiles
    program //= in_tiles
    outs = program % out_tiles * BLOCK_OUT + tl.arange(0, BLOCK_OUT)
    program //= out_tiles
    first_group = program % packs * pack
    split = program // packs
    members = tl.minimum(pack, groups - first_group)
    member = outs // group_out
    out_mask = outs < members * group_out
    outs += first_group * group_out
    origin_d += tap // (taps_h * taps_w) * step_d
    origin_h += tap // taps_w % taps_h * step_h
    origin_w += tap % taps_w * step_w

    if BLOCK_IN > 0:
        ins = in_tile * BLOCK_IN + tl.arange(0, BLOCK_IN)
        in_mask = ins < members * group_in
        total = tl.zeros((BLOCK_OUT, BLOCK_IN), tl.float32)
    else:
        ins = member * group_in + in_tile
        in_mask = out_mask
        total = tl.zeros((BLOCK_OUT, BLOCK_M), tl.float32)
    for block in range(split, tl.cdiv(pixels, BLOCK_M), splits):
        pixel = block * BLOCK_M + tl.arange(0, BLOCK_M)
        pixel, inside, src_at, dst_at = _peel(
            pixel, pixel < pixels, 0, 0, src_w, dst_w, down_w, origin_w,
            stride(src_sw, VEC, WIDE), stride(dst_sw, VEC, WIDE),
        )  # fmt: skip
        pixel, inside, src_at, dst_at = _peel(
            pixel, inside, src_at, dst_at, src_h, dst_h, down_h, origin_h,
            stride(src_sh, VEC, WIDE), stride(dst_sh, VEC, WIDE),
        )  # fmt: skip
        image, inside, src_at, dst_at = _peel(
            pixel, inside, src_at, dst_at, src_d, dst_d, down_d, origin_d,
            stride(src_sd, VEC, WIDE), stride(dst_sd, VEC, WIDE),
        )  # fmt: skip
        src_at += image * stride(src_sn, VEC, WIDE)
        dst_at += image * stride(dst_sn, VEC, WIDE)
        channels = (first_group * group_in + ins) * src_sc
        gradients = tl.load(
            dst + ((outs * dst_sc)[:, None] + dst_at[None, :]),
            mask=out_mask[:, None] & inside[None, :],
            other=0.0,
        )
        if BLOCK_IN > 0:
            values = tl.load(
                src + (src_at[:, None] + channels[None, :]),
                mask=inside[:, None] & in_mask[None, :],
                other=0.0,
            )
            total = add_product(total, gradients, values, DOT_FP32)
        else:
            values = tl.load(
                src + (channels[:, None] + src_at[None, :]),
                mask=in_mask[:, None] & inside[None, :],
                other=0.0,
            )
            total += gradients.to(tl.float32) * values.to(tl.float32)

    rows = ((split * groups * group_out + outs) * taps + tap) * group_in
    if BLOCK_IN > 0:
        in_group = out_mask[:, None] & (member[:, None] == (ins // group_in)[None, :])
        tl.store(partial + (rows[:, None] + (ins % group_in)[None, :]), total, mask=in_group)
    else:
        tl.store(partial + (rows + in_tile), tl.sum(total, 1), mask=out_mask)


@kernel(pointers=2)
def conv_weight_sum(
    partial, weight, splits, size, group_in, taps_d, taps_h, taps_w, w_sk, w_sc, w_sd, w_sh, w_sw,
    BLOCK_SPLITS: tl.constexpr, BLOCK: tl.constexpr, VEC: tl.constexpr, WIDE: tl.constexpr,
    HUGE: tl.constexpr,
):  # fmt: skip
    """Add up the partial sums, each of `size` elements, into a weight of any layout."""
    size = multiple(size, VEC)
    element = as_index(tl.program_id(0), HUGE) * BLOCK + tl.arange(0, BLOCK)
    mask = element < size
    total = tl.zeros((BLOCK_SPLITS, BLOCK), tl.float32)
    for first in range(0, splits, BLOCK_SPLITS):
        split = as_index(first + tl.arange(0, BLOCK_SPLITS), HUGE)[:, None]
        total += tl.load(
            partial + (split * size + element[None, :]),
            mask=(split < splits) & mask[None, :],
            other=0.0,
        )
    tap = element // group_in
    plane = tap // (taps_w * taps_h)
    w_sk, w_sc, w_sd = as_index(w_sk, WIDE), as_index(w_sc, WIDE), as_index(w_sd, WIDE)
    w_sh, w_sw = as_index(w_sh, WIDE), as_index(w_sw, WIDE)
    place = element % group_in * w_sc + tap % taps_w * w_sw + tap // taps_w % taps_h * w_sh
    place += plane % taps_d * w_sd + plane // taps_d * w_sk
    tl.store(weight + place, tl.sum(total, 0).to(weight.dtype.element_ty), mask=mask)
