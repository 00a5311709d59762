"""Applies an adaptation to one of torch's modules, or says that this torch is not recognised."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from .._core import log
from .._patching.imports import when_imported


def has_intel_backend() -> bool:
    return "intel" in getattr(sys.modules.get("triton.backends"), "backends", ())


def adapt(name: str, adaptation: Callable[[Any], object]) -> None:
    """Call `adaptation(module)` once `name` is imported. A missing attribute fails no import."""

    def attempt(module: Any) -> None:
        try:
            adaptation(module)
        except AttributeError as error:
            if has_intel_backend():
                log.warn_once(
                    f"{name} is not as the plugin knows it ({error}), so its support for "
                    "torch.compile is partial; upgrade triton-grf"
                )

    when_imported(name, attempt)
