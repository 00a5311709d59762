"""Tells a scratch overflow from the driver's other failures."""

from __future__ import annotations

import re

from ...._core.devices import Device
from ...._native.builder import overflow_in

# ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, which 3.3 and 3.4 give by its number.
_BUILD_FAILURE = re.compile(r"MODULE_BUILD_FAILURE|0x70000004")


def is_build_failure(message: str) -> bool:
    """True if the compiler itself failed, in which case its log says why."""
    return bool(_BUILD_FAILURE.search(message))


def overflow_of(error: Exception, log: str, device: Device) -> tuple[int, int] | None:
    """The scratch needed (0 if unknown) and the limit, if that is why a build failed."""
    overflow = overflow_in(log, device)
    if overflow is None and type(error).__name__ == "OutOfResources":
        return 0, device.scratch_bytes_per_thread
    return overflow
