# mypy: allow-untyped-defs, allow-incomplete-defs
"""Hopper's programmatic dependent launch (PDL): a kernel starts while the prior one finishes."""

from __future__ import annotations

import functools
import importlib

import triton
import triton.language as tl

from ._backend import Backend

_PREFETCH_LANES = tl.constexpr(256)


@functools.cache
def has_dependent_launch(backend: Backend) -> bool:
    """True on Hopper if Triton has the option `launch_pdl`, which came with `gdc_wait`."""
    return backend.arch == "sm_90" and hasattr(
        importlib.import_module("triton.language.extra.cuda"), "gdc_wait"
    )


@triton.jit
def wait_for_prior_kernel(launch_dependents):
    """Every program must call this before it accesses memory.

    With `launch_dependents`, the next kernel's programs may start now. Only short kernels gain:
    those programs start at uneven times, and so no longer share their reads in the cache.
    """
    tl.inline_asm_elementwise("griddepcontrol.wait; // $0", "=r", [], tl.int32, False, 1)
    if launch_dependents:
        tl.inline_asm_elementwise(
            "griddepcontrol.launch_dependents; // $0", "=r", [], tl.int32, False, 1
        )


@triton.jit
def _prefetch(base, row, pitch, row_bytes):
    address = (base + row.to(tl.int64) * pitch).to(tl.int64, bitcast=True) & -16
    tl.inline_asm_elementwise(
        "{ .reg .pred p; setp.gt.s32 p, $2, 0; @p cp.async.bulk.prefetch.L2.global [$1], $2; }",
        "=r,l,r", [address, row_bytes], tl.int32, False, 1,
    )  # fmt: skip


@triton.jit
def prefetch_rows(base, rows, pitch, row_bytes, programs):
    """Prefetch the first `row_bytes` of each row into L2. `programs` programs share the work.

    L2 is coherent, so this may precede `wait_for_prior_kernel`. `row_bytes` is a multiple of 16.
    """
    row = tl.program_id(0) + programs * tl.arange(0, _PREFETCH_LANES)
    wanted = (row < rows) & (tl.program_id(0) < programs)
    _prefetch(base, row, pitch, tl.where(wanted, row_bytes, 0))


@triton.jit
def prefetch_own_rows(base, rows, pitch, row_bytes):
    """As `prefetch_rows`, for up to 256 rows that only this program reads."""
    row = tl.arange(0, _PREFETCH_LANES)
    _prefetch(base, row, pitch, tl.where(row < rows, row_bytes, 0))
