# mypy: disable-error-code="assignment, no-untyped-def"
"""Forward and backward-data for any geometry: an implicit GEMM, or a direct sum for tiny groups.

Every problem is taken as 3D. Along each axis, `dst` position i and filter tap f read `src` at

    (i * down + origin + f * step) / up

where that is a whole number. Forward has `up` = 1 and backward-data has `down` = 1. A program takes
positions that are equal modulo `up`: they use the same taps, so it never visits the others.
"""

import triton
import triton.language as tl

from .shared import add_product, as_index, channel_counts, has_nan, kernel, load_bias, stride


@triton.jit
def peel_axis(
    pixel, phase, src_size, dst_size, taps, up, down, origin, step, src_stride, dst_stride, w_stride
):
    """Peel one axis off the flat `pixel` and `phase` numbers.

    Returns what is left of both, the offsets in `dst`, their mask, and the loop over taps: (first
    `src` position, its step, `src_size`, `src_stride`, taps to visit, weight offset, its step).
    """
    phases = tl.minimum(up, dst_size)
    per_phase = (dst_size - 1) // up + 1
    reach = phase % phases * down + origin
    count = 0
    first = 0
    second = 0
    for back in range(taps):
        tap = taps - 1 - back
        used = (reach + tap * step) % up == 0
        count += used.to(tl.int32)
        second = tl.where(used, first, second)
        first = tl.where(used, tap, first)
    period = second - first
    start = pixel % per_phase * down + (reach + first * step) // up
    position = pixel % per_phase * up + phase % phases
    loop = (
        start, period * step // up, src_size, src_stride, count, first * w_stride, period * w_stride
    )  # fmt: skip
    return pixel // per_phase, phase // phases, position * dst_stride, position < dst_size, loop


@triton.jit
def visit_tap(offsets, inside, w_offset, loop, visit):
    """Add an axis's terms for a tap to the `src` offsets, their mask and the weight's offset."""
    position = loop[0] + visit * loop[1]
    inside &= (position >= 0) & (position < loop[2])
    return offsets + position * loop[3], inside, w_offset + loop[5] + visit * loop[6]


@triton.jit
def _columns(first, pack_info, COUNT: tl.constexpr):
    """A pack's `dst` channels from `first` on, their mask, group in the pack and weight offset."""
    first_group, members, group_out, w_sg, w_so = pack_info
    outs = first + tl.arange(0, COUNT)
    member = outs // group_out
    w_outs = (first_group + member) * w_sg + outs % group_out * w_so
    return first_group * group_out + outs, outs < members * group_out, member, w_outs


@triton.jit
def _direct_sum(src, weight, rows, mask, ins, w_outs, out_mask, group_in, src_sc, w_si, loops):
    """Compute the tile by multiply-adds. Each column's group starts at its channel in `ins`."""
    # Triton lays lanes along a gather's first dimension, so that must be the channels.
    total = tl.zeros((ins.shape[0], rows.shape[0]), tl.float32)
    for d in range(loops[0][4]):
        plane, in_plane, w_plane = visit_tap(rows, mask, w_outs, loops[0], d)
        for h in range(loops[1][4]):
            line, in_line, w_line = visit_tap(plane, in_plane, w_plane, loops[1], h)
            for w in range(loops[2][4]):
                pixel, inside, w_tap = visit_tap(line, in_line, w_line, loops[2], w)
                for channel in range(group_in):
                    value = tl.load(
                        src + (((ins + channel) * src_sc)[:, None] + pixel[None, :]),
                        mask=out_mask[:, None] & inside[None, :],
                        other=0.0,
                    )
                    factor = tl.load(weight + (w_tap + channel * w_si), mask=out_mask, other=0.0)
                    total += value.to(tl.float32) * factor.to(tl.float32)[:, None]
    return tl.trans(total)


