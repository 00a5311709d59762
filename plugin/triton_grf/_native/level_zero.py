"""Calls the Level Zero driver directly: with no torch, no C++ compiler, and without the GIL."""

from __future__ import annotations

import ctypes
import functools
import os
from collections.abc import Callable, Iterator
from ctypes import byref, c_char, c_char_p, c_size_t, c_uint8, c_uint32, c_uint64, c_void_p
from typing import Any

from .result import Run

_GPUS_ONLY = 1
_TYPE_GPU = 1
_INTEL = 0x8086
_DRIVER_PROPERTIES, _DEVICE_PROPERTIES, _IP_VERSION = 0x1, 0x3, 0x1000F
_CONTEXT, _MODULE, _FORMAT_SPIRV = 0xD, 0x1B, 0
# The driver adds its build number to this.
_FIRST_DRIVER_VERSION = 0x01030000
_HEAD = (("kind", c_uint32), ("next", c_void_p))


class _Driver(ctypes.Structure):
    _fields_ = (*_HEAD, ("uuid", c_uint8 * 16), ("version", c_uint32))


class _IpVersion(ctypes.Structure):
    _fields_ = (*_HEAD, ("value", c_uint32))


class _Device(ctypes.Structure):
    _fields_ = (
        *_HEAD,
        ("type", c_uint32),
        ("vendor_id", c_uint32),
        ("device_id", c_uint32),
        ("flags_and_clock", c_uint32 * 3),
        ("largest_allocation", c_uint64),
        ("topology", c_uint32 * 7),
        ("timer", c_uint64 * 2),
        ("uuid", c_uint8 * 16),
        ("name", c_char * 256),
    )


class _Context(ctypes.Structure):
    _fields_ = (*_HEAD, ("flags", c_uint32))


class _Module(ctypes.Structure):
    _fields_ = (
        *_HEAD,
        ("format", c_uint32),
        ("size", c_size_t),
        ("code", c_char_p),
        ("flags", c_char_p),
        ("constants", c_void_p),
    )


def _handles(get: Callable[..., int], *owner: c_void_p) -> list[c_void_p]:
    count = c_uint32()
    get(*owner, byref(count), None)
    handles = (c_void_p * count.value)()
    get(*owner, byref(count), handles)
    return [c_void_p(handle) for handle in handles if handle]


def _contents(get: Callable[..., int], owner: c_void_p) -> bytes:
    size = c_size_t()
    if not owner or get(owner, byref(size), None):
        return b""
    buffer = ctypes.create_string_buffer(size.value)
    return b"" if get(owner, byref(size), buffer) else buffer.raw


def _enumerate(loader: ctypes.CDLL) -> Iterator[tuple[dict[str, Any], c_void_p, c_void_p]]:
    """Each GPU, with the handles of its driver and of itself."""
    if loader.zeInit(_GPUS_ONLY):
        return
    for driver_handle in _handles(loader.zeDriverGet):
        driver = _Driver(_DRIVER_PROPERTIES)
        loader.zeDriverGetProperties(driver_handle, byref(driver))
        for handle in _handles(loader.zeDeviceGet, driver_handle):
            ip_version = _IpVersion(_IP_VERSION)
            device = _Device(_DEVICE_PROPERTIES, ctypes.addressof(ip_version))
            loader.zeDeviceGetProperties(handle, byref(device))
            if (device.type, device.vendor_id) == (_TYPE_GPU, _INTEL):
                gpu = {
                    "name": device.name.decode(errors="replace"),
                    "device_id": device.device_id,
                    "architecture": ip_version.value << 8,
                    "driver_build": driver.version - _FIRST_DRIVER_VERSION,
                }
                yield gpu, driver_handle, handle


def gpus() -> list[dict[str, Any]]:
    """Each in the keys that torch gives Triton. Raises `OSError` if there is no loader."""
    loader = ctypes.CDLL("ze_loader.dll" if os.name == "nt" else "libze_loader.so.1")
    return [gpu for gpu, _, _ in _enumerate(loader)]


class Compiler:
    """The driver's compiler for one GPU, in a context of its own. Threads may share it."""

    def __init__(self, loader: ctypes.CDLL, context: c_void_p, device: c_void_p) -> None:
        self._loader, self._context, self._device = loader, context, device

    def build(self, spirv: bytes, flags: str) -> Run:
        loader, module, log = self._loader, c_void_p(), c_void_p()
        source = _Module(_MODULE, None, _FORMAT_SPIRV, len(spirv), spirv, flags.encode())
        outputs = byref(module), byref(log)
        status = loader.zeModuleCreate(self._context, self._device, byref(source), *outputs)
        try:
            text = _contents(loader.zeModuleBuildLogGetString, log).decode(errors="replace")
            if status:
                return Run(text, failure=f"the driver reported error {status:#x}")
            return Run(text, _contents(loader.zeModuleGetNativeBinary, module))
        finally:
            if log:
                loader.zeModuleBuildLogDestroy(log)
            if not status:
                loader.zeModuleDestroy(module)


@functools.cache
def compiler_for(name: str | None, device_id: int | None) -> Compiler | None:
    """None unless the program has loaded the driver itself, on Linux, and it has such a GPU."""
    try:
        loader = ctypes.CDLL("libze_loader.so.1", mode=os.RTLD_NOLOAD)
    except (OSError, AttributeError):
        return None
    for gpu, driver, device in _enumerate(loader):
        if gpu["name"] == name and device_id in (None, gpu["device_id"]):
            context = c_void_p()
            failed = loader.zeContextCreate(driver, byref(_Context(_CONTEXT)), byref(context))
            return None if failed else Compiler(loader, context, device)
    return None
