"""Loads a native binary or SPIR-V through Triton's `load_binary`, on any release."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

_NATIVE_VARIABLE = "TRITON_XPU_GEN_NATIVE_CODE"
_Values = tuple[Any, ...]


def _load(stock: Callable[..., _Values], arguments: _Values, *, is_spirv: bool) -> _Values:
    """`arguments` are the name, the binary, shared memory, flags, perhaps the format, and more."""
    if len(arguments) > 5:
        return stock(*arguments[:4], is_spirv, *arguments[5:])
    # The loader of 3.3 reads a variable. `putenv` reaches C and leaves `os.environ`, which other
    # threads' compiles read, as it is.
    os.putenv(_NATIVE_VARIABLE, "0" if is_spirv else "1")
    try:
        return stock(*arguments)
    finally:
        if _NATIVE_VARIABLE in os.environ:
            os.putenv(_NATIVE_VARIABLE, os.environ[_NATIVE_VARIABLE])
        else:
            os.unsetenv(_NATIVE_VARIABLE)


def load_native(stock: Callable[..., _Values], arguments: _Values) -> _Values:
    return _load(stock, arguments, is_spirv=False)


def load_spirv(stock: Callable[..., _Values], arguments: _Values) -> _Values:
    return _load(stock, arguments, is_spirv=True)
