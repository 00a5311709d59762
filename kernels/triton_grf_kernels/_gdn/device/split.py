# mypy: allow-untyped-defs, allow-incomplete-defs
"""The device code that moves Gated DeltaNet's projections to their four parts, or back."""

import triton
import triton.language as tl


@triton.jit
def _as_integers(pointer: tl.tensor) -> tl.tensor:
    """Cast to an integer pointer, so that nothing can quieten a NaN or flush a subnormal."""
    if pointer.dtype.element_ty == tl.float32:
        integers = pointer.to(tl.pointer_type(tl.int32))
    else:
        integers = pointer.to(tl.pointer_type(tl.int16))
    return integers


@triton.jit
def _move(packed, first, second, in_first, in_second, MERGE: tl.constexpr):
    if MERGE:
        bits = tl.load(first, in_first, other=0) | tl.load(second, in_second, other=0)
        tl.store(packed, bits, in_first | in_second)
    else:
        bits = tl.load(packed, in_first | in_second)
        tl.store(first, bits, in_first)
        tl.store(second, bits, in_second)


@triton.jit
def split_projections(
    qkvz, ba, qkv, z, b, a,
    qkvz_row_stride, qkvz_column_stride, ba_row_stride, ba_column_stride,
    GROUPS: tl.constexpr, KEY: tl.constexpr, VALUE: tl.constexpr, GATES: tl.constexpr,
    UNIT: tl.constexpr, TILE: tl.constexpr, GATE_TILE: tl.constexpr, MERGE: tl.constexpr,
):  # fmt: skip
    """Move one tile of one row. With MERGE the four parts are read and the projections written.

    A row of `qkvz` is GROUPS times `[q: KEY | k: KEY | v: VALUE | z: VALUE]`, and one of `ba` is
    GROUPS times `[b: GATES | a: GATES]`; the contiguous layout is the case of one group. KEY, VALUE
    and TILE count UNITs of elements, which move together.
    """
    GROUP: tl.constexpr = 2 * KEY + 2 * VALUE
    TILES: tl.constexpr = (GROUPS * GROUP + TILE - 1) // TILE
    GATE_TILES: tl.constexpr = (2 * GROUPS * GATES + GATE_TILE - 1) // GATE_TILE
    row = (tl.program_id(0) // (TILES + GATE_TILES)).to(tl.int64)
    tile = tl.program_id(0) % (TILES + GATE_TILES)
    # The gates have programs of their own, so that no program waits for memory twice.
    if tile < TILES:
        unit = tile * TILE + tl.arange(0, TILE)[:, None]
        lane = tl.arange(0, UNIT)[None, :]
        group = unit // GROUP
        place = unit % GROUP
        key_part = (place // KEY * GROUPS + group) * KEY + place % KEY
        value_part = group * VALUE + (place - 2 * KEY)
        qkv_unit = tl.where(place < 2 * KEY, key_part, 2 * GROUPS * KEY + value_part)
        column = (unit * UNIT + lane).to(tl.int64)
        _move(
            _as_integers(qkvz) + row * qkvz_row_stride + column * qkvz_column_stride,
            _as_integers(qkv) + (row * (GROUPS * (GROUP - VALUE)) + qkv_unit) * UNIT + lane,
            _as_integers(z) + (row * (GROUPS * VALUE) + value_part - VALUE) * UNIT + lane,
            (group < GROUPS) & (place < GROUP - VALUE),
            (group < GROUPS) & (place >= GROUP - VALUE),
            MERGE,
        )
    else:
        gate = (tile - TILES) * GATE_TILE + tl.arange(0, GATE_TILE)
        head = (row * GROUPS + gate // (2 * GATES)) * GATES + gate % GATES
        _move(
            _as_integers(ba) + row * ba_row_stride + gate.to(tl.int64) * ba_column_stride,
            _as_integers(b) + head,
            _as_integers(a) + head,
            (gate < 2 * GROUPS * GATES) & (gate % (2 * GATES) < GATES),
            (gate < 2 * GROUPS * GATES) & (gate % (2 * GATES) >= GATES),
            MERGE,
        )
