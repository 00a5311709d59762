# mypy: disable-error-code="assignment, no-untyped-def"
"""Kernels for strides of 1 or 2 and a small 2D filter, in which each lane computes a patch.

A lane fetches the window of `src` that its patch of `dst` needs, once, and takes every tap from
there. Along an axis, index i of a patch and tap f read index (i * DOWN + f - PHASE) / UP of the
window, where that is a whole number. Forward has UP = 1; backward-data has DOWN = 1 and a flipped
filter. A patch is TALL * UP_H rows by UP_W columns. With stride 1, its rows and those of its window
may lie `gap_h` apart, and the window's columns `gap_w`.

Without DOT the layer is depthwise, in any layout. With it, PACK groups share a block-diagonal
weight tile as they do in `sliding`.
"""

import triton
import triton.language as tl

from .shared import (
    as_index,
    count_runs,
    has_nan,
    kernel,
    load_bias,
    load_run,
    multiple,
    run_start,
    store_depthwise_sums,
    stride,
    weight_offsets,
    weight_tile_offsets,
)


@triton.jit
def _channels(pack, groups, EACH: tl.constexpr, PACK: tl.constexpr, BLOCK_C, VEC: tl.constexpr):
    """A pack's channels, with EACH in a group, and their mask."""
    lanes = tl.arange(0, BLOCK_C)
    channels = pack * (PACK * EACH) + lanes
    return channels, (lanes < PACK * EACH) & (channels < multiple(groups * EACH, VEC))


@triton.jit
def _blocks(images, down, across, BLOCK_M: tl.constexpr, LONG: tl.constexpr):
    rows = images * down
    return rows * tl.cdiv(across, BLOCK_M) if LONG else tl.cdiv(rows * across, BLOCK_M)


@triton.jit
def _patches(block, images, down, across, BLOCK_M: tl.constexpr, LONG: tl.constexpr):
    """Each lane's image, the row and column of its patch, and the mask of lanes with one.

    With LONG a block stays within a row, which saves each lane two divisions.
    """
    lanes = tl.arange(0, BLOCK_M)[:, None]
    if LONG:
        row = block // tl.cdiv(across, BLOCK_M)
        x = block % tl.cdiv(across, BLOCK_M) * BLOCK_M + lanes
        mask = x < across
    else:
        row = (block * BLOCK_M + lanes) // across
        x = (block * BLOCK_M + lanes) % across
        mask = row // down < images
    return row // down, row % down, x, mask


@triton.jit
def _window(tensor, image, top, left, gap_h, gap_w, mask, ROWS: tl.constexpr, COLS: tl.constexpr):
    """The pixels from (top, left) on, row by row. `tensor` is as `_strided` gives it."""
    base, channels, height, width, image_stride, row_stride, pixel_stride = tensor
    pointers = base + (image * image_stride + left * pixel_stride + channels)
    window = ()
    for u in tl.static_range(ROWS):
        window += load_run(
            pointers, mask, top + u * gap_h, height, row_stride, left, width, pixel_stride, COLS,
            gap_w,
        )  # fmt: skip
    return window


@triton.jit
def _strided(base, channels, height, width, sn, sc, sh, sx, VEC: tl.constexpr, WIDE: tl.constexpr):
    offsets = (as_index(channels, WIDE) * sc)[None, :]
    pixel_stride = stride(tl.cast(sx, tl.int32), VEC, WIDE)
    return base, offsets, height, width, stride(sn, VEC, WIDE), stride(sh, VEC, WIDE), pixel_stride


