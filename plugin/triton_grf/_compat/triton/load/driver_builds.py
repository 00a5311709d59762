"""The load-time path: the policy drives the driver's own builds of one kernel."""

from __future__ import annotations

import contextlib
import inspect
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ...._core import log, signals
from ...._core.decide import Fail, Keep, Request
from ...._core.devices import LARGE_GRF, SMALL_GRF
from ...._core.errors import InputError
from ...._core.flags import with_mode
from ...._core.record import Build, Mode
from ...._core.run_policy import Outcome, run_policy
from ...._core.stderr import captured_stderr
from ...._native.builder import described, fp64_remedy
from .. import release
from ..metadata import DECISION_KEY
from . import ahead, driver_errors
from .deferred import flags_that_stop_retry, read_deferred
from .driver_cache import DriverCache
from .native_load import load_native
from .sycl_module import native_binary, unload

Handles = tuple[Any, ...]
LoadBinary = Callable[..., Handles]


def with_registers(handles: Handles, grf: int | None) -> Handles:
    """Correct `n_regs`, which Triton infers from flags. `n_spills` stays in Triton's own unit."""
    return (*handles[:2], grf or handles[2], *handles[3:])


def _with_implied_overflow(builds: dict[Mode, Build]) -> dict[Mode, Build]:
    """If the large mode overflows scratch, so did a default build that failed with no log read."""
    default, large = builds.get("default"), builds.get(LARGE_GRF)
    if default and default.error and not default.overflow_bytes and large:
        return {**builds, "default": replace(default, overflow_bytes=large.overflow_bytes)}
    return builds


