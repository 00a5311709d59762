"""The load-time path: the policy drives the driver's own builds of one kernel."""

from __future__ import annotations

import contextlib
import inspect
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ...._core import log, signals
from ...._core.conduct import Outcome, conduct
from ...._core.decide import Fail, Keep, Request
from ...._core.devices import SMALL_GRF
from ...._core.errors import InputError
from ...._core.flags import with_mode
from ...._core.record import Build, Mode
from ...._core.stderr import captured_stderr
from ...._native.builder import described, fp64_remedy
from .. import release
from ..metadata import DECISION_KEY
from . import ahead, driver_errors
from .driver_memory import Memory
from .native_load import load_native
from .plans import flags_that_stop_retry, planned
from .sycl_module import native_binary

Handles = tuple[Any, ...]
LoadBinary = Callable[..., Handles]


def with_registers(handles: Handles, grf: int | None) -> Handles:
    """Triton infers `n_regs` from flags. `n_spills` is the driver's count, in Triton's own unit."""
    return (*handles[:2], grf or handles[2], *handles[3:])


class DriverBuilds:
    """`arguments` are those that Triton passed to `load_binary`, which is `stock`."""

    def __init__(self, metadata: Any, stock: LoadBinary, arguments: tuple[Any, ...]) -> None:
        self._metadata, self._stock = metadata, stock
        self._name, self._spirv, self._shared, self._flags, *self._rest = arguments
        self._gpu = metadata.target.arch
        self._plan, self._case = planned(metadata)
        # The binaries of the builds that were made ahead. None once the driver has refused one.
        self._unloaded: dict[Mode, bytes] | None = {}
        self._ahead_seconds = 0.0
        self._made: dict[Mode, Build] = {}
        self._handles: dict[Mode, Handles] = {}
        self._errors: list[Exception] = []
        # What the last failure said, in its exception and on standard error.
        self._printed = ""
        self._memory = self._memory_for_flags()

    def conduct(self) -> tuple[Handles, dict[str, Any]]:
        """What `load_binary` returns for the kept build, and the metadata that describes it."""
        start = time.perf_counter()
        outcome = self._mend_fp64(self._decide())
        if not self._load_if_made_ahead(outcome):
            self._unloaded, self._made = None, {}
            outcome = self._mend_fp64(self._decide())
        decision = outcome.decision(
            self._name,
            path="load",
            builds=[*self._plan.trials, *self._made.values()],
            build_seconds=round(time.perf_counter() - start + self._ahead_seconds, 6),
            cached=any(build.mode not in self._made for build in outcome.builds),
            compiler=f"driver {self._gpu.get('driver_version', 'unknown')}",
            no_estimate=self._plan.no_estimate,
        )
        if self._plan.variant:
            shown = f"ocloc showed that {self._plan.trials[0].num_warps} warps spill as written"
            decision = replace(decision, reason=f"{shown}; {decision.reason}")
        record = decision.to_json()
        log.publish(record)
        if isinstance(outcome.verdict, Fail) and not fp64_remedy(self._printed, self._flags):
            raise self._errors[0]
        if not isinstance(outcome.verdict, Keep):
            raise release.exception_for(self._name, outcome.verdict)
        kept = outcome.verdict.build
        handles = with_registers(self._handles[kept.mode], kept.grf)
        return handles, {"build_flags": with_mode(self._flags, kept.mode), DECISION_KEY: record}

    def spill_bytes(self) -> int | None:
        """Of the build that would be kept. Nothing is logged."""
        verdict = conduct(self._case, self._replaying(self._memory.recall())).verdict
        return verdict.build.spill_bytes if isinstance(verdict, Keep) and not self._errors else None

    def _mend_fp64(self, outcome: Outcome) -> Outcome:
        """After a failure for want of fp64: build with emulation if allowed, else say why not."""
        remedy = fp64_remedy(self._printed, self._flags)
        if not isinstance(outcome.verdict, Fail) or remedy is None:
            return outcome
        if remedy.retry_flags is None:
            return replace(outcome, verdict=Fail(f"{remedy.advice}\n{outcome.verdict.error}"))
        self._flags, self._made, self._errors, self._printed = remedy.retry_flags, {}, [], ""
        self._memory = self._memory_for_flags()
        return self._decide()

    def _memory_for_flags(self) -> Memory:
        return Memory(self._spirv, with_mode(self._flags, "default"), self._gpu)

    def _replaying(self, known: dict[Mode, Build]) -> Callable[[Request], Build]:
        def replay(request: Request) -> Build:
            if request.mode in known and request.mode not in self._made:
                return self._marked(replace(known[request.mode], num_warps=request.num_warps))
            return self._build_once(request)

        return replay

    def _decide(self) -> Outcome:
        """Replay remembered builds and make the winner alone; if it has changed, make them all."""
        known = self._memory.recall()
        replay = self._replaying(known)
        verdict = conduct(self._case, replay).verdict
        if isinstance(verdict, Keep):
            kept = verdict.build
            again = self._build_once(Request(kept.mode, kept.num_warps))
            if (again.grf, again.spill_bytes) != (kept.grf, kept.spill_bytes):
                known.clear()
        elif isinstance(verdict, Fail):
            known.clear()
        outcome = conduct(self._case, replay)
        unread = len(self._errors) == 1 and driver_errors.is_build_failure(str(self._errors[0]))
        if isinstance(outcome.verdict, Fail) and unread:
            # Whether an autotuner may skip this kernel hangs on a log that nobody was reading.
            (mode,) = self._made
            self._made[mode] = self._build(mode)
            outcome = conduct(self._case, replay)
        self._memory.store({**known, **self._made})
        return outcome

    def _build_once(self, request: Request) -> Build:
        if request.mode not in self._made:
            self._made[request.mode] = self._made_ahead(request) or self._build(request.mode)
        return self._made[request.mode]

    def _flags_for(self, mode: Mode) -> str:
        return flags_that_stop_retry(self._flags, mode, self._case.device)

    def _made_ahead(self, request: Request) -> Build | None:
        found = ahead.lookup(self._metadata, self._spirv, self._flags_for(request.mode), request)
        if found is None or self._unloaded is None:
            return None
        build, self._unloaded[request.mode] = found
        self._ahead_seconds += build.seconds
        if found[1]:
            self._memory.facts_of(found[1], self._name)
        return self._marked(build)

    def _load_if_made_ahead(self, outcome: Outcome) -> bool:
        """False if the driver refuses the kept build's binary."""
        if isinstance(outcome.verdict, Keep) and self._unloaded:
            mode = outcome.verdict.build.mode
            if binary := self._unloaded.get(mode):
                arguments = (self._name, binary, self._shared, self._flags_for(mode), *self._rest)
                try:
                    self._handles[mode] = load_native(self._stock, arguments)
                except Exception as error:  # the SPIR-V is still there to be built
                    signals.reraise(error)
                    return False
        return True

    def _reading_log(self) -> contextlib.AbstractContextManager[list[str]]:
        """Before 3.8 Triton prints the compiler's log and raises only a status.

        A crash would lose the text that is held back, so this waits for a first failure.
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
            (self._unloaded or {}).pop(mode, None)
            build = self._described(Build(mode, case.num_warps), handles)
        return self._marked(replace(build, seconds=round(time.perf_counter() - start, 6)))

    def _described(self, build: Build, handles: Handles) -> Build:
        """From its binary. Only where that cannot be had are the loader's figures interpreted."""
        if binary := native_binary(handles[0]):
            with signals.suppress(InputError):
                return described(build, self._memory.facts_of(binary, self._name))
        mode, case = build.mode, self._case
        # With `auto`, the count that Triton infers from the flags is a guess.
        picked = mode == "auto" or (mode == "default" and case.device.compiler_picks_grf)
        grf = None if picked else SMALL_GRF if mode == "default" else int(mode)
        spill_bytes = release.installed().spill_bytes(handles[3], case.simd)
        return replace(build, grf=grf, spill_bytes=spill_bytes)

    def _marked(self, build: Build) -> Build:
        """With the rewrites that its SPIR-V has been through."""
        if self._plan.variant is None:
            return build
        return replace(
            build, shortened=self._plan.variant.shortened, spread=self._plan.variant.spread
        )


def measure(metadata: Any, spirv: bytes, device_index: int) -> int | None:
    """The spill of a kernel that has only been compiled ahead, and so is no `CompiledKernel`."""
    from triton.compiler import CompiledKernel
    from triton.runtime import driver

    names = inspect.unwrap(CompiledKernel._init_handles).__code__.co_names
    is_spirv = [True] if "generate_native_code" in names else []
    arguments = metadata.name, spirv, metadata.shared, metadata.build_flags, *is_spirv, device_index
    return DriverBuilds(metadata, driver.active.utils.load_binary, arguments).spill_bytes()
