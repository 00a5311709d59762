"""The few OpenCL calls that execution needs, bound straight to Intel's CPU runtime.

The ICD loader is left out: the wheel registers a path that does not exist, and correcting that
through the environment would change what the user's own OpenCL code finds.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from ctypes import c_char_p, c_int32, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

DEVICE_TYPE_CPU = 2
DEVICE_NAME = 0x102B
DRIVER_VERSION = 0x102D
PROGRAM_BINARY_SIZES = 0x1165
PROGRAM_BINARIES = 0x1166
PROGRAM_BUILD_LOG = 0x1183

_ERROR_NAMES = {
    -1: "CL_DEVICE_NOT_FOUND",
    -5: "CL_OUT_OF_RESOURCES",
    -6: "CL_OUT_OF_HOST_MEMORY",
    -11: "CL_BUILD_PROGRAM_FAILURE",
    -30: "CL_INVALID_VALUE",
    -42: "CL_INVALID_BINARY",
    -46: "CL_INVALID_KERNEL_NAME",
    -50: "CL_INVALID_ARG_VALUE",
    -51: "CL_INVALID_ARG_SIZE",
    -54: "CL_INVALID_WORK_GROUP_SIZE",
    -63: "CL_INVALID_GLOBAL_WORK_SIZE",
}

_P = c_void_p
_QUERY = (c_uint32, c_size_t, _P, _P)
# These return a status.
_COMMANDS = {
    "clGetPlatformIDs": (c_uint32, _P, _P),
    "clGetDeviceIDs": (_P, c_uint64, c_uint32, _P, _P),
    "clGetDeviceInfo": (_P, *_QUERY),
    "clGetProgramInfo": (_P, *_QUERY),
    "clGetProgramBuildInfo": (_P, _P, *_QUERY),
    "clBuildProgram": (_P, c_uint32, _P, c_char_p, _P, _P),
    "clReleaseProgram": (_P,),
    "clSetKernelArg": (_P, c_uint32, c_size_t, _P),
    "clSetKernelArgSVMPointer": (_P, c_uint32, _P),
    "clEnqueueNDRangeKernel": (_P, _P, c_uint32, _P, _P, _P, c_uint32, _P, _P),
    "clFinish": (_P,),
}
# These return a handle, and the status through one more argument.
_CONSTRUCTORS = {
    "clCreateContext": (_P, c_uint32, _P, _P, _P),
    "clCreateCommandQueueWithProperties": (_P, _P, _P),
    "clCreateProgramWithIL": (_P, c_char_p, c_size_t),
    "clCreateProgramWithBinary": (_P, c_uint32, _P, _P, _P, _P),
    "clCreateKernel": (_P, c_char_p),
}


class OpenCLError(RuntimeError):
    """An OpenCL call returned an error status."""

    def __init__(self, function: str, status: int) -> None:
        super().__init__(f"{function} returned {_ERROR_NAMES.get(status, status)}")


class OpenCL:
    """A loaded runtime. Every call raises `OpenCLError` instead of returning a status."""

    def __init__(self, library_path: str) -> None:
        library = ctypes.CDLL(library_path)
        self._functions: dict[str, Callable[..., Any]] = {}
        for name, parameters in _COMMANDS.items():
            self._functions[name] = ctypes.CFUNCTYPE(c_int32, *parameters)((name, library))
        for name, parameters in _CONSTRUCTORS.items():
            self._functions[name] = ctypes.CFUNCTYPE(_P, *parameters, _P)((name, library))

    def call(self, name: str, *arguments: object) -> None:
        if status := self._functions[name](*arguments):
            raise OpenCLError(name, status)

    def create(self, name: str, *arguments: object) -> c_void_p:
        status = c_int32()
        handle = self._functions[name](*arguments, ctypes.byref(status))
        if status.value:
            raise OpenCLError(name, status.value)
        return c_void_p(handle)

    def text(self, name: str, *arguments: object) -> str:
        """The answer to a `clGet...Info` query whose value is a string."""
        size_bytes = c_size_t()
        self.call(name, *arguments, 0, None, ctypes.byref(size_bytes))
        answer = ctypes.create_string_buffer(size_bytes.value)
        self.call(name, *arguments, size_bytes, answer, None)
        return answer.value.decode(errors="replace").strip()
