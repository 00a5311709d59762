"""Wraps `CompiledKernel`: logs each decision, and has the policy drive the driver's builds."""

from __future__ import annotations

import functools
import time
from typing import Any

from ..._core import context, events, log
from ..._patching.patches import Patch, apply
from .metadata import DECISION_KEY, DEFERRED_KEY

_MARK = "triton_grf_emits_events"


def construct_and_report(construct: Any, kernel: Any, *arguments: Any, **named: Any) -> None:
    construct(kernel, *arguments, **named)
    decision = getattr(kernel.metadata, DECISION_KEY, None)
    if decision is not None:
        decision["cached"] = context.current().built_hash != kernel.hash
        context.update(built_hash=None)
        log.publish(decision)


def _loading_with_policy(init_handles: Any) -> Any:
    """Not `around`: up to 3.5 every launch comes through here, and a second call would cost it."""

    @functools.wraps(init_handles)
    def init_handles_with_policy(kernel: Any, *args: Any, **kwargs: Any) -> None:
        if kernel.module is not None:
            return
        work = events.Work(kernel.name, time.time())
        try:
            if hasattr(kernel.metadata, DEFERRED_KEY) or hasattr(kernel.metadata, DECISION_KEY):
                from .load.loader import load

                load(kernel, lambda loading: init_handles(loading, *args, **kwargs))
            else:
                init_handles(kernel, *args, **kwargs)
            events.kernel_loaded.emit(kernel)
        finally:
            events.work_ended.emit(work)

    setattr(init_handles_with_policy, _MARK, True)
    return init_handles_with_policy


LOAD_PATCH = Patch(
    "triton.compiler:CompiledKernel._init_handles",
    _loading_with_policy,
    "tells the loader which kernel it is loading, and the tools that it has been loaded",
    takes="self",
)


def emit_load_events() -> None:
    """For the tools, which need the events also where the plugin has left Triton alone."""
    from triton.compiler import CompiledKernel

    if not hasattr(CompiledKernel._init_handles, _MARK):
        apply([LOAD_PATCH])