@triton.jit
def _compute_patches(
    source, target, taps, shift, in_mask, out_mask, split, splits, images, first_h, first_w,
    gap_h, gap_w, R: tl.constexpr, S: tl.constexpr, UP_H: tl.constexpr, UP_W: tl.constexpr,
    DOWN_H: tl.constexpr, DOWN_W: tl.constexpr, PHASE_H: tl.constexpr, PHASE_W: tl.constexpr,
    TALL: tl.constexpr, BLOCK_M: tl.constexpr, LONG: tl.constexpr, DOT: tl.constexpr,
):  # fmt: skip
    """Write this program's share of the patches. Returns the sum of their tiles."""
    ROWS: tl.constexpr = ((TALL * UP_H - 1) * DOWN_H + R - 1 - PHASE_H) // UP_H + 1
    COLS: tl.constexpr = ((UP_W - 1) * DOWN_W + S - 1 - PHASE_W) // UP_W + 1
    dst, outs, dst_h, dst_w, dst_sn, dst_sh, dst_sx = target
    down, across = count_runs(dst_h, TALL * UP_H, gap_h), tl.cdiv(dst_w, UP_W)
    zero = tl.zeros((BLOCK_M, shift.shape[1]), tl.float32)
    checksum = zero
    blocks = _blocks(tl.cast(images, split.dtype), down, across, BLOCK_M, LONG)
    for block in range(split, blocks, splits):
        image, y, x, mask = _patches(block, images, down, across, BLOCK_M, LONG)
        top, left = run_start(y, TALL * DOWN_H, gap_h) + first_h, x * DOWN_W + first_w
        window = _window(
            source, image, top, left, gap_h, gap_w, mask & in_mask[None, :], ROWS, COLS
        )
        for i in tl.static_range(TALL * UP_H):
            for j in tl.static_range(UP_W):
                total = zero
                for r in tl.static_range((PHASE_H + i * (UP_H - 1)) % UP_H, R, UP_H):
                    for s in tl.static_range((PHASE_W + j * (UP_W - 1)) % UP_W, S, UP_W):
                        pixels = window[
                            (i * DOWN_H + r - PHASE_H) // UP_H * COLS
                            + (j * DOWN_W + s - PHASE_W) // UP_W
                        ]
                        if DOT:
                            total = tl.dot(pixels, taps[r * S + s], total)
                        else:
                            total += pixels.to(tl.float32) * taps[r * S + s]
                row, col = run_start(y, TALL * UP_H, gap_h) + i * gap_h, x * UP_W + j
                tl.store(
                    dst + (image * dst_sn + row * dst_sh + col * dst_sx + outs),
                    (total + shift).to(dst.dtype.element_ty),
                    mask=mask & (row < dst_h) & (col < dst_w) & out_mask[None, :],
                )
                checksum += total
    return checksum


