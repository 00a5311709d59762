"""The load-time path: the policy drives the driver's own builds inside `load_binary`."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections import namedtuple
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from .. import _log
from .._conduct import Outcome, conduct
from .._decide import Case, Keep, Request
from .._devices import SMALL_GRF, require_device
from .._flags import with_mode
from .._native.builder import described, overflow_in
from .._policy import parse_policy
from .._record import Build, Mode
from . import release
from .driver_memory import Memory
from .metadata import DECISION_KEY, PLAN_KEY
from .sycl_module import facts_of_module

Handles = tuple[Any, ...]
LoadBinary = Callable[..., Handles]

_NATIVE_VARIABLE = "TRITON_XPU_GEN_NATIVE_CODE"
_thread = threading.local()


def load(kernel: Any, init_handles: Callable[[Any], None]) -> None:
    """Run Triton's `_init_handles`, with its one call of `load_binary` answered by the policy."""
    from triton.runtime import driver

    utils = driver.active.utils
    if not isinstance(utils.load_binary, _Switch):
        utils.load_binary = _Switch(utils.load_binary)
    driven = _DriverBuilds(kernel) if hasattr(kernel.metadata, PLAN_KEY) else None
    _thread.answer = driven.load_binary if driven else _NativeLoad(kernel).load_binary
    try:
        init_handles(kernel)
    finally:
        _thread.answer = None
        if driven is not None:
            driven.update_metadata()


class _Switch:
    """`load_binary` is not told which kernel it loads, so the calling thread says."""

    def __init__(self, load_binary: LoadBinary) -> None:
        self._load_binary = load_binary

    def __call__(self, *arguments: Any) -> Handles:
        answer = getattr(_thread, "answer", None)
        return answer(self._load_binary, *arguments) if answer else self._load_binary(*arguments)


def _describing(handles: Handles, grf: int | None, spill_bytes: int | None, simd: int) -> Handles:
    """Triton infers `n_regs` from flags; these are the kept binary's own figures."""
    n_spills = release.installed().n_spills(spill_bytes or 0, simd)
    return (*handles[:2], grf or handles[2], n_spills, *handles[4:])


@contextlib.contextmanager
def _format_through_variable(rest: tuple[Any, ...], *, native: bool) -> Iterator[None]:
    """The loader of 3.3 has no argument for the binary's format, and reads a variable instead."""
    if len(rest) > 1:
        yield
        return
    # `putenv` reaches C and leaves `os.environ`, which other threads' compiles read, as it is.
    os.putenv(_NATIVE_VARIABLE, str(int(native)))
    try:
        yield
    finally:
        if _NATIVE_VARIABLE in os.environ:
            os.putenv(_NATIVE_VARIABLE, os.environ[_NATIVE_VARIABLE])
        else:
            os.unsetenv(_NATIVE_VARIABLE)


class _NativeLoad:
    def __init__(self, kernel: Any) -> None:
        self._decision = getattr(kernel.metadata, DECISION_KEY)

    def load_binary(self, stock: LoadBinary, *arguments: Any) -> Handles:
        with _format_through_variable(arguments[4:], native=True):
            handles = stock(*arguments)
        kept = self._decision
        return _describing(handles, kept["grf"], kept["spill_bytes"], kept["simd"])


