# mypy: disable-error-code="assignment, no-untyped-def"
"""Implicit GEMMs by Intel's 2D block loads and stores, for any geometry.

A block's rows must be evenly spaced, so a tile's pixels lie along one axis, "l", which may be the
batch. The tile has one position on each of the other three, "a", "b" and "k". Positions are as in
`general`. What lies outside a surface is read as zero, which gives the padding. A surface ends with
its group's channels. Weights are dense and channels-last.
"""

import triton
import triton.language as tl

from ..._block_io import describe
from .general import peel_axis, visit_tap
from .shared import as_index, has_nan, kernel, load_bias, multiple

# These divide every count of channels, and every stride of an image in elements.
_CHANNEL_UNIT = tl.constexpr(8)
_STRIDE_UNIT = tl.constexpr(32)


@triton.jit
def _surface(base, offset, size, stride, position, STEP: tl.constexpr, width, inside, ROWS, COLS):
    """Every STEP-th pixel along "l" as a surface, and the row in it of the one at `position`."""
    first = (position % STEP + STEP) % STEP
    height = (size - first + STEP - 1) // STEP
    inside &= height > 0
    base += multiple(tl.where(inside, offset + first * stride, 0), _STRIDE_UNIT)
    surface = describe(base, height.to(tl.int32), width, stride * STEP, ROWS, COLS)
    return surface, tl.where(inside, (position - first) // STEP, -ROWS).to(tl.int32)


@triton.jit
def _sum_tile(
    src, weight, loops, group, first_out, group_in, group_out, w_pitch, kept,
    DOWN: tl.constexpr, FLIP: tl.constexpr,
    BLOCK_M: tl.constexpr, BLOCK_IN: tl.constexpr, BLOCK_OUT: tl.constexpr,
):  # fmt: skip
    """Compute a tile. `kept` is None, or a mask of the BLOCK_IN channels to include."""
    lanes = loops[3]
    first_in = group * group_in
    total = tl.zeros((BLOCK_M, BLOCK_OUT), tl.float32)
    for a in range(loops[0][4]):
        at_a, in_a, w_a = visit_tap(0, True, 0, loops[0], a)
        for b in range(loops[1][4]):
            at_b, in_b, w_b = visit_tap(at_a, in_a, w_a, loops[1], b)
            for c in range(loops[2][4]):
                at, inside, w_c = visit_tap(at_b, in_b, w_b, loops[2], c)
                for lane_tap in range(lanes[4]):
                    image, row = _surface(
                        src, at, lanes[2], lanes[3], lanes[0] + lane_tap * lanes[1], DOWN,
                        first_in + group_in, inside, BLOCK_M, BLOCK_IN,
                    )  # fmt: skip
                    tap = multiple(w_c + lanes[5] + lane_tap * lanes[6], _CHANNEL_UNIT)
                    if FLIP:
                        shape = first_in + group_in, tap + group_out, w_pitch
                        filters = describe(weight, *shape, BLOCK_IN, BLOCK_OUT)
                    else:
                        shape = (group + 1) * group_out, tap + group_in, w_pitch
                        filters = describe(weight, *shape, BLOCK_OUT, BLOCK_IN)
                    # Triton cannot tell that an inner loop's own counter is even.
                    for step in range(tl.cdiv(group_in, BLOCK_IN)):
                        k = step * BLOCK_IN
                        pixels = image.load([row, first_in + k])
                        if kept is not None:
                            pixels = tl.where(kept[None, :], pixels, 0.0)
                        if FLIP:
                            factors = filters.load([first_in + k, tap + first_out])
                        else:
                            factors = filters.load([group * group_out + first_out, tap + k]).T
                        total = tl.dot(pixels, factors, total)
    return total


@kernel(pointers=4)
def conv_blocks(
    src, weight, bias, dst, has_bias, groups, group_in, group_out, narrow, phases, w_pitch,
    src_a, dst_a, taps_a, up_a, down_a, origin_a, step_a, src_sa, dst_sa, w_sa,
    src_b, dst_b, taps_b, up_b, down_b, origin_b, step_b, src_sb, dst_sb, w_sb,
    src_k, dst_k, taps_k, up_k, down_k, origin_k, step_k, src_sk, dst_sk, w_sk,
    src_l, dst_l, taps_l, origin_l, step_l, src_sl, dst_sl, w_sl,
    UP: tl.constexpr, DOWN: tl.constexpr, FLIP: tl.constexpr, PACKS: tl.constexpr,
    BLOCK_M: tl.constexpr, BLOCK_IN: tl.constexpr, BLOCK_OUT: tl.constexpr, WIDE: tl.constexpr,
):  # fmt: skip
    """Forward or, with FLIP, backward-data.

    With PACKS, each group is one tile of groups of `narrow` channels, with block-diagonal weights.
    """
    group_in, group_out = multiple(group_in, _CHANNEL_UNIT), multiple(group_out, _CHANNEL_UNIT)
    program = tl.program_id(0)
    tiles = tl.cdiv(group_out, BLOCK_OUT)
    first_out, group = program % tiles * BLOCK_OUT, program // tiles % groups
    pixel, phase = program // tiles // groups // phases, program // tiles // groups % phases
    pixel, phase, at_k, mask_k, loop_k = peel_axis(
        pixel, phase, src_k, dst_k, taps_k, up_k, down_k, origin_k, step_k,
        as_index(src_sk, WIDE), as_index(dst_sk, WIDE), w_sk,
    )  # fmt: skip
    pixel, phase, at_b, mask_b, loop_b = peel_axis(
        pixel, phase, src_b, dst_b, taps_b, up_b, down_b, origin_b, step_b,
        as_index(src_sb, WIDE), as_index(dst_sb, WIDE), w_sb,
    )  # fmt: skip
    block, phase, at_a, mask_a, loop_a = peel_axis(
        pixel, phase, src_a, dst_a, taps_a, up_a, down_a, origin_a, step_a,
        as_index(src_sa, WIDE), as_index(dst_sa, WIDE), w_sa,
    )  # fmt: skip
    _, _, position, _, loop_l = peel_axis(
        block * BLOCK_M, phase, src_l, dst_l, taps_l, UP, DOWN, origin_l, step_l, src_sl, 1, w_sl
    )
    task = src, weight, (loop_a, loop_b, loop_k, loop_l), group, first_out, group_in, group_out
    total = _sum_tile(*task, w_pitch, None, DOWN, FLIP, BLOCK_M, BLOCK_IN, BLOCK_OUT)
    outs = first_out + tl.arange(0, BLOCK_OUT)
    if PACKS:  # noqa: SIM102 (this test is made at compile time)
        # The tile's zeros turn one group's Inf or NaN into NaN in its neighbours: redo each alone.
        if has_nan(total):
            for member in range(BLOCK_IN // narrow):
                kept = tl.arange(0, BLOCK_IN) // narrow == member
                alone = _sum_tile(*task, w_pitch, kept, DOWN, FLIP, BLOCK_M, BLOCK_IN, BLOCK_OUT)
                total = tl.where((outs // narrow == member)[None, :], alone, total)
    total += load_bias(bias, group * group_out + outs, outs < group_out, has_bias)[None, :]
    image, row = _surface(
        dst, at_a + at_b + at_k, dst_l, dst_sl, position, UP, (group + 1) * group_out,
        mask_a & mask_b & mask_k, BLOCK_M, BLOCK_OUT,
    )  # fmt: skip
    image.store([row, group * group_out + first_out], total.to(dst.dtype.element_ty))


@triton.jit
def _axis_offsets(position, tap, src_size, down, origin, step, src_stride, dst_stride):
    """An axis's terms of the offsets in `src` and `dst`, and whether the first is in bounds."""
    source = position * down + origin + tap * step
    return source * src_stride, position * dst_stride, (source >= 0) & (source < src_size)


@kernel(pointers=3)
def conv_blocks_weight(
    src, dst, partial, splits, groups, group_in, group_out, narrow, w_pitch,
    src_a, dst_a, taps_a, down_a, origin_a, step_a, src_sa, dst_sa, w_sa,
    src_b, dst_b, taps_b, down_b, origin_b, step_b, src_sb, dst_sb, w_sb,
    src_k, dst_k, taps_k, down_k, origin_k, step_k, src_sk, dst_sk, w_sk,
    src_l, dst_l, taps_l, origin_l, step_l, src_sl, dst_sl, w_sl,
    DOWN: tl.constexpr, PACKS: tl.constexpr,
    BLOCK_M: tl.constexpr, BLOCK_IN: tl.constexpr, BLOCK_OUT: tl.constexpr, WIDE: tl.constexpr,
):  # fmt: skip
    """Backward-weight from input `src` and output gradient `dst`, as `splits` partial sums."""
    group_in, group_out = multiple(group_in, _CHANNEL_UNIT), multiple(group_out, _CHANNEL_UNIT)
    program = tl.program_id(0)
    tap_l, program = program % taps_l, program // taps_l
    tap_k, program = program % taps_k, program // taps_k
    tap_b, program = program % taps_b, program // taps_b
    tap_a, program = program % taps_a, program // taps_a
    in_tiles, out_tiles = tl.cdiv(group_in, BLOCK_IN), tl.cdiv(group_out, BLOCK_OUT)
    first_in, program = program % in_tiles * BLOCK_IN, program // in_tiles
    first_out, program = program % out_tiles * BLOCK_OUT, program // out_tiles
    group, split = program % groups, program // groups
    first_out += group * group_out
    end_in, end_out = (group + 1) * group_in, (group + 1) * group_out
    origin_l += tap_l * step_l

    total = tl.zeros((BLOCK_OUT, BLOCK_IN), tl.float32)
    for line in range(split, tl.cdiv(dst_l, BLOCK_M) * dst_a * dst_b, splits):
        lane = line // dst_b // dst_a * BLOCK_M
        from_a, to_a, in_a = _axis_offsets(
            as_index(line // dst_b % dst_a, WIDE), tap_a, src_a, down_a, origin_a, step_a, src_sa,
            dst_sa,
        )  # fmt: skip
        from_b, to_b, in_b = _axis_offsets(
            as_index(line % dst_b, WIDE), tap_b, src_b, down_b, origin_b, step_b, src_sb, dst_sb
        )
        for k in range(dst_k):
            from_k, to_k, in_k = _axis_offsets(
                as_index(k, WIDE), tap_k, src_k, down_k, origin_k, step_k, src_sk, dst_sk
            )
            inside = in_a & in_b & in_k
            image, row = _surface(
                src, from_a + from_b + from_k, src_l, src_sl, lane * DOWN + origin_l, DOWN, end_in,
                inside, BLOCK_M, BLOCK_IN,
            )  # fmt: skip
            gradient, dst_row = _surface(
                dst, to_a + to_b + to_k, dst_l, dst_sl, lane, 1, end_out, inside, BLOCK_M, BLOCK_OUT
            )
            pixels = image.load([row, group * group_in + first_in])
            total = tl.dot(gradient.load([dst_row, first_out]).T, pixels, total)

    tap = multiple(tap_a * w_sa + tap_b * w_sb + tap_k * w_sk + tap_l * w_sl, _CHANNEL_UNIT)
    if PACKS:
        outs, ins = tl.arange(0, BLOCK_OUT)[:, None], tl.arange(0, BLOCK_IN)[None, :]
        rows = split * groups * group_out + first_out + outs
        places = (rows * (w_pitch // BLOCK_IN) + tap // BLOCK_IN) * narrow + ins % narrow
        tl.store(partial + places, total, mask=outs // narrow == ins // narrow)
    else:
        partial += multiple(split * groups * group_out * w_pitch, 2 * _CHANNEL_UNIT)
        sums = describe(partial, end_out, tap + group_in, w_pitch, BLOCK_OUT, BLOCK_IN)
        sums.store([first_out, tap + first_in], total)
