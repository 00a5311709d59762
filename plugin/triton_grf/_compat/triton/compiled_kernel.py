"""Wraps `CompiledKernel`: reports each decision, and has the policy drive the driver's builds."""

from __future__ import annotations

import functools
import threading
from typing import Any

from ..._core import log
from .metadata import DECISION_KEY, PLAN_KEY

_thread = threading.local()


def note_fresh(kernel_hash: str | None) -> None:
    """This thread has just built that kernel, so its decision is not one read from the cache."""
    _thread.fresh = kernel_hash


def construct_and_report(construct: Any, kernel: Any, *arguments: Any, **named: Any) -> None:
    construct(kernel, *arguments, **named)
    decision = getattr(kernel.metadata, DECISION_KEY, None)
    if decision is not None:
        decision["cached"] = vars(_thread).pop("fresh", None) != kernel.hash
        log.publish(decision)


def loading_with_policy(init_handles: Any) -> Any:
    """Up to 3.5 every launch comes through this wrapper, so it takes no further call."""

    @functools.wraps(init_handles)
    def init_handles_with_policy(kernel: Any, *args: Any, **kwargs: Any) -> None:
        if kernel.module is not None:
            return
        if hasattr(kernel.metadata, PLAN_KEY) or hasattr(kernel.metadata, DECISION_KEY):
            from .load.loader import load

            load(kernel, lambda loading: init_handles(loading, *args, **kwargs))
        else:
            init_handles(kernel, *args, **kwargs)

    return init_handles_with_policy
