"""Compiles the device's C++ against the installed torch, once."""

from __future__ import annotations

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from ..._core.errors import ToolError
from ..._core.settings import cache_folder
from ..packages import folder_of

_SOURCES = Path(__file__).with_name("csrc")
_FLAGS = ("-std=c++20", "-O1", "-shared", "-fPIC", "-fvisibility=hidden", "-w")
_MOST_QUOTED_LINES = 5


def _torch_folder() -> Path:
    if (folder := folder_of("torch")) is None:
        raise ToolError("torch is not installed: pip install torch")
    return folder


def library_path() -> Path:
    """The library's place in the cache. Each build of torch has one, wherever it is installed."""
    torch = _torch_folder()
    digest = hashlib.sha256(repr(_FLAGS).encode())
    for path in (torch / "version.py", *sorted(_SOURCES.iterdir())):
        digest.update(path.read_bytes())
    # Builds from one commit with other settings have the same version.
    digest.update(str((torch / "lib" / "libtorch_cpu.so").stat().st_size).encode())
    return cache_folder() / "torch-device" / f"{digest.hexdigest()[:16]}.so"


def _compiler() -> list[str]:
    named = shlex.split(os.environ.get("CXX", ""))
    for command in [named] if named else (["c++"], ["g++"], ["clang++"]):
        if shutil.which(command[0]):
            return command
    cause = f"CXX names {named[0]}, which is not there" if named else "none is on the PATH"
    raise ToolError(
        f"simulating a GPU in torch needs a C++ compiler, and {cause}: install g++, or set CXX"
    )


def _compile(compiler: list[str], library: Path) -> None:
    torch, partial = _torch_folder(), library.with_suffix(".partial")
    command = [*compiler, *_FLAGS, f"-I{torch / 'include'}", str(_SOURCES / "device.cpp")]
    command += [f"-L{torch / 'lib'}", "-lc10", "-ltorch_cpu", "-o", str(partial)]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode:
        lines = result.stderr.splitlines()
        quoted = ([line for line in lines if "error" in line] or lines)[:_MOST_QUOTED_LINES]
        raise ToolError(
            "the simulated GPU does not compile against this torch: use a C++20 compiler such as "
            f"g++ 12, or upgrade triton-grf. {shlex.join(command)} says:\n" + "\n".join(quoted)
        )
    partial.replace(library)


def require_library(say: Callable[[str], object] = lambda text: None) -> Path:
    """The library, which is built first if need be. Raises `ToolError` if it cannot be."""
    if sys.platform != "linux":
        raise ToolError("a GPU can be simulated in torch on Linux only: on Windows, use WSL 2")
    library = library_path()
    if library.exists():
        return library
    from filelock import FileLock

    compiler = _compiler()
    try:
        library.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(library.with_suffix(".lock")):
            if not library.exists():
                say("compiling the simulated GPU for this torch, which is needed only once")
                _compile(compiler, library)
    except OSError as error:
        raise ToolError(
            f"cannot write to {library.parent} ({error.strerror}): set XDG_CACHE_HOME to a folder "
            "that you can write to"
        ) from None
    return library
