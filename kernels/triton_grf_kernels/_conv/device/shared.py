# mypy: disable-error-code="assignment, no-untyped-def"
"""Device functions that the convolution kernels share."""

import inspect
from collections.abc import Callable
from typing import Any

import triton
import triton.language as tl

_UNIT_STRIDES = ("src_sc", "dst_sc", "src_sx", "dst_sx")


def kernel(*, pointers: int) -> Callable[[Callable[..., None]], Any]:
    """`triton.jit` with no specialisation on integers, so that a new image size costs no compile.

    The first `pointers` parameters are the tensors. `multiple` restores what alignment is known.
    A stride of 1 along the lanes is still specialised, because it decides the tile's layout.
    """

    def decorate(function: Callable[..., None]) -> Any:
        others = list(inspect.signature(function).parameters.values())[pointers:]
        integers = [other.name for other in others if other.annotation is not tl.constexpr]
        return triton.jit(
            function,
            do_not_specialize=[name for name in integers if name not in _UNIT_STRIDES],
            do_not_specialize_on_alignment=integers,
        )

    return decorate


@triton.jit
def multiple(value, OF: tl.constexpr):
    """`value`, a multiple of OF, in a form from which the compiler can tell as much."""
    return value // OF * OF


@triton.jit
def channel_counts(groups, pack, group_in, group_out, VEC: tl.constexpr, DIRECT: tl.constexpr):
    """The four counts, marked as multiples of VEC. A direct sum with VEC > 1 is depthwise."""
    if DIRECT and VEC > 1:
        counts = multiple(groups, VEC), multiple(pack, VEC), 1, 1
    else:
        counts = groups, pack, multiple(group_in, VEC), multiple(group_out, VEC)
    return counts


@triton.jit
def as_index(value, WIDE: tl.constexpr):
    """`value` in 64 bits if WIDE. Values computed from it then have 64 bits too.

    A kernel's WIDE is for offsets, and so widens strides. Only HUGE widens the numbers of pixels
    and channels, since no GPU has an instruction that divides in 64 bits.
    """
    if WIDE:
        value = tl.cast(value, tl.int64)
    return value


@triton.jit
def stride(value, OF: tl.constexpr, WIDE: tl.constexpr):
    return as_index(multiple(value, OF), WIDE)


@triton.jit
def add_product(total, left, right, DOT_FP32: tl.constexpr):
    """`total + left @ right`. DOT_FP32 comes from `Backend.widens_for_dot`."""
    if DOT_FP32:
        left, right = left.to(tl.float32), right.to(tl.float32)
    return tl.dot(left, right, total, input_precision="ieee")


@triton.jit
def has_nan(tile):
    """True if the tile holds a NaN, or infinities of both signs."""
    total = tl.sum(tl.sum(tile, 0), 0)
    return total != total


@triton.jit
def load_bias(bias, channels, mask, has_bias):
    return tl.load(bias + channels, mask=mask & (has_bias != 0), other=0.0).to(tl.float32)


@triton.jit
def count_runs(size, length, gap):
    """How many runs of `length` pixels, which lie `gap` apart, cover an axis.

    A dilated layer is a plain one on each set of pixels that lie a dilation apart.
    """
    return tl.cdiv(size, length * gap) * gap


@triton.jit
def run_start(index, length, gap):
    """The first pixel of one of `count_runs`' runs."""
    return index // gap * (length * gap) + index % gap


@triton.jit
def rows_feeding(first_row, end_row, pad_h, R: tl.constexpr, gap=1):
    """The input rows to slide over for these output rows, which lie `gap` apart.

    Padding above the image is skipped, unless a whole output row lies in it.
    """
    top, reach = first_row - pad_h, (R - 1) * gap
    first_inside = (top % gap + gap) % gap
    return tl.maximum(top, tl.minimum(top + reach, first_inside)), end_row - pad_h + reach


@triton.jit
def load_run(pointers, mask, row, rows, row_stride, x, width, step, N: tl.constexpr, gap=1):
    """N pixels of `row` that lie `gap` apart, from column `x` on. Those outside are zero."""
    pointers += row * row_stride
    mask &= (row >= 0) & (row < rows)
    run = ()
    for j in tl.static_range(N):
        inside = mask & (x + j * gap >= 0) & (x + j * gap < width)
        run += (tl.load(pointers + j * gap * step, mask=inside, other=0.0),)
    return run


@triton.jit
def weight_offsets(
    ins, outs, tap, TAPS: tl.constexpr, IN: tl.constexpr, OUT: tl.constexpr, FLIP: tl.constexpr
):
    """The offsets of the weights from channels `ins` to channels `outs` of the same group."""
    if FLIP:
        offsets = (ins * TAPS + (TAPS - 1 - tap)) * OUT + outs % OUT
    else:
        offsets = (outs * TAPS + tap) * IN + ins % IN
    return offsets


@triton.jit
def weight_tile_offsets(
    ins, outs, count, tap,
    TAPS: tl.constexpr, IN: tl.constexpr, OUT: tl.constexpr, FLIP: tl.constexpr,
):  # fmt: skip
    """`weight_offsets` for a tile. `count` is any positive number that is known only at launch."""
    # With a constant pitch Triton may make 2D block loads, whose limits nothing here checks.
    if FLIP:
        ins *= tl.minimum(count, 1)
    else:
        outs *= tl.minimum(count, 1)
    return weight_offsets(ins[:, None], outs[None, :], tap, TAPS, IN, OUT, FLIP)


@triton.jit
def store_depthwise_sums(partial, sums, channels, mask, TAPS: tl.constexpr):
    """Add up each tap's tile over its pixels, into `partial[channels, TAPS]`.

    This uses a single store, because Triton's compile time grows with the number of accesses.
    """
    taps = tl.arange(0, 64 if TAPS > 32 else 32 if TAPS > 16 else 16)[:, None]
    # With a constant pitch Triton could make a 2D block store, whose limits nothing here checks.
    channels = tl.where(mask, channels, 0)
    totals = tl.zeros((taps.shape[0], channels.shape[0]), tl.float32)
    for tap in tl.static_range(TAPS):
        totals = tl.where(taps == tap, tl.sum(sums[tap], 0, keep_dims=True), totals)
    tl.store(
        partial + (channels[None, :] * TAPS + taps), totals, mask=mask[None, :] & (taps < TAPS)
    )
