"""Parses IR text with Triton's own MLIR parser."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any


def new_context(backend: Any) -> Any:
    from triton._C.libtriton import ir

    context = ir.context()
    # A context's thread pool does not survive a fork. Later releases start none.
    if hasattr(context, "disable_multithreading"):
        context.disable_multithreading()
    ir.load_dialects(context)
    backend.load_dialects(context)
    return context


def parse_module(backend: Any, text: str) -> Any:
    """A fresh module from TTIR or TTGIR text, which Triton verifies as it reads."""
    from triton._C.libtriton import ir

    context = new_context(backend)
    with tempfile.TemporaryDirectory(prefix="triton-grf-") as folder:
        path = Path(folder, "kernel.mlir")
        path.write_text(text, encoding="utf-8")
        module = ir.parse_mlir_module(str(path), context)
    module.context = context
    return module
