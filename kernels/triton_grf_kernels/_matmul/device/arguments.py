# mypy: disable-error-code="assignment, no-untyped-def"
"""The named tuples in which `matmul_kernel` takes most of its arguments.

Triton specialises on each integer in a tuple, by whether it is 1 or a multiple of 16, and ignores
`do_not_specialize` there. The general kernel must not be specialised, so the host passes it those
integers through `encode`, and it calls `decode`.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import triton
import triton.language as tl

from ..problem import Strides


class Sizes(NamedTuple):
    batch: int
    n: int
    k: int
    groups: int


class MatrixStrides(NamedTuple):
    a: Strides
    b: Strides
    c: Strides
    d: Strides


class VectorStrides(NamedTuple):
    """Each is 0 where all groups, rows or columns share their values."""

    bias_group: int
    a_scale_row: int
    b_scale_col: int
    b_scale_group: int


class Constants(NamedTuple):
    ENCODED: tl.constexpr
    # The number of groups, rounded up to a power of two.
    GROUPS: tl.constexpr
    # A divisor of m, which tells the compiler how wide accesses along m may be.
    M_UNIT: tl.constexpr
    # Each is one of the kinds of access that `access` lists.
    A_ACCESS: tl.constexpr
    B_ACCESS: tl.constexpr
    C_ACCESS: tl.constexpr
    D_ACCESS: tl.constexpr
    A_BY_COLUMNS: tl.constexpr
    B_BY_COLUMNS: tl.constexpr
    PERSISTENT: tl.constexpr
    # TMA is slow past a matrix's end, so the last tile moves up, and computes some rows again.
    SHIFTS_LAST_ROWS: tl.constexpr
    # Offsets within a tile need 64 bits.
    WIDE: tl.constexpr
    PRECISION: tl.constexpr
    INTEGER_SUMS: tl.constexpr
    # The arguments of `to_fp8`, or None.
    D_LIMIT: tl.constexpr
    D_FORMAT: tl.constexpr
    NVIDIA_TANH: tl.constexpr
    PDL: tl.constexpr


def encode(values: Any) -> Any:
    """The named tuple with each integer made into one that is neither 1 nor a multiple of 16."""
    return values._make(encode(x) if isinstance(x, tuple) else x << 2 | 2 for x in values)


@triton.jit
def decode(values, INT32: tl.constexpr = False):
    """A flat tuple's integers as they were before `encode`. A large one stays in 64 bits."""
    decoded = ()
    for i in tl.static_range(len(values)):
        decoded += ((values[i] >> 2).to(tl.int32 if INT32 else values[i].dtype),)
    return decoded
