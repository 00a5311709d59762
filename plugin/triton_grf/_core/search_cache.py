"""The cache that the compiles of one autotuning search share, on whichever thread they run.

A caller's key must hold the whole input of its work. The environment is added to every key here.
Outside a search there is no cache, and all work is simply done.
"""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from . import context

_Result = TypeVar("_Result")
# Triton's SPIR-V stage sets this from its target, and reads it back itself.
_STAGE_VARIABLE = "INTEL_XPU_BACKEND_IS_LTS"


@dataclass
class _Entry:
    lock: threading.Lock = field(default_factory=threading.Lock)
    # Empty until the work has been done.
    results: list[Any] = field(default_factory=list)
    # A real compile, and not only one made ahead, has had the result.
    was_used: bool = False

    def use(self) -> tuple[Any, bool]:
        is_repeat = self.was_used
        self.was_used = is_repeat or not context.current().is_ahead
        return self.results[0], is_repeat


def environment() -> Hashable:
    """The variables as they are now. Left encoded, they are twenty times as quick to copy."""
    variables = dict(getattr(os.environ, "_data", os.environ))
    for name in (_STAGE_VARIABLE, _STAGE_VARIABLE.encode()):
        variables.pop(name, None)
    return frozenset(variables.items())


def _finished_entry(key: Hashable) -> _Entry | None:
    entries = context.current().search_cache
    entry = entries.get((key, environment())) if entries else None
    return entry if entry and entry.results else None


def has(key: Hashable) -> bool:
    return _finished_entry(key) is not None


def lookup(key: Hashable) -> tuple[Any, bool] | None:
    """As `get_or_compute`, but None if the result is not there yet."""
    return entry.use() if (entry := _finished_entry(key)) else None


def get_or_compute(
    key: Hashable, work: Callable[[], _Result], keep: Callable[[_Result], bool] | None = None
) -> tuple[_Result, bool]:
    """The result of `work`, and whether a real compile has had it before.

    An exception is not cached, nor a result that `keep` refuses or during which a variable changed.
    """
    if (entries := context.current().search_cache) is None:
        return work(), False
    variables = environment()
    entry: _Entry = entries.setdefault((key, variables), _Entry())
    with entry.lock:
        if not entry.results:
            result = work()
            if environment() != variables or (keep and not keep(result)):
                return result, False
            entry.results.append(result)
        return entry.use()


def cached_during_search(function: Callable[..., _Result]) -> Callable[..., _Result]:
    """Decorates a function that depends only on its arguments and the environment."""

    @functools.wraps(function)
    def cached(*arguments: Hashable) -> _Result:
        return get_or_compute((function, arguments), lambda: function(*arguments))[0]

    return cached
