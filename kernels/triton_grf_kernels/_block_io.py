# mypy: allow-untyped-defs, allow-incomplete-defs
"""Intel's 2D block IO: the hardware's limits, and descriptors that Triton lowers to it."""

from __future__ import annotations

import triton
import triton.language as tl

HAS_DESCRIPTORS = hasattr(tl, "make_tensor_descriptor")
# A surface is the 2D region of memory that a block load or store addresses. Its base must be
# aligned to this and its rows at least this long. Triton checks neither; a violation gives garbage.
BLOCK_IO_BYTES = 64
_PITCH_UNIT_BYTES = 16
# The limit on both the pitch in bytes and the number of rows.
_LARGEST_EXTENT = 2**24


def is_surface(height: int, width: int, pitch: int, element_bytes: int) -> bool:
    """True if 2D block IO can access this surface from an aligned base. Sizes count elements."""
    return (
        0 < height <= _LARGEST_EXTENT
        and BLOCK_IO_BYTES <= width * element_bytes <= pitch * element_bytes <= _LARGEST_EXTENT
        and width % max(2, 4 // element_bytes) == 0
        and pitch * element_bytes % _PITCH_UNIT_BYTES == 0
    )


@triton.jit
def describe(base, height, width, pitch, ROWS: tl.constexpr, COLS: tl.constexpr):
    """A descriptor of a surface that passed `is_surface`, with its multiples visible to Triton."""
    BITS: tl.constexpr = base.dtype.element_ty.primitive_bitwidth
    WIDTH_UNIT: tl.constexpr = 4 if BITS == 8 else 2
    PITCH_UNIT: tl.constexpr = 128 // BITS
    # A group along K may be empty, and a surface may not. The other two maxima change no value:
    # without them IGC writes the width and the pitch again before each load of a loop.
    shape = [tl.maximum(height, 1), tl.maximum(width // WIDTH_UNIT, 1) * WIDTH_UNIT]
    pitch = tl.maximum(pitch // PITCH_UNIT, 1) * PITCH_UNIT
    # Triton looks up every attribute that a kernel names, even in code that is never compiled.
    return getattr(tl, "make_tensor_descriptor")(base, shape, [pitch, 1], [ROWS, COLS])  # noqa: B009
