# mypy: allow-untyped-defs, allow-incomplete-defs
"""Lets a launch begin while the one before it ends: Hopper's programmatic dependent launch."""

from __future__ import annotations

import functools
import importlib

import triton
import triton.language as tl

from ._backend import Backend

_PREFETCH_LANES = tl.constexpr(256)


@functools.cache
def overlaps_launches(backend: Backend) -> bool:
    """The launch option came to Triton together with this function."""
    return backend.arch == "sm_90" and hasattr(
        importlib.import_module("triton.language.extra.cuda"), "gdc_wait"
    )


@triton.jit
def await_earlier_launches(admits_next):
    """Must come before any access to memory, in every program.

    With `admits_next`, the next launch may take its places now. That suits short kernels only:
    those places are uneven, and programs that start apart no longer share what they read.
    """
    tl.inline_asm_elementwise("griddepcontrol.wait; // $0", "=r", [], tl.int32, False, 1)
    if admits_next:
        tl.inline_asm_elementwise(
            "griddepcontrol.launch_dependents; // $0", "=r", [], tl.int32, False, 1
        )


@triton.jit
def prefetch_rows(base, rows, pitch, row_bytes, programs):
    """The first `programs` programs share the fetching of these rows' heads into the L2 cache.

    That cache is coherent, so this may come before the wait. `row_bytes` is a multiple of 16.
    """
    row = tl.program_id(0) + programs * tl.arange(0, _PREFETCH_LANES)
    address = (base + row.to(tl.int64) * pitch).to(tl.int64, bitcast=True) & -16
    size = tl.where((row < rows) & (tl.program_id(0) < programs), row_bytes, 0)
    tl.inline_asm_elementwise(
        "{ .reg .pred p; setp.gt.s32 p, $2, 0; @p cp.async.bulk.prefetch.L2.global [$1], $2; }",
        "=r,l,r", [address, size], tl.int32, False, 1,
    )  # fmt: skip
