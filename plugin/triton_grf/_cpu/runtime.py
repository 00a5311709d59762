"""Finds Intel's CPU OpenCL runtime, starts it once per process, and builds and launches on it."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from ctypes import byref, c_size_t, c_void_p
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from .._core.errors import BuildError, ToolError
from . import opencl
from .opencl import OpenCL, OpenCLError

_LIBRARY = "libintelocl.so"
_LOCAL_MEMORY_VARIABLE = "CL_CONFIG_CPU_FORCE_LOCAL_MEM_SIZE"
# More than `struct sigaction` takes in any C library.
_SIGACTION_BYTES = 512
_INSTALL_HINT = "install it with `pip install intel-opencl-rt intel-cmplr-lib-rt` (x86-64 Linux)"


@dataclass(frozen=True)
class LocalMemory:
    """A kernel argument that stands for this much shared memory per work-group."""

    size_bytes: int


# An address, the bytes of a scalar, or shared memory.
Argument = int | bytes | LocalMemory


def _candidate_libraries() -> Iterator[Path]:
    try:
        files = metadata.files("intel-opencl-rt") or []
    except metadata.PackageNotFoundError:
        files = []
    yield from (Path(str(file.locate())).resolve() for file in files if file.name == _LIBRARY)
    # Where conda, and oneAPI's setvars.sh, put it.
    for folder in (f"{sys.prefix}/lib", *os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)):
        if folder:
            yield Path(folder, _LIBRARY)


def require_library() -> Path:
    """The runtime's shared library, found without loading it."""
    if os.name == "nt":
        raise ToolError("the CPU device is for x86-64 Linux: on Windows, use WSL 2")
    for path in _candidate_libraries():
        if path.is_file():
            return path
    raise ToolError(f"Intel's CPU OpenCL runtime ({_LIBRARY}) was not found: {_INSTALL_HINT}")


@contextlib.contextmanager
def _keeping_signal_handlers() -> Iterator[None]:
    """The runtime takes over SIGINT, SIGTERM and every crash signal as it starts."""
    sigaction = ctypes.CDLL(None).sigaction
    numbers = signal.valid_signals()
    saved = {int(number): ctypes.create_string_buffer(_SIGACTION_BYTES) for number in numbers}
    for number, action in saved.items():
        sigaction(number, None, action)
    try:
        yield
    finally:
        for number, action in saved.items():
            sigaction(number, action, None)


@contextlib.contextmanager
def _allowing_more_shared_memory() -> Iterator[None]:
    """The default, 256 KiB, is less than some GPUs have and than a dot without DPAS can need."""
    if _LOCAL_MEMORY_VARIABLE in os.environ:
        yield
        return
    os.environ[_LOCAL_MEMORY_VARIABLE] = "2MB"
    try:
        yield
    finally:
        del os.environ[_LOCAL_MEMORY_VARIABLE]


class Runtime:
    """The CPU device, with one context and one queue. Launches return when they have finished."""

    def __init__(self) -> None:
        library = require_library()
        platform, device = c_void_p(), c_void_p()
        try:
            self._cl = cl = OpenCL(str(library))
            cl.call("clGetPlatformIDs", 1, byref(platform), None)
            cl.call("clGetDeviceIDs", platform, opencl.DEVICE_TYPE_CPU, 1, byref(device), None)
            context = cl.create("clCreateContext", None, 1, byref(device), None, None)
            self._queue = cl.create("clCreateCommandQueueWithProperties", context, device, None)
            self._device, self._context = device, context
        except (OSError, AttributeError, OpenCLError) as error:
            raise ToolError(f"{library} does not start ({error}): re{_INSTALL_HINT}") from error
        self.device_name = cl.text("clGetDeviceInfo", self._device, opencl.DEVICE_NAME)
        self.version = cl.text("clGetDeviceInfo", self._device, opencl.DRIVER_VERSION)
        # Arguments are state of the kernel object, so setting them and launching is one step.
        self._launching = threading.Lock()

    def build(self, spirv: bytes, flags: str) -> bytes:
        """Compile SPIR-V to a binary for `load`. `BuildError` carries the compiler's log."""
        cl = self._cl
        try:
            program = cl.create("clCreateProgramWithIL", self._context, spirv, len(spirv))
        except OpenCLError as error:
            raise BuildError(f"the runtime refuses its SPIR-V: {error}") from error
        try:
            cl.call("clBuildProgram", program, 1, byref(self._device), flags.encode(), None, None)
            size = c_size_t()
            cl.call("clGetProgramInfo", program, opencl.PROGRAM_BINARY_SIZES, 8, byref(size), None)
            binary = ctypes.create_string_buffer(size.value)
            address = c_void_p(ctypes.addressof(binary))
            cl.call("clGetProgramInfo", program, opencl.PROGRAM_BINARIES, 8, byref(address), None)
            return binary.raw
        except OpenCLError as error:
            log = cl.text("clGetProgramBuildInfo", program, self._device, opencl.PROGRAM_BUILD_LOG)
            lines = [line for line in log.splitlines() if not line.startswith("remark:")]
            raise BuildError("\n".join(lines) or str(error)) from error
        finally:
            cl.call("clReleaseProgram", program)

    def load(self, binary: bytes, name: str, flags: str) -> c_void_p:
        """The kernel `name` of a binary that `build` made with `flags`."""
        cl, device = self._cl, byref(self._device)
        size, address = c_size_t(len(binary)), ctypes.c_char_p(binary)
        program = cl.create(
            "clCreateProgramWithBinary", self._context, 1, device, byref(size), byref(address), None
        )
        try:
            cl.call("clBuildProgram", program, 1, device, flags.encode(), None, None)
            return cl.create("clCreateKernel", program, name.encode())
        finally:
            cl.call("clReleaseProgram", program)

    def launch(
        self,
        kernel: c_void_p,
        grids: Iterable[Sequence[int]],
        work_items: int,
        arguments: Sequence[Argument],
    ) -> None:
        """Run each grid of work-groups of `work_items`. The device shares this process's memory."""
        cl = self._cl
        with self._launching:
            for index, argument in enumerate(arguments):
                if isinstance(argument, int):
                    cl.call("clSetKernelArgSVMPointer", kernel, index, argument)
                elif isinstance(argument, bytes):
                    cl.call("clSetKernelArg", kernel, index, len(argument), argument)
                else:
                    cl.call("clSetKernelArg", kernel, index, argument.size_bytes, None)
            local_size = (c_size_t * 3)(work_items, 1, 1)
            for grid in grids:
                global_size = (c_size_t * 3)(grid[0] * work_items, grid[1], grid[2])
                extent = (3, None, global_size, local_size)
                cl.call("clEnqueueNDRangeKernel", self._queue, kernel, *extent, 0, None, None)
                cl.call("clFinish", self._queue)


_runtime: Runtime | None = None
_starting = threading.Lock()


def get() -> Runtime:
    """This process's runtime, started on first use."""
    global _runtime
    with _starting:
        if _runtime is None:
            # Fail here first: a system with no runtime may have no `sigaction` either.
            require_library()
            with _keeping_signal_handlers(), _allowing_more_shared_memory():
                _runtime = Runtime()
        return _runtime


def describe() -> str:
    """The device and the runtime's version, in one line. Raises `ToolError` if there is none."""
    runtime = get()
    return f"{runtime.device_name}, Intel CPU Runtime for OpenCL {runtime.version}"
