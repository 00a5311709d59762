"""The load-time path: the policy drives the driver's own builds of one kernel."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..._core import log as _log
from ..._core.conduct import Outcome, conduct
from ..._core.decide import Case, Fail, Keep, Request
from ..._core.devices import LARGE_GRF, SMALL_GRF, require_device
from ..._core.flags import with_mode
from ..._core.policy import parse_policy
from ..._core.record import Build, Mode
from ..._native.builder import described
from .. import release
from ..metadata import DECISION_KEY, PLAN_KEY
from . import driver_errors
from .driver_memory import Memory
from .sycl_module import facts_of_module

Handles = tuple[Any, ...]
LoadBinary = Callable[..., Handles]


def describing(handles: Handles, grf: int | None, spill_bytes: int | None, simd: int) -> Handles:
    """Triton infers `n_regs` from flags; these are the kept binary's own figures."""
    n_spills = release.installed().n_spills(spill_bytes or 0, simd)
    return (*handles[:2], grf or handles[2], n_spills, *handles[4:])


class DriverBuilds:
    """`arguments` are those that Triton passed to `load_binary`, which is `stock`."""

    def __init__(self, metadata: Any, stock: LoadBinary, arguments: tuple[Any, ...]) -> None:
        self._stock = stock
        self._name, self._spirv, self._shared, self._flags, *self._rest = arguments
        self._gpu = metadata.target.arch
        plan = getattr(metadata, PLAN_KEY)
        self._trials = [Build.from_json(build) for build in plan["trials"]]
        # The trial whose SPIR-V this is, if `fit` has changed the kernel.
        self._variant = Build.from_json(plan["variant"]) if plan.get("variant") else None
        self._case = Case(
            parse_policy(plan["policy"]),
            require_device(plan["device"]),
            metadata.num_warps,
            metadata.threads_per_warp,
            explicit=plan["explicit"],
            forecast=None if self._variant else plan["forecast"],
            known_to_spill=self._variant is not None and self._variant.mode != "default",
            fixed_warps=plan["fixed_warps"],
        )
        self._made: dict[Mode, Build] = {}
        self._handles: dict[Mode, Handles] = {}
        self._errors: list[Exception] = []

    def conduct(self) -> tuple[Handles, dict[str, Any]]:
        """What `load_binary` returns for the kept build, and the metadata that describes it."""
        start = time.perf_counter()
        outcome = self._decide()
        decision = outcome.decision(
            self._name,
            path="load",
            builds=[*self._trials, *self._made.values()],
            build_seconds=round(time.perf_counter() - start, 6),
            cached=any(build.mode not in self._made for build in outcome.builds),
            compiler=f"driver {self._gpu.get('driver_version', 'unknown')}",
        )
        if self._variant:
            shown = f"ocloc showed that {self._trials[0].num_warps} warps spill as written"
            decision = replace(decision, reason=f"{shown}; {decision.reason}")
        record = decision.to_json()
        _log.publish(record)
        if isinstance(outcome.verdict, Fail):
            raise self._errors[0]
        if not isinstance(outcome.verdict, Keep):
            raise release.exception_for(self._name, outcome.verdict)
        kept = outcome.verdict.build
        handles = describing(self._handles[kept.mode], kept.grf, kept.spill_bytes, self._case.simd)
        return handles, {"build_flags": with_mode(self._flags, kept.mode), DECISION_KEY: record}

    def _decide(self) -> Outcome:
        """Replay remembered builds and make the winner alone; if it has changed, make them all."""
        memory = Memory(self._spirv, with_mode(self._flags, "default"), self._gpu)
        known = memory.recall()

        def replay(request: Request) -> Build:
            if request.mode in known and request.mode not in self._made:
                return self._marked(replace(known[request.mode], num_warps=request.num_warps))
            return self._build_once(request)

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
        memory.store({**known, **self._made})
        return outcome

    def _build_once(self, request: Request) -> Build:
        if request.mode not in self._made:
            self._made[request.mode] = self._build(request.mode)
        return self._made[request.mode]

    def _flags_that_stop_retry(self, mode: Mode) -> str:
        """Triton rebuilds unless it sees a mode, so the default one is asked for by its equal."""
        if mode == "default":
            mode = "auto" if self._case.device.compiler_picks_grf else SMALL_GRF
        flags = with_mode(self._flags, mode)
        if isinstance(mode, int) and mode > LARGE_GRF:
            # 3.7.2 and 3.8 do not see that one. Beside a count, the compiler ignores `auto`.
            flags += " " + with_mode("", "auto")
        return flags

    def _build(self, mode: Mode) -> Build:
        case, start = self._case, time.perf_counter()
        flags = self._flags_that_stop_retry(mode)
        log: list[str] = []
        try:
            with driver_errors.copying_stderr(log) if self._errors else contextlib.nullcontext():
                handles = self._stock(self._name, self._spirv, self._shared, flags, *self._rest)
        except Exception as error:  # its kind differs between releases
            self._errors.append(error)
            overflow = driver_errors.overflow_of(error, "".join(log), case.device)
            cause = "scratch overflow" if overflow else str(error).strip() or repr(error)
            build = Build(mode, case.num_warps, error=cause, overflow_bytes=overflow)
        else:
            self._handles[mode] = handles
            spill_bytes = release.installed().spill_bytes(handles[3], case.simd)
            # With `auto`, the count that Triton infers from the flags is a guess.
            picked = mode == "auto" or (mode == "default" and case.device.compiler_picks_grf)
            grf = None if picked else SMALL_GRF if mode == "default" else int(mode)
            build = Build(mode, case.num_warps, grf=grf, spill_bytes=spill_bytes)
            if facts := facts_of_module(handles[0], self._name):
                build = described(build, facts)
        return self._marked(replace(build, seconds=round(time.perf_counter() - start, 6)))

    def _marked(self, build: Build) -> Build:
        """With the rewrites that its SPIR-V has been through."""
        if self._variant is None:
            return build
        return replace(build, shortened=self._variant.shortened, spread=self._variant.spread)
