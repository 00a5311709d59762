"""Reads from SYCL's handles the binary that the driver built, and the GPU that is current.

Triton infers `n_regs` from the flags, and so cannot know what the compiler chose for itself.
"""

from __future__ import annotations

import ctypes
import functools
import os
from typing import Any

from ...._core import signals
from ...._core.errors import InputError
from ...._native import level_zero, zebin

_CAPSULE_NAME = b"kernel_bundle"
# A soname fixes the ABI. Only those in which these calls have been run are used.
_SYCL_LIBRARIES = ("libsycl.so.8", "libsycl.so.9")
_FIRST_IMAGE = "_ZNK4sycl3_V16detail19kernel_bundle_plain5beginEv"
_NATIVE_HANDLE = "_ZNK4sycl3_V16detail18device_image_plain9getNativeEv"
_DEVICE_OF_QUEUE = "_ZNK4sycl3_V15queue10get_deviceEv"
_NATIVE_DEVICE = "_ZNK4sycl3_V16device9getNativeEv"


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
    sycl, loader = _already_loaded(_SYCL_LIBRARIES), _already_loaded((level_zero.LOADER,))
    if sycl is None or loader is None:
        return None
    pointer = ctypes.c_void_p
    try:
        return (
            _function(sycl, _FIRST_IMAGE, pointer, pointer),
            _function(sycl, _NATIVE_HANDLE, pointer, pointer),
            _function(loader, "zeModuleGetNativeBinary", ctypes.c_int, *[pointer] * 3),
        )
    except AttributeError:
        return None


def _capsule_function(name: str, result: Any, *parameters: Any) -> Any:
    return _function(ctypes.pythonapi, f"PyCapsule_{name}", result, ctypes.py_object, *parameters)


def _is_bundle(module: object) -> bool:
    return bool(_capsule_function("IsValid", ctypes.c_int, ctypes.c_char_p)(module, _CAPSULE_NAME))


def unload(module: object, function: object) -> None:
    """Free a build that will never be launched.

    Triton's loader keeps a reference to its capsules, so their destructors would never run.
    """
    if not _is_bundle(module) or _functions() is None:
        return
    destructor_type = ctypes.PYFUNCTYPE(None, ctypes.py_object)
    for capsule in (function, module):
        if destroy := _capsule_function("GetDestructor", destructor_type)(capsule):
            _capsule_function("SetDestructor", ctypes.c_int, ctypes.c_void_p)(capsule, None)
            destroy(capsule)


def native_binary(module: object) -> bytes | None:
    """The module's zebin. None if it is unavailable, and the driver's own figures must do."""
    if not _is_bundle(module) or (functions := _functions()) is None:
        return None
    first_image, native_handle, get_binary = functions
    unwrap = _capsule_function("GetPointer", ctypes.c_void_p, ctypes.c_char_p)
    image = first_image(unwrap(module, _CAPSULE_NAME))
    handle = image and native_handle(image)
    size = ctypes.c_size_t()
    if not handle or get_binary(handle, ctypes.byref(size), None):
        return None
    binary = ctypes.create_string_buffer(size.value)
    return None if get_binary(handle, ctypes.byref(size), binary) else binary.raw


def info_of_module(module: object, name: str) -> zebin.KernelInfo | None:
    if binary := native_binary(module):
        with signals.suppress(InputError):
            return zebin.read_kernel_info(binary, name)
    return None


def _native_device(sycl: ctypes.CDLL, queue: int) -> int | None:
    pointer = ctypes.c_void_p
    # A `sycl::device` is returned through a first argument. This copy is never destroyed, which
    # keeps alive only what lives as long as the process.
    device = (pointer * 8)()
    _function(sycl, _DEVICE_OF_QUEUE, None, pointer, pointer)(device, queue)
    return _function(sycl, _NATIVE_DEVICE, pointer, pointer)(device)


def current_gpu() -> str | None:
    """The identity of the GPU on which this thread launches, by which a worker finds it.

    Triton's number will not do: `ONEAPI_DEVICE_SELECTOR` renumbers the GPUs for SYCL alone.
    """
    from triton.runtime import driver

    get_queue = getattr(driver.active.utils, "get_sycl_queue", None)
    if get_queue is None or _already_loaded((level_zero.LOADER,)) is None:
        return None
    sycl, queue = _already_loaded(_SYCL_LIBRARIES), get_queue()
    is_known = sycl and queue and hasattr(sycl, _DEVICE_OF_QUEUE) and hasattr(sycl, _NATIVE_DEVICE)
    handle = _native_device(sycl, queue) if sycl and is_known else None
    return level_zero.identity_of(handle, driver.active.get_current_target().arch.get("name"))
