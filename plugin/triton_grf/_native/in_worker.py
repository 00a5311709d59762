"""What a compiler's worker runs: it keeps ocloc or the driver open, and builds what it is sent.

The worker may run on another C library, so this imports only the standard library.
"""

from __future__ import annotations

import ctypes
import functools
import os
import signal
import threading

from .._core.workers import send_progress
from .level_zero import Compiler

# The compiler's status, its log and the binary.
Result = tuple[int, bytes, bytes]
_Bytes = ctypes.POINTER(ctypes.c_uint8)


def _exit_on_faults() -> None:
    """ocloc catches faults and jumps out of them, which can leave it waiting on its own lock.

    A fault whose signal is blocked ends the process instead, and leaves no core file.
    """
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faults = {signal.SIGSEGV, signal.SIGILL, signal.SIGBUS, signal.SIGFPE, signal.SIGABRT}
    signal.pthread_sigmask(signal.SIG_BLOCK, faults)
    # Such a signal from another process would wait behind the mask.
    threading.Thread(target=lambda: os._exit(128 + signal.sigwait(faults)), daemon=True).start()


@functools.cache
def _ocloc(ocloc_library: str, igc_library: str) -> ctypes.CDLL:
    _exit_on_faults()
    # ocloc opens and closes IGC for each build; this reference keeps it loaded and initialised.
    ctypes.CDLL(igc_library)
    return ctypes.CDLL(ocloc_library)


@functools.cache
def _driver(loader_library: str, gpu: str) -> Compiler:
    _exit_on_faults()
    # The parent's own loader, which it may have found by a search path that this process lacks.
    ctypes.CDLL(loader_library)
    return Compiler(gpu)


def run_driver(loader_library: str, gpu: str, flags: bytes, spirv: bytes) -> Result:
    driver = _driver(loader_library, gpu)
    send_progress("began")
    return driver.build(flags, spirv)


def run_ocloc(ocloc_library: str, igc_library: str, arguments: list[bytes], spirv: bytes) -> Result:
    """Run ocloc's command line on buffers in place of files."""
    ocloc = _ocloc(ocloc_library, igc_library)
    send_progress("began")
    input_name = arguments[arguments.index(b"-file") + 1]
    count = ctypes.c_uint32()
    data = ctypes.POINTER(_Bytes)()
    lengths = ctypes.POINTER(ctypes.c_uint64)()
    names = ctypes.POINTER(ctypes.c_char_p)()
    outputs = [ctypes.byref(output) for output in (count, data, lengths, names)]
    status = ocloc.oclocInvoke(
        len(arguments),
        (ctypes.c_char_p * len(arguments))(*arguments),
        1,
        (ctypes.c_char_p * 1)(spirv),
        (ctypes.c_uint64 * 1)(len(spirv)),
        (ctypes.c_char_p * 1)(input_name),
        0,
        None,
        None,
        None,
        *outputs,
    )
    files = {names[i]: ctypes.string_at(data[i], lengths[i]) for i in range(count.value)}
    ocloc.oclocFreeOutput(*outputs)
    log = files.pop(b"stdout.log", b"")
    binary = next((file for file in files.values() if file[:4] == b"\x7fELF"), b"")
    return status, log, binary
