# mypy: allow-untyped-defs, allow-incomplete-defs
"""Intel's 2D block IO: the hardware's limits, and descriptors that Triton lowers to it."""

from __future__ import annotations

import triton
import triton.language as tl

HAS_DESCRIPTORS = hasattr(tl, "make_tensor_descriptor")
# A surface's address must be a multiple of this, and its rows this long. Triton checks neither
# for a descriptor, and the hardware returns garbage.
BLOCK_IO_BYTES = 64
_PITCH_UNIT_BYTES = 16
# The most bytes between two rows, and the most rows.
_REACH = 2**24


def is_surface(height: int, width: int, pitch: int, element_bytes: int) -> bool:
    """Whether block IO takes these rows, given an aligned address. Sizes are in elements."""
    return (
        0 < height <= _REACH
        and BLOCK_IO_BYTES <= width * element_bytes <= pitch * element_bytes <= _REACH
        and width % max(2, 4 // element_bytes) == 0
        and pitch * element_bytes % _PITCH_UNIT_BYTES == 0
    )


@triton.jit
def describe(base, height, width, pitch, ROWS: tl.constexpr, COLS: tl.constexpr):
    """The host has checked `is_surface`. Triton must see the multiples for itself."""
    BITS: tl.constexpr = base.dtype.element_ty.primitive_bitwidth
    WIDTH_UNIT: tl.constexpr = 4 if BITS == 8 else 2
    PITCH_UNIT: tl.constexpr = 128 // BITS
    # A group along K may be empty, and a surface may not. The other two maxima change no value:
    # without them IGC writes the width and the pitch again before each load of a loop.
    shape = [tl.maximum(height, 1), tl.maximum(width // WIDTH_UNIT, 1) * WIDTH_UNIT]
    pitch = tl.maximum(pitch // PITCH_UNIT, 1) * PITCH_UNIT
    # Triton looks up every attribute that a kernel names, even in code that is never compiled.
    return getattr(tl, "make_tensor_descriptor")(base, shape, [pitch, 1], [ROWS, COLS])  # noqa: B009
