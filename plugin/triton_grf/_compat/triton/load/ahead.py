"""The driver's builds of a kernel, made in any thread before it is loaded.

Triton's loader holds the GIL while the driver builds, so these go to the driver directly, with the
same SPIR-V and flags. The loader is then given the winner's binary.
"""

from __future__ import annotations

import time
import weakref
from dataclasses import dataclass, field, replace
from typing import Any

from ...._core.conduct import conduct
from ...._core.decide import Case, Keep, Refuse, Request
from ...._core.flags import with_mode
from ...._core.once import once, steady
from ...._core.record import Build, Mode
from ...._native import level_zero, zebin
from ...._native.builder import described, overflow_in
from ..metadata import PLAN_KEY
from .driver_memory import Memory
from .plans import flags_that_stop_retry, planned


@dataclass
class Built:
    flags: str = ""
    builds: dict[Mode, tuple[Build, bytes]] = field(default_factory=dict)
    kept: Mode | None = None
    seconds: float = 0.0


class _LeftToLoaderError(Exception):
    """The build failed in a way that Triton's own loader must put into words."""


_waiting: weakref.WeakKeyDictionary[Any, Built] = weakref.WeakKeyDictionary()


def take(kernel: Any) -> Built:
    return _waiting.pop(kernel, Built())


def _build(
    compiler: level_zero.Compiler, kernel: Any, case: Case, mode: Mode
) -> tuple[Build, bytes]:
    flags = flags_that_stop_retry(kernel.metadata.build_flags, mode, case.device)
    start = time.perf_counter()
    run, is_repeat = once((kernel.kernel, flags), lambda: compiler.build(kernel.kernel, flags))
    seconds = 0.0 if is_repeat else round(time.perf_counter() - start, 6)
    build = Build(mode, case.num_warps, seconds)
    if run.failure is None:
        facts = steady(zebin.read_facts)(run.binary, kernel.name)
        if facts.scratch_bytes <= case.device.scratch_bytes_per_thread:
            return described(build, facts), run.binary
    elif overflow := overflow_in(run.log, case.device):
        return replace(build, error="scratch overflow", overflow_bytes=overflow), b""
    raise _LeftToLoaderError


def prepare(kernel: Any, shared_memory_bytes: int) -> None:
    """It never raises: what it does not finish, the loader does."""
    metadata = kernel.metadata
    if not hasattr(metadata, PLAN_KEY) or kernel.module is not None or kernel in _waiting:
        return
    # Triton refuses such a kernel before it builds.
    if metadata.shared > shared_memory_bytes:
        return
    try:
        _waiting[kernel] = _follow_plan(kernel)
    except Exception:
        return


def _follow_plan(kernel: Any) -> Built:
    gpu, built = kernel.metadata.target.arch, Built(kernel.metadata.build_flags)
    if (compiler := level_zero.compiler_for(gpu.get("name"), gpu.get("device_id"))) is None:
        return built
    _, case = planned(kernel.metadata)
    known = Memory(kernel.kernel, with_mode(built.flags, "default"), gpu).recall()

    def build(request: Request) -> Build:
        if request.mode in known:
            return replace(known[request.mode], num_warps=request.num_warps)
        built.builds[request.mode] = _build(compiler, kernel, case, request.mode)
        return built.builds[request.mode][0]

    start = time.perf_counter()
    verdict = conduct(case, build).verdict
    if isinstance(verdict, Keep):
        built.kept = mode = verdict.build.mode
        if mode not in built.builds:
            built.builds[mode] = _build(compiler, kernel, case, mode)
        now, then = built.builds[mode][0], verdict.build
        if (now.grf, now.spill_bytes) != (then.grf, then.spill_bytes):
            raise _LeftToLoaderError
    elif not isinstance(verdict, Refuse):
        raise _LeftToLoaderError
    built.seconds = time.perf_counter() - start
    return built
