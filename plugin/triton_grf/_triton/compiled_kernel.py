"""Wraps `CompiledKernel`: reports each decision, and has the policy drive the driver's builds."""

from __future__ import annotations

import functools
import threading
from typing import Any

from .._core import log
from .metadata import DECISION_KEY, PLAN_KEY

_thread = threading.local()


def note_fresh(kernel_hash: str | None) -> None:
    """This thread has just built that kernel, so its decision is not one read from the cache."""
    _thread.fresh = kernel_hash


def _report(kernel: Any) -> None:
    decision = getattr(kernel.metadata, DECISION_KEY, None)
    if decision is not None:
        decision["cached"] = vars(_thread).pop("fresh", None) != kernel.hash
        log.publish(decision)


def attach() -> None:
    from triton.compiler import CompiledKernel

    construct, init_handles = CompiledKernel.__init__, CompiledKernel._init_handles

    @functools.wraps(construct)
    def construct_and_report(kernel: Any, *arguments: Any, **named: Any) -> None:
        construct(kernel, *arguments, **named)
        _report(kernel)

    @functools.wraps(init_handles)
    def init_handles_with_policy(kernel: Any) -> None:
        # Every launch comes through here.
        if kernel.module is not None:
            return
        if not hasattr(kernel.metadata, PLAN_KEY) and not hasattr(kernel.metadata, DECISION_KEY):
            init_handles(kernel)
            return
        from .load.loader import load

        load(kernel, init_handles)

    CompiledKernel.__init__ = construct_and_report
    CompiledKernel._init_handles = init_handles_with_policy
