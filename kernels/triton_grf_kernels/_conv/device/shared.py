# mypy: disable-error-code="assignment, no-untyped-def"
"""Device functions that the convolution kernels share."""

import inspect
from collections.abc import Callable
from typing import Any

import triton
import triton.language as tl


def kernel(*, pointers: int) -> Callable[[Callable[..., None]], Any]:
    """`triton.jit` with no specialisation on integers, so that a new image size costs no compile.

    The first `pointers` parameters are the tensors. `multiple` restores what alignment is known.
    A channel stride of 1 is still compiled in, as it decides how lanes are laid over a tile.
    """

    def decorate(function: Callable[..., None]) -> Any:
        others = list(inspect.signature(function).parameters.values())[pointers:]
        integers = [other.name for other in others if other.annotation is not tl.constexpr]
        return triton.jit(
            function,
            do_not_specialize=[name for name in integers if name not in ("src_sc", "dst_sc")],
            do_not_specialize_on_alignment=integers,
        )

    return decorate


@triton.jit
def multiple(value, OF: tl.constexpr):
    """`value`, a multiple of OF, in a form from which the compiler can tell as much."""
    return value // OF * OF


@triton.jit
def channel_counts(groups, pack, group_in, group_out, VEC: tl.constexpr, DIRECT: tl.constexpr):
    """The same four, with what VEC promises. A direct sum with VEC > 1 is depthwise."""
    if DIRECT and VEC > 1:
        counts = multiple(groups, VEC), multiple(pack, VEC), 1, 1
    else:
        counts = groups, pack, multiple(group_in, VEC), multiple(group_out, VEC)
    return counts


@triton.jit
def as_index(value, WIDE: tl.constexpr):
    """`value` in the type that offsets are computed in. Whatever derives from it inherits that."""
    if WIDE:
        value = value.to(tl.int64)
    return value


@triton.jit
def add_product(total, left, right, DOT_FP32: tl.constexpr):
    """DOT_FP32 is `Backend.widens_for_dot`."""
    if DOT_FP32:
        left, right = left.to(tl.float32), right.to(tl.float32)
    return tl.dot(left, right, total, input_precision="ieee")


@triton.jit
def has_nan(tile):
    """Whether the tile holds a NaN. Infinities of both signs count as one."""
    total = tl.sum(tl.sum(tile, 0), 0)
    return total != total


@triton.jit
def load_bias(bias, channels, live, has_bias):
    return tl.load(bias + channels, mask=live & (has_bias != 0), other=0.0).to(tl.float32)


@triton.jit
def rows_feeding(first_row, end_row, pad_h, R: tl.constexpr):
    """The input rows to slide over for these output rows.

    Padding above the image is skipped, unless a whole output row lies in it.
    """
    top = first_row - pad_h
    return tl.maximum(top, tl.minimum(top + (R - 1), 0)), end_row - pad_h + (R - 1)
