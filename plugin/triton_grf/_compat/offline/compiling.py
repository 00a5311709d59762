"""Compiles one kernel for a GPU that is named and need not be there."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from ..._core.vendors import require_any
from .target import target_for


def compile_for(source: Any, device: str, options: Mapping[str, Any] | None = None) -> Any:
    """As `triton.compile`, for a device such as "bmg" or "B580", under the policy.

    `source` is an `ASTSource` or the path of a TTIR or TTGIR file. The kernel is built natively,
    so `decision` has its registers and spills; it cannot be launched. Raises `InputError` for an
    unknown device, `ToolError` with no Intel backend or ocloc, and whatever Triton does.
    """
    import triton

    source = os.fspath(source) if isinstance(source, os.PathLike) else source
    target = target_for(require_any(device))
    return triton.compile(source, target=target, options=dict(options or {}))