class DriverBuilds:
    """One kernel's builds. `stock` is Triton's `load_binary`, and `arguments` are its own."""

    def __init__(self, metadata: Any, stock: LoadBinary, arguments: tuple[Any, ...]) -> None:
        self._metadata, self._stock = metadata, stock
        self._name, self._spirv, self._shared, self._flags, *self._rest = arguments
        self._gpu = metadata.target.arch
        self._deferred, self._case = read_deferred(metadata)
        # The results of an earlier process, and the builds of this one.
        self._remembered: dict[Mode, Build] = {}
        self._made: dict[Mode, Build] = {}
        # The binaries of those of `_made` that a worker built ahead.
        self._built_ahead: dict[Mode, bytes] = {}
        self._trusts_earlier_builds = True
        self._handles: dict[Mode, Handles] = {}
        self._errors: list[Exception] = []
        # What the last failure said, in its exception and on standard error.
        self._printed = ""
        self._cache = self._cache_for_flags()

    def run_policy(self) -> tuple[Handles, dict[str, Any]]:
        """Returns the result of `load_binary` for the kept build, and its new metadata."""
        start = time.perf_counter()
        outcome = self._retry_for_fp64(self._decide())
        ahead_seconds = sum(self._made[mode].seconds for mode in self._built_ahead)
        decision = outcome.decision(
            self._name,
            path="load",
            builds=[*self._deferred.trials, *self._made.values()],
            build_seconds=round(time.perf_counter() - start + ahead_seconds, 6),
            cached=any(build.mode not in self._made for build in outcome.builds),
            compiler=f"driver {self._gpu.get('driver_version', 'unknown')}",
            no_estimate=self._deferred.no_estimate,
            skipped_passes=self._deferred.skipped_passes,
            workarounds=self._deferred.workarounds,
        )
        if self._deferred.variant:
            shown = f"ocloc showed that {self._deferred.trials[0].num_warps} warps spill as written"
            decision = replace(decision, reason=f"{shown}; {decision.reason}")
        record = decision.to_json()
        log.publish(record)
        if isinstance(outcome.verdict, Fail) and not fp64_remedy(self._printed, self._flags):
            raise self._errors[0]
        if not isinstance(outcome.verdict, Keep):
            raise release.exception_for(self._name, outcome.verdict)
        kept = outcome.verdict.build
        handles = with_registers(self._handles.pop(kept.mode), kept.grf)
        self._unload_the_rest()
        return handles, {"build_flags": with_mode(self._flags, kept.mode), DECISION_KEY: record}

    def spill_bytes(self) -> int | None:
        """The spill of the build that the policy would keep. Nothing is logged."""
        self._remembered = self._cache.recall()
        verdict = run_policy(self._case, self._result_of).verdict
        self._unload_the_rest()
        return verdict.build.spill_bytes if isinstance(verdict, Keep) and not self._errors else None

    def _unload_the_rest(self) -> None:
        while self._handles:
            unload(*self._handles.popitem()[1][:2])

    def _retry_for_fp64(self, outcome: Outcome) -> Outcome:
        """If a build failed for want of fp64, retry with emulation if allowed, or else explain."""
        remedy = fp64_remedy(self._printed, self._flags)
        if not isinstance(outcome.verdict, Fail) or remedy is None:
            return outcome
        if remedy.retry_flags is None:
            return replace(outcome, verdict=Fail(f"{remedy.advice}\n{outcome.verdict.error}"))
        self._flags, self._made, self._errors, self._printed = remedy.retry_flags, {}, [], ""
        self._built_ahead, self._cache = {}, self._cache_for_flags()
        return self._decide()

    def _cache_for_flags(self) -> DriverCache:
        return DriverCache(self._spirv, with_mode(self._flags, "default"), self._gpu)

    def _decide(self) -> Outcome:
        """Replay earlier builds and load the winner. If that does not hold, build them all here."""
        self._remembered = self._cache.recall()
        verdict = run_policy(self._case, self._result_of).verdict
        if isinstance(verdict, Fail) or (
            isinstance(verdict, Keep) and not self._load(verdict.build)
        ):
            self._made = {m: build for m, build in self._made.items() if m not in self._built_ahead}
            self._remembered, self._built_ahead, self._trusts_earlier_builds = {}, {}, False
        outcome = run_policy(self._case, self._result_of)
        unread = len(self._errors) == 1 and driver_errors.is_build_failure(str(self._errors[0]))
        if isinstance(outcome.verdict, Fail) and unread:
            # Only the compiler's log says whether an autotuner may skip this kernel.
            (mode,) = self._made
            self._made[mode] = self._build(mode)
            outcome = run_policy(self._case, self._result_of)
        self._cache.store(_with_implied_overflow({**self._remembered, **self._made}))
        return outcome

    def _result_of(self, request: Request) -> Build:
        if request.mode in self._remembered and request.mode not in self._made:
            remembered = replace(self._remembered[request.mode], num_warps=request.num_warps)
            return self._with_rewrites(remembered)
        return self._make(request)

    def _make(self, request: Request) -> Build:
        """Build a mode once, or take the build that a worker has made ahead."""
        mode = request.mode
        if mode not in self._made:
            found = ahead.lookup(self._metadata, self._spirv, self._flags_for(mode), request)
            if found and self._trusts_earlier_builds:
                self._made[mode], self._built_ahead[mode] = self._with_rewrites(found[0]), found[1]
            else:
                self._made[mode] = self._build(mode)
        return self._made[mode]

    def _load(self, kept: Build) -> bool:
        """False if the driver now gives another result, or refuses the binary."""
        made = self._make(Request(kept.mode, kept.num_warps))
        if (made.grf, made.spill_bytes) != (kept.grf, kept.spill_bytes):
            return False
        if binary := self._built_ahead.get(kept.mode):
            arguments = (self._name, binary, self._shared, self._flags_for(kept.mode), *self._rest)
            try:
                self._handles[kept.mode] = load_native(self._stock, arguments)
            except Exception as error:  # the SPIR-V is still there to be built
                signals.reraise(error)
                return False
            self._cache.info_of(binary, self._name)
        return True

    def _flags_for(self, mode: Mode) -> str:
        return flags_that_stop_retry(self._flags, mode, self._case.device)

    def _reading_log(self) -> contextlib.AbstractContextManager[list[str]]:
        """Capture the compiler's log: before 3.8 Triton prints it, and raises only a status.

        A crash would lose the captured text, so nothing is captured until a first build has failed.
        """
        return captured_stderr(pass_on=True) if self._errors else contextlib.nullcontext([])

    def _build(self, mode: Mode) -> Build:
        case, start = self._case, time.perf_counter()
        flags = self._flags_for(mode)
        try:
            with self._reading_log() as printed:
                handles = self._stock(self._name, self._spirv, self._shared, flags, *self._rest)
        except Exception as error:  # its kind differs between releases
            signals.reraise(error)
            self._errors.append(error)
            self._printed = "\n".join([str(error), *printed])
            overflow = driver_errors.overflow_of(error, self._printed, case.device)
            cause = "scratch overflow" if overflow else str(error).strip() or repr(error)
            build = Build(mode, case.num_warps, error=cause, overflow_bytes=overflow)
        else:
            self._handles[mode] = handles
            build = self._described(Build(mode, case.num_warps), handles)
        return self._with_rewrites(replace(build, seconds=round(time.perf_counter() - start, 6)))

    def _described(self, build: Build, handles: Handles) -> Build:
        """Read registers and spills from the binary, or if that is unavailable from the handles."""
        if binary := native_binary(handles[0]):
            with signals.suppress(InputError):
                return described(build, self._cache.info_of(binary, self._name))
        mode, case = build.mode, self._case
        # With `auto`, the count that Triton infers from the flags is a guess.
        picked = mode == "auto" or (mode == "default" and case.device.compiler_picks_grf)
        grf = None if picked else SMALL_GRF if mode == "default" else int(mode)
        spill_bytes = release.installed().spill_bytes(handles[3], case.simd)
        return replace(build, grf=grf, spill_bytes=spill_bytes)

    def _with_rewrites(self, build: Build) -> Build:
        """Mark the build with the rewrites of `fit` that its SPIR-V has been through."""
        if self._deferred.variant is None:
            return build
        return replace(
            build, shortened=self._deferred.variant.shortened, spread=self._deferred.variant.spread
        )


def measure(metadata: Any, spirv: bytes, device_index: int) -> int | None:
    """The spill of a kernel that has only been compiled ahead, and so is no `CompiledKernel`."""
    from triton.compiler import CompiledKernel
    from triton.runtime import driver

    names = inspect.unwrap(CompiledKernel._init_handles).__code__.co_names
    is_spirv = [True] if "generate_native_code" in names else []
    arguments = metadata.name, spirv, metadata.shared, metadata.build_flags, *is_spirv, device_index
    return DriverBuilds(metadata, driver.active.utils.load_binary, arguments).spill_bytes()
