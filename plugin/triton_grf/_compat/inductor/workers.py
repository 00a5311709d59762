"""Sends the plugin and its settings to Inductor's compile workers, and their records back.

A worker may have started before the plugin was imported or a variable was set, and its output is
discarded. So each job names a function of this module, whose import activates the plugin, and
carries the variables and the registered bundles as they are when it is submitted.
"""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any

from ..._bundle import folders
from ..._core import events, log, settings
from ..packages import has_intel_backend

_FORWARDED = ("TRITON_INTEL_LARGE_GRF", "TRITON_INTEL_GRF_")


def compiles_for_xpu() -> bool:
    """True if Inductor may compile for an Intel GPU in this process."""
    import torch

    return has_intel_backend() and bool(torch.xpu.is_available())


def _variables() -> dict[str, str]:
    from ..._native.identity import compiler_variables

    ours = {name: value for name, value in os.environ.items() if name.startswith(_FORWARDED)}
    return {**ours, **compiler_variables()}


def _deliver(result: Any, decisions: list[dict[str, Any]], warnings: list[str]) -> Any:
    for warning in warnings:
        log.warn_once(warning)
    for decision in decisions:
        log.publish(decision)
    return result


class _Reply:
    """Unpickling it in the parent logs a job's decisions and warnings, and gives its result."""

    def __init__(self, result: Any, decisions: list[dict[str, Any]], warnings: list[str]) -> None:
        self._parts = (result, decisions, warnings)

    def __reduce__(self) -> tuple[Any, ...]:
        return _deliver, self._parts


def _compile(
    job: Callable[..., Any],
    variables: dict[str, str],
    bundles: list[str],
    /,
    *args: Any,
    **kwargs: Any,
) -> _Reply:
    for name in _variables():
        del os.environ[name]
    os.environ.update(variables)
    folders.registered[:] = bundles
    # The parent logs the decisions, and a fork may have copied its listeners.
    os.environ.pop(settings.LOG_VARIABLE, None)
    with events.decision_made.collected() as decisions, events.warned.collected() as warnings:
        return _Reply(job(*args, **kwargs), decisions, warnings)


class Job:
    """Wraps Inductor's job function. Pickling it adds the plugin and the current variables."""

    def __init__(self, job: Callable[..., Any]) -> None:
        self._job = job

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._job(*args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        if compiles_for_xpu():
            return functools.partial, (_compile, self._job, _variables(), list(folders.registered))
        return functools.partial, (self._job,)
