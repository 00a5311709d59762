# mypy: allow-untyped-defs, allow-incomplete-defs
"""The row quantiser's device code. An operand given as None is compiled out."""

import triton
import triton.language as tl

from ..._dependent_launch import wait_for_prior_kernel
from .rounding import encode, quotient, reciprocal_of

SMALLEST_NORMAL = tl.constexpr(2.0**-126)
LARGEST_FINITE = tl.constexpr(3.4028234663852886e38)


@triton.jit
def _read(row: tl.tensor, columns: tl.tensor, mask: tl.tensor) -> tl.tensor:
    return tl.load(row + columns, mask, other=0.0).to(tl.float32)


@triton.jit
def _lanes(COUNT: tl.constexpr, SCALAR: tl.constexpr) -> tl.tensor:
    """`arange(COUNT)`. SCALAR stops the factors' vector layout spreading to a misaligned row."""
    lanes = tl.arange(0, COUNT)
    return tl.max_contiguous(lanes, 1) if SCALAR else lanes


@triton.jit
def _load_block(x, smooth, residual, weight, columns, n, readable):
    """The input with its residual, and that times the column factors. Masked lanes are zero."""
    mask = (columns < n) & readable
    total = _read(x, columns, mask)
    if residual is not None:
        total += _read(residual, columns, mask)
    values = total
    if weight is not None:
        values *= _read(weight, columns, mask)
    if smooth is not None:
        values *= _read(smooth, columns, mask)
    return total, values


@triton.jit
def _prefetch(row: tl.tensor, start: tl.tensor, n: tl.tensor, COUNT: tl.constexpr) -> None:
    """Prefetch COUNT columns into NVIDIA's L2 cache. Triton has no portable operation for this."""
    columns = tl.minimum(start + 32 * tl.arange(0, COUNT // 32), n - 1)
    tl.inline_asm_elementwise(
        "prefetch.global.L2 [$1];", "=r,l", [row + columns], tl.int32, False, 1
    )


@triton.jit
def magnitude_bits(values: tl.tensor) -> tl.tensor:
    """Integers that sort as the magnitudes do, with NaN largest. A float maximum drops NaN."""
    return values.to(tl.int32, bitcast=True) & 0x7FFFFFFF


@triton.jit
def _store_codes(q, values, divisor, mask, usable, FORMAT: tl.constexpr, TRUNCATE: tl.constexpr):
    codes = encode(quotient(values, divisor, reciprocal_of(divisor)), FORMAT, TRUNCATE)
    # A second masked store costs one instruction per vector, and a select one per element.
    tl.store(q, codes, mask & usable)
    tl.store(q, 0, mask & ~usable)


@triton.jit(
    do_not_specialize=[
        "rows", "width", "x_stride", "q_stride", "residual_stride", "smooth_stride", "experts",
        "rows_ahead", "launch_dependents",
    ]
)  # fmt: skip
def quantise_rows(
    x, q, scales, smooth, expert_ids, residual, weight, totals, eps,
    rows, width, x_stride, q_stride, residual_stride, smooth_stride, experts,
    rows_ahead, launch_dependents,
    UNIT: tl.constexpr, TOP_K: tl.constexpr,
    FORMAT: tl.constexpr, LIMIT: tl.constexpr, TRUNCATE: tl.constexpr,
    ROWS: tl.constexpr, HELD: tl.constexpr, STEP: tl.constexpr, PDL: tl.constexpr,
):  # fmt: skip
    """Quantise ROWS rows, each by its own largest magnitude.

    A row's first HELD columns stay in registers. The rest are read twice, STEP at a time; STEP is
    0 when there are none. The width and strides count UNITs of elements, which tells the compiler
    how wide its accesses may be. With `rows_ahead`, the head of a later row is prefetched.
    """
    if PDL:
        wait_for_prior_kernel(launch_dependents)
    n = width * UNIT
    index = tl.program_id(0).to(tl.int64)
    head = _lanes(HELD, UNIT == 1 and STEP > 0)
    present = True
    if ROWS > 1:
        index = index * ROWS + tl.arange(0, ROWS)[:, None]
        present = index < rows
        # With every operand in one shape, none changes layout through shared memory.
        head = tl.broadcast_to(head[None, :], (ROWS, HELD))
    readable = present
    # A token's slots are neighbours in the grid, so that they share its row in the cache.
    token = index // TOP_K
    row = index % TOP_K * (rows // TOP_K) + token
    x += token * x_stride * UNIT
    q += row * q_stride * UNIT
    if residual is not None:
        residual += token * residual_stride * UNIT
    if expert_ids is not None:
        expert = tl.load(expert_ids + index, present, other=0)
        readable = (expert >= 0) & (expert < experts) & present
        smooth += tl.where(readable, expert, 0).to(tl.int64) * smooth_stride * UNIT

    total, held = _load_block(x, smooth, residual, weight, head, n, readable)
    if rows_ahead is not None:
        later = tl.minimum(token + rows_ahead, rows - 1) - token
        _prefetch(x + later * x_stride * UNIT, 0, n, HELD)
        if STEP > 0:
            _prefetch(x, HELD, n, HELD)
    if totals is not None:
        tl.store(totals + row * n + head, total, (head < n) & present)
    peak = tl.max(magnitude_bits(held), -1, keep_dims=ROWS > 1)
    if weight is not None:
        squares = tl.sum(total * total, -1, keep_dims=ROWS > 1)
    if STEP > 0:
        tl.static_assert(ROWS == 1)
        peaks = tl.zeros((STEP,), tl.int32)
        tail_squares = tl.zeros((STEP,), tl.float32)
        for start in range(HELD, n, STEP):
            columns = start + _lanes(STEP, UNIT == 1)
            part, values = _load_block(x, smooth, residual, weight, columns, n, readable)
            if totals is not None:
                tl.store(totals + row * n + columns, part, columns < n)
            peaks = tl.maximum(peaks, magnitude_bits(values))
            if weight is not None:
                tail_squares += part * part
        peak = tl.maximum(peak, tl.max(peaks))
        if weight is not None:
            squares += tl.sum(tail_squares)

    largest = peak.to(tl.float32, bitcast=True)
    divisor = quotient(largest, LIMIT, 1 / LIMIT)
    scale = tl.where(largest <= LARGEST_FINITE, divisor, largest)
    if weight is not None:
        # The norm multiplies a whole row by one number, so it changes the scale and not the codes.
        scale *= tl.rsqrt(squares / n + eps)
    scale = tl.where((divisor < SMALLEST_NORMAL) | (scale < SMALLEST_NORMAL), 0.0, scale)
    usable = (scale > 0) & (scale <= LARGEST_FINITE)

    _store_codes(q + head, held, divisor, (head < n) & present, usable, FORMAT, TRUNCATE)
    if STEP > 0:
        # Backwards: the columns read last are the likeliest to be cached still.
        steps = tl.cdiv(n - HELD, STEP)
        for done in range(steps):
            columns = HELD + (steps - 1 - done) * STEP + _lanes(STEP, UNIT == 1)
            _, values = _load_block(x, smooth, residual, weight, columns, n, readable)
            _store_codes(q + columns, values, divisor, columns < n, usable, FORMAT, TRUNCATE)
    tl.store(scales + row, scale, present)
