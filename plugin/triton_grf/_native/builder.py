"""One native build: run the compiler, then read from its output what really happened."""

from __future__ import annotations

import hashlib
import re
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from .._core import settings, signals
from .._core.devices import Device
from .._core.errors import InputError
from .._core.flags import with_mode
from .._core.record import Build, Mode
from . import command_line, zebin
from .identity import is_observed
from .locate import require_ocloc
from .ocloc import Ocloc, as_typed, compile_arguments
from .result import Run
from .workers import POOL

_OVERFLOW = re.compile(r"scratch space exceeds|exceeding max permitted PTSS", re.IGNORECASE)
_OVERFLOW_SIZES = re.compile(r"(\d+) bytes \(max permitted PTSS (\d+)")
_NOISE = re.compile(r"Command was:|Compilation from IR|Build succeeded")
_LOG_LINES_SHOWN = 20
_NO_FP64 = re.compile(r"Double (?:type|arithmetic operation) is not supported|FP64 conversion emul")
_FP64_FLAG = "-ze-fp64-gen-emu"
_FP64_ADVICE = (
    "this GPU has no fp64, and the kernel computes with doubles. Make them float32 (torch.compile "
    "passes a Python float that varies as a double: set torch._dynamo.config.specialize_float = "
    f"True), or set {settings.FP64_VARIABLE}=1 to have the compiler emulate them, which is slow"
)


class Fp64Remedy(NamedTuple):
    # The flags to build with once more, if the user has asked for emulation.
    retry_flags: str | None
    # The cause and the ways out, for the head of the error.
    advice: str


def fp64_remedy(log: str, flags: str) -> Fp64Remedy | None:
    """What to do about a build with `flags` that failed for want of fp64. None for other logs."""
    if not _NO_FP64.search(log):
        return None
    retries = settings.emulates_fp64() and _FP64_FLAG not in flags.split()
    return Fp64Remedy(f"{flags} {_FP64_FLAG}".strip() if retries else None, _FP64_ADVICE)


def _run(ocloc: Ocloc, spirv: bytes, arch: str, flags: str) -> Run:
    arguments = (ocloc, spirv, arch, flags, settings.timeout_seconds())
    # IGC reads `-igc_opts` and opens its dumps once per process, so such a build needs a new one.
    debugging = "-igc_opts" in flags or is_observed()
    try:
        return (None if debugging else POOL.run(*arguments)) or command_line.run(*arguments)
    except OSError as error:
        signals.reraise(error)
        return Run("", failure=f"the compiler could not be run: {error}")


def overflow_in(log: str, device: Device) -> tuple[int, int] | None:
    """The scratch bytes needed (0 if not stated) and the limit, if the log shows an overflow."""
    if sizes := _OVERFLOW_SIZES.search(log):
        return int(sizes[1]), int(sizes[2])
    return (0, device.scratch_bytes_per_thread) if _OVERFLOW.search(log) else None


def _reproduction(ocloc: Ocloc, spirv: bytes, arch: str, flags: str) -> str:
    name = hashlib.sha256(spirv).hexdigest()[:16] + ".spv"
    for folder in (settings.cache_folder() / "failed", Path(tempfile.gettempdir())):
        with signals.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(spirv)
            name = str(folder / name)
            break
    return as_typed([*ocloc.command, *compile_arguments(name, arch, flags)])


def build(
    spirv: bytes,
    device: Device,
    flags: str = "",
    *,
    mode: Mode | None = None,
    num_warps: int | None = None,
    arch: str | None = None,
) -> tuple[Build, bytes]:
    """Build with ocloc. Returns the build's record and its binary, which is empty after an error.

    `mode` replaces any register mode in `flags`. `arch` names a variant of `device` to ocloc.
    Raises `ToolError` only if there is no ocloc for the device.
    """
    arch = arch or device.name
    ocloc = require_ocloc(arch)
    flags = flags if mode is None else with_mode(flags, mode)
    start = time.perf_counter()
    run = _run(ocloc, spirv, arch, flags)
    remedy = fp64_remedy(run.log, flags) if run.failure else None
    if remedy and remedy.retry_flags:
        flags, remedy = remedy.retry_flags, None
        run = _run(ocloc, spirv, arch, flags)
    record = Build(mode or "default", num_warps, round(time.perf_counter() - start, 6))
    failure, overflow = run.failure, overflow_in(run.log, device)
    if failure is None:
        try:
            info = zebin.read_kernel_info(run.binary)
        except zebin.NoKernelError as error:
            failure, overflow = str(error), overflow or (0, device.scratch_bytes_per_thread)
        except InputError as error:
            failure = str(error) if run.binary else "the compiler wrote no binary"
        else:
            if info.scratch_bytes <= device.scratch_bytes_per_thread:
                return described(record, info), run.binary
            # It would build, and then be refused by the driver.
            needed = max(info.spill_bytes, device.scratch_bytes_per_thread + 1)
            overflow = min(needed, info.scratch_bytes), device.scratch_bytes_per_thread
    if overflow is not None:
        cause = (
            f"scratch overflow ({failure})" if failure and not overflow[0] else "scratch overflow"
        )
        return replace(record, error=cause, overflow_bytes=overflow), b""
    lines = dict.fromkeys(run.log.splitlines())
    log = [line for line in lines if line.strip() and not _NOISE.match(line)]
    again = f"To reproduce: {_reproduction(ocloc, spirv, arch, flags)}"
    cause = remedy.advice if remedy else str(failure)
    message = "\n".join([cause, *log[-_LOG_LINES_SHOWN:], again])
    # IGC reports an abort, and a want of memory, as it does a kernel that it cannot build.
    return replace(record, error=message, interrupted=remedy is None), b""


def described(record: Build, info: zebin.KernelInfo) -> Build:
    return replace(
        record,
        grf=info.grf,
        spill_bytes=info.spill_bytes,
        simd=info.simd,
        has_dpas=info.has_dpas,
    )
