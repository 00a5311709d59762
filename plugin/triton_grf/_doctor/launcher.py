"""Looks for the C++ compiler and headers that Triton's launcher needs, where Triton would."""

from __future__ import annotations

import os
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .._compat.inspection import launcher_include_folders
from .diagnosis import Diagnosis

_SYCL_HEADER = "sycl/sycl.hpp"


def _fix_for(header: str) -> str:
    if header == _SYCL_HEADER:
        return "reinstall torch from PyTorch's XPU index, which brings intel-sycl-rt"
    if header == "Python.h":
        return "install Python's headers (package python3-dev)"
    if os.name == "nt":
        return "unpack the Level Zero SDK and set ZE_PATH to its folder"
    return "install Level Zero's headers (package libze-dev), or set ZE_PATH to their prefix"


def _compiler() -> str | None:
    usual = ("cl",) if os.name == "nt" else ("clang++", "g++")
    names = (os.environ.get("CXX", ""), "icpx", "dpclang++", *usual)
    return next(filter(None, map(shutil.which, filter(None, names))), None)


def _finds(compiler: str, header: str, folders: list[str]) -> bool:
    """Asks the preprocessor, which knows the system's folders. MSVC takes these options too."""
    with tempfile.TemporaryDirectory(prefix="triton-grf-") as folder:
        source = Path(folder, "probe.cpp")
        source.write_text(f"#if !__has_include(<{header}>)\n#error missing\n#endif\n", "ascii")
        command = [compiler, "-E", *(f"-I{each}" for each in folders), str(source)]
        return subprocess.run(command, capture_output=True).returncode == 0


def examine() -> Iterator[Diagnosis]:
    """This imports Triton, so call it through `queries`."""
    compiler = _compiler()
    if compiler is None:
        fix = (
            "install Visual Studio's C++ build tools, and work in their x64 Native Tools prompt"
            if os.name == "nt"
            else "install g++, or set CXX"
        )
        yield Diagnosis("launcher", "problem", "Triton needs a C++ compiler, and finds none", fix)
        return
    folders = [*launcher_include_folders(), sysconfig.get_path("include")]
    headers = ("level_zero/ze_api.h", _SYCL_HEADER, "Python.h")
    missing = [header for header in headers if not _finds(compiler, header, folders)]
    for header in missing:
        yield Diagnosis("launcher", "problem", f"{compiler} finds no {header}", _fix_for(header))
    if not missing:
        yield Diagnosis(
            "launcher", "ok", f"{compiler}, with the Level Zero, SYCL and Python headers"
        )