@kernel(pointers=4)
def conv_patch(
    src, weight, bias, dst, has_bias, splits, images, groups, first_h, first_w, gap_h, gap_w,
    src_h, src_w, src_sn, src_sc, src_sh, src_sx, dst_h, dst_w, dst_sn, dst_sc, dst_sh, dst_sx,
    R: tl.constexpr, S: tl.constexpr, UP_H: tl.constexpr, UP_W: tl.constexpr,
    DOWN_H: tl.constexpr, DOWN_W: tl.constexpr, PHASE_H: tl.constexpr, PHASE_W: tl.constexpr,
    IN: tl.constexpr, OUT: tl.constexpr, PACK: tl.constexpr, FLIP: tl.constexpr, DOT: tl.constexpr,
    TALL: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_C: tl.constexpr, VEC: tl.constexpr,
    LONG: tl.constexpr, WIDE: tl.constexpr, HUGE: tl.constexpr,
):  # fmt: skip
    """Forward or, with FLIP, backward-data. The first window starts at `first_h, first_w`."""
    packs = tl.cdiv(groups, PACK)
    pack, split = tl.program_id(0) % packs, as_index(tl.program_id(0) // packs, HUGE)
    ins, in_mask = _channels(pack, groups, IN, PACK, BLOCK_C, VEC)
    outs, out_mask = _channels(pack, groups, OUT, PACK, BLOCK_C, VEC)
    source = _strided(src, ins, src_h, src_w, src_sn, src_sc, src_sh, src_sx, VEC, WIDE)
    target = _strided(dst, outs, dst_h, dst_w, dst_sn, dst_sc, dst_sh, dst_sx, VEC, WIDE)
    shift = load_bias(bias, outs, out_mask, has_bias)[None, :]
    in_group = (
        ((ins // IN)[:, None] == (outs // OUT)[None, :]) & in_mask[:, None] & out_mask[None, :]
    )
    taps = ()
    for tap in tl.static_range(R * S):
        if DOT:
            at = weight_tile_offsets(ins, outs, splits, tap, R * S, IN, OUT, FLIP)
            taps += (tl.load(weight + at, mask=in_group, other=0.0),)
        else:
            at = weight_offsets(ins[None, :], outs[None, :], tap, R * S, 1, 1, FLIP)
            taps += (tl.load(weight + at, mask=out_mask[None, :], other=0.0).to(tl.float32),)
    checksum = _compute_patches(
        source, target, taps, shift, in_mask, out_mask, split, splits, images, first_h, first_w,
        gap_h, gap_w, R, S, UP_H, UP_W, DOWN_H, DOWN_W, PHASE_H, PHASE_W, TALL, BLOCK_M, LONG, DOT,
    )  # fmt: skip
    if DOT and PACK > 1:  # noqa: SIM102 (the first test is made at compile time)
        # The tile's zeros turn one group's Inf or NaN into NaN in its neighbours: redo each alone.
        if has_nan(checksum):
            tl.debug_barrier()
            for group in range(pack * PACK, pack * PACK + PACK):
                _compute_patches(
                    source, target, taps, shift, in_mask & (ins // IN == group),
                    out_mask & (outs // OUT == group), split, splits, images, first_h, first_w,
                    gap_h, gap_w, R, S, UP_H, UP_W, DOWN_H, DOWN_W, PHASE_H, PHASE_W, TALL, BLOCK_M,
                    LONG, DOT,
                )  # fmt: skip


@kernel(pointers=3)
def conv_patch_weight(
    src, dst, partial, splits, images, groups, first_h, first_w, gap_h, gap_w,
    src_h, src_w, src_sn, src_sc, src_sh, src_sx, dst_h, dst_w, dst_sn, dst_sc, dst_sh, dst_sx,
    R: tl.constexpr, S: tl.constexpr, DOWN_H: tl.constexpr, DOWN_W: tl.constexpr,
    IN: tl.constexpr, OUT: tl.constexpr, PACK: tl.constexpr, DOT: tl.constexpr, TALL: tl.constexpr,
    BLOCK_M: tl.constexpr, BLOCK_C: tl.constexpr, VEC: tl.constexpr, LONG: tl.constexpr,
    WIDE: tl.constexpr, HUGE: tl.constexpr, ON_INTEL: tl.constexpr,
):  # fmt: skip
    """Backward-weight from input `src` and output gradient `dst`, as `splits` partial sums."""
    packs = tl.cdiv(groups, PACK)
    pack, split = tl.program_id(0) % packs, as_index(tl.program_id(0) // packs, HUGE)
    ins, in_mask = _channels(pack, groups, IN, PACK, BLOCK_C, VEC)
    outs, out_mask = _channels(pack, groups, OUT, PACK, BLOCK_C, VEC)
    source = _strided(src, ins, src_h, src_w, src_sn, src_sc, src_sh, src_sx, VEC, WIDE)
    target = _strided(dst, outs, dst_h, dst_w, dst_sn, dst_sc, dst_sh, dst_sx, VEC, WIDE)
    down = count_runs(dst_h, TALL, gap_h)
    sums = (tl.zeros((BLOCK_C if DOT else BLOCK_M, BLOCK_C), tl.float32),) * (R * S)
    for block in range(split, _blocks(as_index(images, HUGE), down, dst_w, BLOCK_M, LONG), splits):
        image, y, x, mask = _patches(block, images, down, dst_w, BLOCK_M, LONG)
        gradients = _window(
            target, image, run_start(y, TALL, gap_h), x, gap_h, gap_w,
            mask & out_mask[None, :], TALL, 1,
        )  # fmt: skip
        window = _window(
            source, image, run_start(y, TALL * DOWN_H, gap_h) + first_h, x * DOWN_W + first_w,
            gap_h, gap_w, mask & in_mask[None, :], (TALL - 1) * DOWN_H + R, S,
        )  # fmt: skip
        updated = ()
        for tap in tl.static_range(R * S):
            total = sums[tap]
            for i in tl.static_range(TALL):
                pixels = window[i * DOWN_H * S + tap]
                if DOT:
                    total = tl.dot(tl.trans(gradients[i]), pixels, total)
                else:
                    total += gradients[i].to(tl.float32) * pixels.to(tl.float32)
            updated += (total,)
        sums = updated

    partial += split * groups * (OUT * R * S * IN)
    if DOT:
        in_group = (outs // OUT)[:, None] == (ins // IN)[None, :]
        in_group &= out_mask[:, None] & in_mask[None, :]
        if ON_INTEL:
            # With a constant pitch Triton would make 2D block stores, whose limits nothing checks.
            outs *= tl.minimum(splits, 1)
        for tap in tl.static_range(R * S):
            at = weight_offsets(ins[None, :], outs[:, None], tap, R * S, IN, OUT, False)
            tl.store(partial + at, sums[tap], mask=in_group)
    else:
        store_depthwise_sums(partial, sums, outs, out_mask, R * S)
