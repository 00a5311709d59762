"""Parses IR text with Triton's own MLIR parser, and prints it so that nothing is lost."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path
from typing import Any

# It has no dialect's prefix, which a module's attribute must have, and sorts after all others.
_INVALID_ATTRIBUTE = "zz"
_PRINTED_ATTRIBUTE = re.compile(r"(?: attributes)? \{zz = true\}|, zz = true(?=\})")


def new_context(backend: Any) -> Any:
    from triton._C.libtriton import ir

    context = ir.context()
    # A context's thread pool does not survive a fork. Later releases start none.
    if hasattr(context, "disable_multithreading"):
        context.disable_multithreading()
    ir.load_dialects(context)
    backend.load_dialects(context)
    return context


def exact_text(module: Any) -> str:
    """Text from which the module compiles to the very same binary. The module is spoilt.

    The usual form drops the locations of a loop's arguments, which reach the debug information.
    MLIR's generic form has them, and the bindings print it only for a module that is not valid.
    """
    from triton._C.libtriton import ir

    module.set_attr(_INVALID_ATTRIBUTE, ir.builder(module.context).get_bool_attr(True))
    return _PRINTED_ATTRIBUTE.sub("", str(module))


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
