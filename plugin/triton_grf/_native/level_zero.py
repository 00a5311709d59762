"""Calls the Level Zero driver directly, with no torch and no C++ compiler.

A compiler's worker imports this module, so it uses only the standard library.
"""

from __future__ import annotations

import ctypes
import functools
import os
from collections.abc import Callable, Iterator
from ctypes import byref, c_char, c_char_p, c_size_t, c_uint8, c_uint32, c_uint64, c_void_p
from typing import Any, NamedTuple

LOADER = "libze_loader.so.1"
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


def _handles(get: Callable[..., int], *parent: c_void_p) -> list[c_void_p]:
    count = c_uint32()
    get(*parent, byref(count), None)
    handles = (c_void_p * count.value)()
    get(*parent, byref(count), handles)
    return [c_void_p(handle) for handle in handles if handle]


def _contents(get: Callable[..., int], parent: c_void_p) -> bytes:
    size = c_size_t()
    if not parent or get(parent, byref(size), None):
        return b""
    buffer = ctypes.create_string_buffer(size.value)
    return b"" if get(parent, byref(size), buffer) else buffer.raw


class _Gpu(NamedTuple):
    properties: dict[str, Any]
    # Names this very card, under this driver, in any process.
    identity: str
    driver: c_void_p
    device: c_void_p


def _enumerate(loader: ctypes.CDLL) -> Iterator[_Gpu]:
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
                yield _Gpu(
                    gpu, f"{bytes(device.uuid).hex()}-{driver.version}", driver_handle, handle
                )


def gpus() -> list[dict[str, Any]]:
    """Each GPU's properties, by torch's keys. Raises `OSError` if there is no loader."""
    loader = ctypes.CDLL("ze_loader.dll" if os.name == "nt" else LOADER)
    return [gpu.properties for gpu in _enumerate(loader)]


@functools.cache
def identity_of(handle: int | None, name: str | None) -> str | None:
    """The identity of the GPU that has this handle here, or else of the only one with this name.

    None unless the program has loaded the driver itself, on Linux.
    """
    try:
        loader = ctypes.CDLL(LOADER, mode=os.RTLD_NOLOAD)
    except (OSError, AttributeError):
        return None
    named = [gpu for gpu in _enumerate(loader) if gpu.properties["name"] == name]
    found = [gpu for gpu in named if gpu.device.value == handle] or named
    return found[0].identity if len(found) == 1 else None


class Compiler:
    """The driver's compiler for one GPU, in a context of its own. Use it only in a worker.

    IGC recovers from an abort through one `jmp_buf` for the whole process, so a second build beside
    the program's own would turn a failed build into a crash.
    """

    def __init__(self, identity: str) -> None:
        self._loader, self._context = ctypes.CDLL(LOADER), c_void_p()
        (gpu,) = (gpu for gpu in _enumerate(self._loader) if gpu.identity == identity)
        self._device = gpu.device
        if self._loader.zeContextCreate(
            gpu.driver, byref(_Context(_CONTEXT)), byref(self._context)
        ):
            raise OSError("the driver gives no context")

    def build(self, flags: bytes, spirv: bytes) -> tuple[int, bytes, bytes]:
        """The driver's status, its log and the binary."""
        loader, module, log = self._loader, c_void_p(), c_void_p()
        source = _Module(_MODULE, None, _FORMAT_SPIRV, len(spirv), spirv, flags)
        outputs = byref(module), byref(log)
        status = loader.zeModuleCreate(self._context, self._device, byref(source), *outputs)
        try:
            binary = b"" if status else _contents(loader.zeModuleGetNativeBinary, module)
            return status, _contents(loader.zeModuleBuildLogGetString, log), binary
        finally:
            if log:
                loader.zeModuleBuildLogDestroy(log)
            if not status:
                loader.zeModuleDestroy(module)
