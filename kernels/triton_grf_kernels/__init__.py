"""Triton kernels with one source for XPU, CUDA and ROCm.

A name's module, and with it PyTorch and Triton, is imported when the name is first used.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._backend import backend as backend
    from ._backend import default_device as default_device

_MODULE_OF = {
    "backend": "._backend",
    "default_device": "._backend",
}

__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(_MODULE_OF[name], __name__), name)
    return value


def __dir__() -> list[str]:
    return __all__