@kernel(pointers=4)
def conv_general(
    src, weight, bias, dst, has_bias, images, groups, group_in, group_out, pack, phases,
    src_sn, src_sc, dst_sn, dst_sc, w_sg, w_si, w_so,
    src_d, dst_d, taps_d, up_d, down_d, origin_d, step_d, src_sd, dst_sd, w_sd,
    src_h, dst_h, taps_h, up_h, down_h, origin_h, step_h, src_sh, dst_sh, w_sh,
    src_w, dst_w, taps_w, up_w, down_w, origin_w, step_w, src_sw, dst_sw, w_sw,
    BLOCK_M: tl.constexpr, BLOCK_IN: tl.constexpr, BLOCK_OUT: tl.constexpr, PACKS: tl.constexpr,
    VEC: tl.constexpr, DENSE_OUT: tl.constexpr, WIDE: tl.constexpr, HUGE: tl.constexpr,
    DOT_FP32: tl.constexpr,
):  # fmt: skip
    """A program takes BLOCK_M pixels and BLOCK_OUT channels of `pack` neighbouring groups.

    BLOCK_IN = 0 selects the direct sum. With VEC > 1, channels are contiguous (in the weight: the
    `dst` channels if DENSE_OUT, else the `src` ones), and all else is a multiple of VEC.
    The direct sum requires this of `src` and `dst` only.
    """
    groups, pack, group_in, group_out = channel_counts(
        groups, pack, group_in, group_out, VEC, BLOCK_IN == 0
    )
    W_VEC: tl.constexpr = VEC if BLOCK_IN > 0 else 1
    w_si = stride(w_si, W_VEC, WIDE)
    w_so = stride(w_so, W_VEC, WIDE)
    if W_VEC > 1:
        if DENSE_OUT:
            w_so = 1
        else:
            w_si = 1
    src_sc, dst_sc = as_index(src_sc, WIDE), as_index(dst_sc, WIDE)

    program = as_index(tl.program_id(0), HUGE)
    tiles = tl.cdiv(pack * group_out, BLOCK_OUT)
    packs = tl.cdiv(groups, pack)
    first_out = program % tiles * BLOCK_OUT
    first_group = program // tiles % packs * pack
    program = program // tiles // packs
    members = tl.minimum(pack, groups - first_group)
    pack_info = (first_group, members, group_out, stride(w_sg, W_VEC, WIDE), w_so)

    pixel = program // phases * BLOCK_M + tl.arange(0, BLOCK_M)
    pixel, phase, at_w, mask_w, loop_w = peel_axis(
        pixel, program % phases, src_w, dst_w, taps_w, up_w, down_w, origin_w, step_w,
        stride(src_sw, VEC, WIDE), stride(dst_sw, VEC, WIDE), stride(w_sw, W_VEC, WIDE),
    )  # fmt: skip
    pixel, phase, at_h, mask_h, loop_h = peel_axis(
        pixel, phase, src_h, dst_h, taps_h, up_h, down_h, origin_h, step_h,
        stride(src_sh, VEC, WIDE), stride(dst_sh, VEC, WIDE), stride(w_sh, W_VEC, WIDE),
    )  # fmt: skip
    image, phase, at_d, mask_d, loop_d = peel_axis(
        pixel, phase, src_d, dst_d, taps_d, up_d, down_d, origin_d, step_d,
        stride(src_sd, VEC, WIDE), stride(dst_sd, VEC, WIDE), stride(w_sd, W_VEC, WIDE),
    )  # fmt: skip
    mask = (image < images) & mask_d & mask_h & mask_w
    rows = image * stride(src_sn, VEC, WIDE)
    places = image * stride(dst_sn, VEC, WIDE) + at_d + at_h + at_w

    direct_outs = BLOCK_OUT
    if BLOCK_IN > 0:
        outs, out_mask, member, w_outs = _columns(first_out, pack_info, BLOCK_OUT)
        total = tl.zeros((BLOCK_M, BLOCK_OUT), tl.float32)
        blocks = tl.cdiv(members * group_in, BLOCK_IN)
        block = 0
        d = 0
        h = 0
        w = 0
        for _ in range(loop_d[4] * loop_h[4] * loop_w[4] * blocks):
            offsets, inside, w_tap = visit_tap(rows, mask, w_outs, loop_d, d)
            offsets, inside, w_tap = visit_tap(offsets, inside, w_tap, loop_h, h)
            offsets, inside, w_tap = visit_tap(offsets, inside, w_tap, loop_w, w)
            ins = as_index(block, HUGE) * BLOCK_IN + tl.arange(0, BLOCK_IN)
            in_mask = ins < members * group_in
            pixels = tl.load(
                src + (offsets[:, None] + ((first_group * group_in + ins) * src_sc)[None, :]),
                mask=inside[:, None] & in_mask[None, :],
                other=0.0,
            )
            in_group = in_mask[:, None] & out_mask[None, :]
            if PACKS:
                in_group &= (ins // group_in)[:, None] == member[None, :]
                ins %= group_in
            factors = tl.load(
                weight + ((ins * w_si)[:, None] + w_tap[None, :]), mask=in_group, other=0.0
            )
            total = add_product(total, pixels, factors, DOT_FP32)
            # Counting with carries saves three divisions a step.
            block = tl.where(block + 1 == blocks, 0, block + 1)
            w += (block == 0).to(tl.int32)
            h += (w == loop_w[4]).to(tl.int32)
            w = tl.where(w == loop_w[4], 0, w)
            d += (h == loop_h[4]).to(tl.int32)
            h = tl.where(h == loop_h[4], 0, h)
        direct_outs = 0
        if PACKS:
            # The tile's zeros turn one group's Inf or NaN into NaN in its neighbours.
            direct_outs = tl.where(has_nan(total) & (pack > 1), BLOCK_OUT, 0)
        out_mask &= direct_outs == 0
        _store(dst, total, places, mask, outs, out_mask, dst_sc, bias, has_bias)
    if BLOCK_IN == 0 or PACKS:
        # Redoing a packed tile in narrow pieces keeps that rare path from costing registers.
        PIECE: tl.constexpr = BLOCK_OUT if BLOCK_IN == 0 else 4
        for piece in range(0, direct_outs, PIECE):
            ks, k_mask, k_member, w_ks = _columns(first_out + piece, pack_info, PIECE)
            exact = _direct_sum(
                src, weight, rows, mask, (first_group + k_member) * group_in, w_ks, k_mask,
                group_in, src_sc, w_si, (loop_d, loop_h, loop_w),
            )  # fmt: skip
            _store(dst, exact, places, mask, ks, k_mask, dst_sc, bias, has_bias)


@triton.jit
def _store(dst, total, places, mask, outs, out_mask, dst_sc, bias, has_bias):
    total += load_bias(bias, outs, out_mask, has_bias)[None, :]
    tl.store(
        dst + (places[:, None] + (outs * dst_sc)[None, :]),
        total.to(dst.dtype.element_ty),
        mask=mask[:, None] & out_mask[None, :],
    )