class _DriverBuilds:
    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        plan = getattr(kernel.metadata, PLAN_KEY)
        self._trials = [Build.from_json(build) for build in plan["trials"]]
        self._case = Case(
            parse_policy(plan["policy"]),
            require_device(plan["device"]),
            kernel.metadata.num_warps,
            kernel.metadata.threads_per_warp,
            explicit=plan["explicit"],
            forecast="spills" if self._gained_warps() else plan["forecast"],
            fixed_warps=plan["fixed_warps"],
        )
        self._handles: dict[Mode, Handles] = {}
        self._errors: list[Exception] = []
        self._builds: list[Build] = []
        self._changes: dict[str, Any] = {}

    def _gained_warps(self) -> bool:
        return bool(self._trials) and self._trials[0].num_warps != self._kernel.metadata.num_warps

    def _flags(self, flags: str, mode: Mode) -> str:
        """Any flag stops Triton's own retry, so the default mode is asked for by its equivalent."""
        if mode == "default":
            mode = "auto" if self._case.device.compiler_picks_grf else SMALL_GRF
        return with_mode(flags, mode)

    def _build(self, stock: LoadBinary, arguments: tuple[Any, ...], mode: Mode) -> Build:
        name, spirv, shared, flags, *rest = arguments
        case, start = self._case, time.perf_counter()
        try:
            with _format_through_variable(tuple(rest), native=False):
                handles = stock(name, spirv, shared, self._flags(flags, mode), *rest)
        except Exception as error:  # its kind differs between releases
            self._errors.append(error)
            build = Build(mode, case.num_warps, error=str(error) or repr(error))
            build = replace(build, overflow_bytes=_overflow_of(error, case))
        else:
            self._handles[mode] = handles
            spill_bytes = release.installed().spill_bytes(handles[3], case.simd)
            build = Build(mode, case.num_warps, grf=handles[2] or None, spill_bytes=spill_bytes)
            if facts := facts_of_module(handles[0], name):
                build = described(build, facts)
        self._builds.append(replace(build, seconds=round(time.perf_counter() - start, 6)))
        return self._builds[-1]

    def _decide(self, build: Callable[[Mode], Build], memory: Memory) -> tuple[Outcome, bool]:
        """Replay remembered builds and make the winner alone; if it has changed, make them all."""
        made: dict[Mode, Build] = {}

        def really(request: Request) -> Build:
            if request.mode not in made:
                made[request.mode] = build(request.mode)
            return made[request.mode]

        known = memory.recall()
        outcome = conduct(self._case, lambda request: known.get(request.mode) or really(request))
        if isinstance(outcome.verdict, Keep):
            kept = outcome.verdict.build
            again = really(Request(kept.mode, kept.num_warps))
            if (again.grf, again.spill_bytes) == (kept.grf, kept.spill_bytes):
                memory.store({**known, **made})
                return outcome, any(build.mode not in made for build in outcome.builds)
        outcome = conduct(self._case, really)
        memory.store(made)
        return outcome, False

    def load_binary(self, stock: LoadBinary, *arguments: Any) -> Handles:
        name, spirv, _, flags = arguments[:4]
        target = self._kernel.metadata.target
        memory = Memory(spirv, with_mode(flags, "default"), target.arch)
        start = time.perf_counter()
        outcome, remembered = self._decide(lambda mode: self._build(stock, arguments, mode), memory)
        decision = outcome.decision(
            name,
            path="load",
            builds=[*self._trials, *self._builds],
            build_seconds=round(time.perf_counter() - start, 6),
            cached=remembered,
            compiler=f"driver {target.arch.get('driver_version', 'unknown')}",
        )
        if self._gained_warps():
            reason = f"ocloc showed that {self._trials[0].num_warps} warps spill; {decision.reason}"
            decision = replace(decision, reason=reason)
        record = decision.to_json()
        _log.publish(record)
        verdict = outcome.verdict
        if not isinstance(verdict, Keep):
            if any(build.overflow_bytes for build in outcome.builds) or not self._errors:
                raise release.exception_for(name, verdict)
            raise self._errors[0]
        kept = verdict.build
        self._changes = {"build_flags": with_mode(flags, kept.mode), DECISION_KEY: record}
        return _describing(self._handles[kept.mode], kept.grf, kept.spill_bytes, self._case.simd)

    def update_metadata(self) -> None:
        """After Triton, which from 3.6 copies in the flags of the last build, kept or not."""
        kernel = self._kernel
        self._handles.clear()
        if not self._changes:
            return
        values = {**kernel.metadata._asdict(), **self._changes}
        kernel.metadata = namedtuple("KernelMetadata", values)(**values)  # type: ignore[misc]
        if getattr(kernel.packed_metadata, "build_flags", None) is not None:
            kernel.packed_metadata = kernel.packed_metadata._replace(
                build_flags=values["build_flags"]
            )


def _overflow_of(error: Exception, case: Case) -> tuple[int, int] | None:
    if type(error).__name__ == "OutOfResources":
        return getattr(error, "required", 0), getattr(error, "limit", 0)
    return overflow_in(str(error), case.device)
