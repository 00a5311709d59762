"""Asks the Level Zero driver for its GPUs, which needs neither torch nor a compiler."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable, Iterator
from ctypes import byref, c_char, c_uint8, c_uint32, c_uint64, c_void_p
from typing import Any

_GPUS_ONLY = 1
_TYPE_GPU = 1
_INTEL = 0x8086
_DRIVER_PROPERTIES, _DEVICE_PROPERTIES, _IP_VERSION = 0x1, 0x3, 0x1000F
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


def _handles(get: Callable[..., int], *owner: c_void_p) -> list[c_void_p]:
    count = c_uint32()
    get(*owner, byref(count), None)
    handles = (c_void_p * count.value)()
    get(*owner, byref(count), handles)
    return [c_void_p(handle) for handle in handles if handle]


def gpus() -> Iterator[dict[str, Any]]:
    """Each in the keys that torch gives Triton. Raises `OSError` if there is no loader."""
    loader = ctypes.CDLL("ze_loader.dll" if os.name == "nt" else "libze_loader.so.1")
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
                yield {
                    "name": device.name.decode(errors="replace"),
                    "device_id": device.device_id,
                    "architecture": ip_version.value << 8,
                    "driver_build": driver.version - _FIRST_DRIVER_VERSION,
                }
