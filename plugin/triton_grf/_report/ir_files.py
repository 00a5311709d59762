"""Compiles TTIR and TTGIR files for a GPU that is not there."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from .._core.errors import InputError, ToolError
from .._offline.target import target_for
from .._offline.vendors import OTHER_GPUS, find_other, require_any

# What changes the code that is generated from TTIR, and means the same for every target.
_PORTABLE_OPTIONS = (
    *("num_warps", "num_stages", "num_ctas", "enable_fp_fusion", "debug", "large_grf"),
    *("threads_per_warp", "warp_size", "advanced_path", "one_matrix_per_load_for_bt"),
    *("optimize_epilogue", "reduce_variable_liveness", "split_barriers_scope", "use_barrier"),
    *("loop_distribute", "code_sinking", "sub_32_dpas", "maxnreg", "waves_per_eu"),
)
_DIAGNOSTIC = re.compile(r"(?::(\d+:\d+)\)?)?: error: (.*)")


def portable_options(options: dict[str, Any]) -> dict[str, Any]:
    """The part of a kernel's options or metadata that a job carries."""
    kept = {name: options[name] for name in _PORTABLE_OPTIONS if options.get(name) is not None}
    libraries = dict(options.get("extern_libs") or ())
    libraries.pop("libdevice", None)
    return {**kept, "extern_libs": libraries} if libraries else kept


def triton_version(devices: Iterable[str]) -> str | None:
    """None unless a Triton with a back end for each of these devices is installed."""
    try:
        import triton
    except ImportError:
        return None
    needed = {gpu.package if (gpu := find_other(name)) else "intel" for name in devices}
    return triton.__version__ if needed <= triton.backends.backends.keys() else None


def require_triton(devices: Iterable[str]) -> None:
    for name in devices:
        if triton_version([name]) is not None:
            continue
        if find_other(name):
            raise ToolError(f"{name} needs a Triton with its back end: install upstream triton")
        others = ",".join(gpu.name for gpu in OTHER_GPUS if triton_version([gpu.name]))
        raise ToolError(
            f"for {name}, this input needs a Triton with Intel's backend: install triton-xpu in "
            "place of triton (see `triton-grf doctor`), or give SPIR-V"
            + (f"; this Triton compiles for --device {others}" if others else "")
        )


def describe(error: BaseException) -> str:
    """The cause on the first line. Triton's front end puts it after a source excerpt."""
    cause = error
    while cause.__cause__ is not None:
        cause = cause.__cause__
    detail = str(getattr(cause, "error_message", None) or cause).strip()
    first = f"{type(cause).__name__}: {detail}".removesuffix(": ")
    return first if str(error).strip() in first else f"{first}\n{error}"


@contextlib.contextmanager
def diagnostics() -> Iterator[list[tuple[str, str]]]:
    """Hold back what MLIR prints. Afterwards the list has each error's position and message."""
    errors: list[tuple[str, str]] = []
    sys.stderr.flush()
    with tempfile.TemporaryFile() as printed:
        original = os.dup(2)
        os.dup2(printed.fileno(), 2)
        try:
            yield errors
        finally:
            os.dup2(original, 2)
            os.close(original)
            printed.seek(0)
            errors += _DIAGNOSTIC.findall(printed.read().decode(errors="replace"))


def kernel_name(path: Path, shown_as: str, device: str) -> str:
    """Have Triton read the file. Raises `InputError`, with the position, if it cannot."""
    from triton.compiler import make_backend

    from .._triton.modules import parse_module

    backend = make_backend(target_for(require_any(device)))
    try:
        with diagnostics() as errors:
            name: str = parse_module(backend, path.read_text("utf-8")).get_entry_func_name()
    except RuntimeError as error:
        position, message = errors[0] if errors else ("", str(error))
        raise InputError(
            f"{shown_as}:{position}{':' if position else ''} {message}; give IR written by "
            f"Triton {triton_version([device])}, or the kernel's SPIR-V"
        ) from None
    if not name:
        raise InputError(f"{shown_as} has no kernel: give IR with a public tt.func")
    return name


def compile_file(path: str, device: str, options: dict[str, Any]) -> Any:
    import triton

    return triton.compile(path, target=target_for(require_any(device)), options=options)
