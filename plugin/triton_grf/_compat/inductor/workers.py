"""Sends the plugin and its settings to Inductor's compile workers, and their decisions back.

A worker may have started before the plugin was imported or a variable was set, and its output is
discarded. So each job names a function of this module, whose import activates the plugin, and
carries the variables as they are when it is submitted.
"""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from typing import Any

from ..._core import log, settings
from ..packages import has_intel_backend

_FORWARDED = ("TRITON_INTEL_LARGE_GRF", "TRITON_INTEL_GRF_")


def compiles_for_xpu() -> bool:
    """Whether Inductor may compile for an Intel GPU in this process."""
    import torch

    return has_intel_backend() and bool(torch.xpu.is_available())


def _variables() -> dict[str, str]:
    from ..._native.identity import compiler_variables

    ours = {name: value for name, value in os.environ.items() if name.startswith(_FORWARDED)}
    return {**ours, **compiler_variables()}


@contextlib.contextmanager
def _collected_decisions() -> Iterator[list[dict[str, Any]]]:
    """Divert decisions from the log, and from any listeners that a fork copied, into a list."""
    decisions: list[dict[str, Any]] = []
    os.environ.pop(settings.LOG_VARIABLE, None)
    listeners, log.listeners[:] = log.listeners[:], [decisions.append]
    try:
        yield decisions
    finally:
        log.listeners[:] = listeners


def _deliver(result: Any, decisions: list[dict[str, Any]]) -> Any:
    for decision in decisions:
        log.publish(decision)
    return result


class _Reply:
    """Unpickles, in the parent, as the job's own result."""

    def __init__(self, result: Any, decisions: list[dict[str, Any]]) -> None:
        self._parts = (result, decisions)

    def __reduce__(self) -> tuple[Any, ...]:
        return _deliver, self._parts


def _compile(
    job: Callable[..., Any],
    variables: dict[str, str],
    /,
    *args: Any,
    **kwargs: Any,
) -> _Reply:
    for name in _variables():
        del os.environ[name]
    os.environ.update(variables)
    with _collected_decisions() as decisions:
        return _Reply(job(*args, **kwargs), decisions)


class Job:
    """Stands in for Inductor's job function, and decides what to send when it is pickled."""

    def __init__(self, job: Callable[..., Any]) -> None:
        self._job = job

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._job(*args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        if compiles_for_xpu():
            return functools.partial, (_compile, self._job, _variables())
        return functools.partial, (self._job,)
