"""Reads the binary that the driver built, through the handle that Triton's loader returns.

Triton infers `n_regs` from the flags, and so cannot know what the compiler chose for itself.
"""

from __future__ import annotations

import ctypes
import functools
import os
from typing import Any

from ...._core.errors import InputError
from ...._native import zebin

_CAPSULE_NAME = b"kernel_bundle"
# A soname fixes the ABI. Only those in which these calls have been run are used.
_SYCL_LIBRARIES = ("libsycl.so.8", "libsycl.so.9")
_FIRST_IMAGE = "_ZNK4sycl3_V16detail19kernel_bundle_plain5beginEv"
_NATIVE_HANDLE = "_ZNK4sycl3_V16detail18device_image_plain9getNativeEv"


def _already_loaded(names: tuple[str, ...]) -> ctypes.CDLL | None:
    for name in names if hasattr(os, "RTLD_NOLOAD") else ():
        try:
            return ctypes.CDLL(name, mode=os.RTLD_NOLOAD)
        except OSError:
            continue
    return None


def _function(library: ctypes.CDLL, name: str, result: Any, *parameters: Any) -> Any:
    function = library[name]
    function.restype, function.argtypes = result, parameters
    return function


@functools.cache
def _functions() -> tuple[Any, Any, Any] | None:
    sycl, level_zero = _already_loaded(_SYCL_LIBRARIES), _already_loaded(("libze_loader.so.1",))
    if sycl is None or level_zero is None:
        return None
    pointer = ctypes.c_void_p
    try:
        return (
            _function(sycl, _FIRST_IMAGE, pointer, pointer),
            _function(sycl, _NATIVE_HANDLE, pointer, pointer),
            _function(level_zero, "zeModuleGetNativeBinary", ctypes.c_int, *[pointer] * 3),
        )
    except AttributeError:
        return None


def _native_binary(module: object) -> bytes | None:
    signature = (ctypes.py_object, ctypes.c_char_p)
    if not _function(ctypes.pythonapi, "PyCapsule_IsValid", ctypes.c_int, *signature)(
        module, _CAPSULE_NAME
    ):
        return None
    functions = _functions()
    if functions is None:
        return None
    first_image, native_handle, get_binary = functions
    unwrap = _function(ctypes.pythonapi, "PyCapsule_GetPointer", ctypes.c_void_p, *signature)
    image = first_image(unwrap(module, _CAPSULE_NAME))
    handle = image and native_handle(image)
    size = ctypes.c_size_t()
    if not handle or get_binary(handle, ctypes.byref(size), None):
        return None
    binary = ctypes.create_string_buffer(size.value)
    return None if get_binary(handle, ctypes.byref(size), binary) else binary.raw


def facts_of_module(module: object, name: str) -> zebin.Facts | None:
    """None where the binary cannot be had; the driver's own figures then have to do."""
    binary = _native_binary(module)
    try:
        return zebin.read_facts(binary, name) if binary else None
    except InputError:
        return None
