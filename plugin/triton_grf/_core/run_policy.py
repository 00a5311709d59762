"""Runs a policy to its verdict with a given builder, and records the result as a decision."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from .decide import Case, Fail, Keep, Request, Verdict, next_step, worth_building_alongside
from .record import OUT_OF_RESOURCES, Build, Decision

Builder = Callable[[Request], Build]


@dataclass(frozen=True)
class Outcome:
    case: Case
    verdict: Verdict
    builds: list[Build]
    seconds: float

    def decision(self, name: str, **details: Any) -> Decision:
        case, verdict = self.case, self.verdict
        known: dict[str, Any] = {"simd": case.simd, "num_warps": case.num_warps}
        if isinstance(verdict, Keep):
            kept = verdict.build
            known = {
                "reason": verdict.reason,
                "simd": kept.simd or case.simd,
                "grf": kept.grf,
                "num_warps": kept.num_warps,
                "spill_bytes": kept.spill_bytes,
                "has_dpas": kept.has_dpas,
                "predicted": verdict.predicted,
            }
        elif isinstance(verdict, Fail):
            known.update(reason="no build succeeded", error=verdict.error)
        else:
            known.update(
                reason=OUT_OF_RESOURCES,
                error=f"needs {verdict.required:,} {verdict.resource}, and the limit is "
                f"{verdict.limit:,}: {verdict.advice}",
            )
        known.update(build_seconds=round(self.seconds, 6), builds=self.builds)
        return Decision(name, case.device.name, str(case.policy), **{**known, **details})


def run_policy(
    case: Case, build: Builder, has_spare_core: Callable[[], bool] | None = None
) -> Outcome:
    """Build until the policy has a verdict.

    With `has_spare_core`, `build` must be thread-safe: a likely rebuild is started beside the
    first build. That changes the time taken and never the verdict.
    """
    start = time.perf_counter()
    guess = worth_building_alongside(case)
    early = _in_background(build, guess) if guess and has_spare_core and has_spare_core() else None
    builds: list[Build] = []
    # A build that was made ahead returns at once, so its own time is counted instead.
    in_turn_seconds = 0.0
    while isinstance(step := next_step(case, builds), Request):
        if early is not None and step == guess:
            builds.append(early.result())
            early = None
        else:
            builds.append(build(step))
            in_turn_seconds += builds[-1].seconds
    if early is not None and early.done() and early.exception() is None:
        builds.append(early.result())
    return Outcome(case, step, builds, max(time.perf_counter() - start, in_turn_seconds))


def _in_background(build: Builder, request: Request) -> Future[Build] | None:
    future: Future[Build] = Future()

    def work() -> None:
        try:
            future.set_result(build(request))
        except Exception as error:
            future.set_exception(error)

    # A daemon, so that a build nobody needs any more does not hold up the program's exit.
    try:
        threading.Thread(target=work, name="triton-grf rebuild", daemon=True).start()
    except RuntimeError:
        return None
    return future
