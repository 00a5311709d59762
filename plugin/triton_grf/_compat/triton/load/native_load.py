"""Loads a native binary through Triton's `load_binary`, on any release."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

_NATIVE_VARIABLE = "TRITON_XPU_GEN_NATIVE_CODE"


def load_native(
    stock: Callable[..., tuple[Any, ...]], arguments: tuple[Any, ...]
) -> tuple[Any, ...]:
    """`arguments` are the name, the binary, shared memory, flags, perhaps the format, and more."""
    if len(arguments) > 5:
        return stock(*arguments[:4], False, *arguments[5:])
    # The loader of 3.3 reads a variable. `putenv` reaches C and leaves `os.environ`, which other
    # threads' compiles read, as it is.
    os.putenv(_NATIVE_VARIABLE, "1")
    try:
        return stock(*arguments)
    finally:
        if _NATIVE_VARIABLE in os.environ:
            os.putenv(_NATIVE_VARIABLE, os.environ[_NATIVE_VARIABLE])
        else:
            os.unsetenv(_NATIVE_VARIABLE)
