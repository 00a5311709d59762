"""Keeps a warp count that Triton cannot compile from ending the program."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..._patching.patches import Patch, around


def _translate_or_raise(translate: Callable[..., Any], *arguments: Any) -> Any:
    if (module := translate(*arguments)) is None:
        raise RuntimeError("failed to translate module to LLVM IR")
    return module


PATCH = Patch(
    "triton._C.libtriton:llvm.to_module",
    around(_translate_or_raise),
    "a variant of `fit` that 3.3 cannot translate is an error, as from 3.4, and not a crash",
    optional=True,
)
