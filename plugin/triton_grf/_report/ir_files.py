"""Reads and checks TTIR and TTGIR files, and turns Triton's errors about them into text."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from triton_grf_passes import MAX_CHARACTERS, IRError, parse

from .._compat.offline import compiling
from .._compat.triton.passes.diagnostics import DIAGNOSTIC
from .._core.errors import InputError, ToolError
from .._core.stderr import captured_stderr
from .._core.vendors import OTHER_GPUS, find_other, require_any
from . import files

# The options that change the code generated from TTIR, and mean the same for every target.
_PORTABLE_OPTIONS = (
    *("num_warps", "num_stages", "num_ctas", "enable_fp_fusion", "debug", "large_grf"),
    *("threads_per_warp", "warp_size", "advanced_path", "one_matrix_per_load_for_bt"),
    *("optimize_epilogue", "reduce_variable_liveness", "split_barriers_scope", "use_barrier"),
    *("loop_distribute", "code_sinking", "sub_32_dpas", "skip_passes", "maxnreg", "waves_per_eu"),
)
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")


def portable_options(options: dict[str, Any]) -> dict[str, Any]:
    """The subset of a kernel's options or metadata that is needed to compile its TTIR again."""
    kept = {name: options[name] for name in _PORTABLE_OPTIONS if options.get(name) is not None}
    libraries = dict(options.get("extern_libs") or ())
    libraries.pop("libdevice", None)
    return {**kept, "extern_libs": libraries} if libraries else kept


def triton_version(devices: Iterable[str]) -> str | None:
    """None unless a Triton with a back end for each of these devices is installed."""
    return compiling.triton_version(*map(require_any, devices))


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
    """The error with its root cause first. Triton's front end puts that after a source excerpt."""
    cause = error
    while cause.__cause__ is not None:
        cause = cause.__cause__
    detail = str(getattr(cause, "error_message", None) or cause).strip()
    first = f"{type(cause).__name__}: {detail}".removesuffix(": ")
    return first if str(error).strip() in first else f"{first}\n{error}"


def read(path: Path) -> str:
    """The IR's text, if it is within the limits that `triton-grf-opt` has."""
    try:
        text = files.read(path, MAX_CHARACTERS, "IR").decode("utf-8-sig").replace("\r\n", "\n")
        parse(text)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 ({error.reason}): save the IR as UTF-8") from None
    except IRError as error:
        # Any other parse error is left for Triton's own parser to report.
        if "limit of" in str(error):
            raise InputError(f"{path}:{error.line}: {error}: give a smaller kernel") from None
    # Triton reads the file in the locale's encoding, so non-ASCII is escaped as MLIR escapes it.
    return _NOT_ASCII.sub(lambda run: "".join(f"\\{byte:02X}" for byte in run[0].encode()), text)


def text_of(path: str) -> str:
    """The text of a job's IR file, which `read` has already checked."""
    return Path(path).read_text("utf-8", errors="replace")


def kernel_name(path: Path, shown_as: str, device: str) -> str:
    """Parses the file with Triton. Raises `InputError`, with the position, if that fails."""
    try:
        with captured_stderr() as printed:
            name = compiling.entry_name(path.read_text("utf-8"), require_any(device))
    except RuntimeError as error:
        found = DIAGNOSTIC.search("".join(printed))
        position, message = (found[2] or "", found[3]) if found else ("", str(error))
        raise InputError(
            f"{shown_as}:{position}{':' if position else ''} {message}; give IR written by "
            f"Triton {triton_version([device])}, or the kernel's SPIR-V"
        ) from None
    if not name:
        raise InputError(f"{shown_as} has no kernel: give IR with a public tt.func")
    return name
