"""The build worker: holds ocloc or the driver open, and builds what its parent sends, in turn.

It runs as a bare script (`python -I -S`), perhaps under another C library, so it imports only
the standard library. Messages in both directions are a length and then `marshal` data.
"""

from __future__ import annotations

import ctypes
import functools
import marshal
import os
import resource
import runpy
import select
import signal
import sys
import threading
from collections.abc import Callable

# A driver's worker holds a context on the GPU, so it leaves soon.
_IDLE_SECONDS = {"ocloc": 120, "driver": 5}
_PARENT_CHECK_MILLISECONDS = 500
_FAULTS = {signal.SIGSEGV, signal.SIGILL, signal.SIGBUS, signal.SIGFPE, signal.SIGABRT}
_Bytes = ctypes.POINTER(ctypes.c_uint8)


def _exit_with_parent(requests: int, parent: int) -> None:
    """End the process, even in mid-build, when the parent has closed its end or is gone."""
    hangup = select.poll()
    hangup.register(requests, select.POLLHUP)
    while not hangup.poll(_PARENT_CHECK_MILLISECONDS) and os.getppid() == parent:
        # A fault signal that another process has sent waits behind the mask.
        for number in signal.sigpending() & _FAULTS:
            os._exit(128 + number)
    os._exit(0)


def _invoke(ocloc: ctypes.CDLL, arguments: list[bytes], spirv: bytes) -> tuple[int, bytes, bytes]:
    """Run ocloc on buffers. Returns its status, its log and the binary."""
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


def _open_ocloc(ocloc_library: str, igc_library: str) -> Callable[..., tuple[int, bytes, bytes]]:
    # ocloc opens and closes IGC for each build; this reference keeps it loaded and initialised.
    ctypes.CDLL(igc_library)
    return functools.partial(_invoke, ctypes.CDLL(ocloc_library))


def _open_driver(loader_library: str, gpu: str) -> Callable[..., tuple[int, bytes, bytes]]:
    # The parent's own, which it may have found by a search path that this process lacks.
    ctypes.CDLL(loader_library)
    level_zero = runpy.run_path(os.path.join(os.path.dirname(__file__), "level_zero.py"))
    return level_zero["Compiler"](gpu).build


def main(parent: int, kind: str, *details: str) -> None:
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    # The compiler prints to standard output, which must not reach the replies.
    os.dup2(2, 1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # ocloc catches faults and jumps out of them, which can leave it waiting for ever on a lock of
    # its own. A fault whose signal is blocked ends the process instead.
    signal.pthread_sigmask(signal.SIG_BLOCK, _FAULTS)
    threading.Thread(target=_exit_with_parent, args=(0, parent), daemon=True).start()
    build = _open_ocloc(*details) if kind == "ocloc" else _open_driver(*details)

    def send(message: str | tuple[int, bytes, bytes]) -> None:
        data = marshal.dumps(message)
        replies.write(len(data).to_bytes(8, "little") + data)
        replies.flush()

    while select.select([requests], [], [], _IDLE_SECONDS[kind])[0] and (size := requests.read(8)):
        arguments, spirv = marshal.loads(requests.read(int.from_bytes(size, "little")))
        send("started")
        send(build(arguments, spirv))
    os._exit(0)


if __name__ == "__main__":
    main(int(sys.argv[1]), *sys.argv[2:])
