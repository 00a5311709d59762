"""Tells a scratch overflow from the driver's other failures."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator

from ..._core.devices import Device
from ..._native.builder import overflow_in

_STDERR = 2
# ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, which 3.3 and 3.4 give by its number.
_BUILD_FAILURE = re.compile(r"MODULE_BUILD_FAILURE|0x70000004")


def is_build_failure(message: str) -> bool:
    """Whether the compiler itself gave up, as it will again for the same input."""
    return bool(_BUILD_FAILURE.search(message))


def overflow_of(error: Exception, log: str, device: Device) -> tuple[int, int] | None:
    """The scratch needed (0 if unknown) and the limit, if that is why a build failed."""
    overflow = overflow_in(f"{error}\n{log}", device)
    if overflow is None and type(error).__name__ == "OutOfResources":
        return 0, device.scratch_bytes_per_thread
    return overflow


@contextlib.contextmanager
def copying_stderr(log: list[str]) -> Iterator[None]:
    """Append what C code writes to stderr to `log`, and pass it on afterwards.

    Before 3.8 Triton prints the compiler's log and raises only a status. A crash would lose the
    text that is held back, so this is for kernels that have already failed once.
    """
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            copy = stack.enter_context(tempfile.TemporaryFile())
            original = os.dup(_STDERR)

            @stack.callback
            def restore() -> None:
                os.dup2(original, _STDERR)
                os.close(original)
                copy.seek(0)
                text = copy.read()
                log.append(text.decode(errors="replace"))
                with contextlib.suppress(OSError):
                    os.write(_STDERR, text)

            os.dup2(copy.fileno(), _STDERR)
        yield
