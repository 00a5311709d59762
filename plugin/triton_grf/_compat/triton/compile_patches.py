"""Makes the patches to `triton.compile`, which Triton exports under three names."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ..._patching.patches import Patch, Wrapper, around


def _in_module(module: str, advice: Callable[..., Any]) -> Wrapper:
    @functools.wraps(plain := around(advice))
    def wrap(original: Any) -> Any:
        call = plain(original)
        # Pickle finds a function by its module and its name.
        call.__module__ = module
        return call

    return wrap


def around_compile(advice: Callable[..., Any], reason: str) -> tuple[Patch, ...]:
    return tuple(
        Patch(f"{module}:compile", _in_module(module, advice), reason, takes="src target options")
        for module in ("triton", "triton.compiler", "triton.compiler.compiler")
    )
