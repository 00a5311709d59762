"""Has Triton's own parser and verifier check IR that a pass has rewritten."""

from __future__ import annotations

import tempfile
from pathlib import Path


class VerificationError(Exception):
    """Triton rejected the IR, or could not be asked."""


def verify(text: str) -> str:
    """The IR as Triton prints it. On a `VerificationError`, MLIR has printed why on stderr."""
    try:
        from triton._C import libtriton
    except ImportError as error:
        raise VerificationError(f"Triton is needed to verify rewritten IR: {error}") from error

    context = libtriton.ir.context()
    for name in ("ir", "intel", "nvidia", "amd"):
        if hasattr(libtriton, name):
            getattr(libtriton, name).load_dialects(context)
    with tempfile.TemporaryDirectory(prefix="triton-grf-") as folder:
        path = Path(folder, "rewritten.mlir")
        path.write_text(text.removeprefix("\ufeff"), encoding="utf-8")
        try:
            return str(libtriton.ir.parse_mlir_module(str(path), context))
        except RuntimeError as error:
            raise VerificationError("the installed Triton rejects the rewritten IR") from error
