"""The cache that the compiles of one autotuning search share, on whichever thread they run.

A caller's key holds the whole input of its work. The environment is added to every key here.
"""

from __future__ import annotations

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

_Result = TypeVar("_Result")
# Triton's SPIR-V stage sets this from its target, for itself.
_STAGE_VARIABLE = "INTEL_XPU_BACKEND_IS_LTS"


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    results: list[Any] = field(default_factory=list)
    # Whether a real compile, and not only one made ahead, has had the result.
    was_used: bool = False


@dataclass(frozen=True)
class Cache:
    """A search's entries, as one kind of compile sees them."""

    slots: dict[Hashable, _Slot] = field(default_factory=dict)
    # The compile is made ahead, only to fill the cache. It logs nothing and warns of nothing.
    is_ahead: bool = False
    # Called when a real compile has a stage to run that is not in the cache.
    on_miss: Callable[[], object] | None = None

    def ahead(self) -> Cache:
        return Cache(self.slots, is_ahead=True)


_active: ContextVar[Cache | None] = ContextVar("triton_grf_cache", default=None)
active = _active.get


@contextlib.contextmanager
def using(cache: Cache) -> Iterator[None]:
    token = _active.set(cache)
    try:
        yield
    finally:
        _active.reset(token)


def is_ahead() -> bool:
    return (cache := active()) is not None and cache.is_ahead


def environment() -> Hashable:
    """The variables as they are now. Left encoded, they are twenty times as quick to copy."""
    variables = dict(getattr(os.environ, "_data", os.environ))
    for name in (_STAGE_VARIABLE, _STAGE_VARIABLE.encode()):
        variables.pop(name, None)
    return frozenset(variables.items())


def _slot_with_result(key: Hashable) -> _Slot | None:
    slot = cache.slots.get((key, environment())) if (cache := active()) else None
    return slot if slot and slot.results else None


def has(key: Hashable) -> bool:
    return _slot_with_result(key) is not None


def _use(slot: _Slot) -> tuple[Any, bool]:
    is_repeat, slot.was_used = slot.was_used, slot.was_used or not is_ahead()
    return slot.results[0], is_repeat


def lookup(key: Hashable) -> tuple[Any, bool] | None:
    """What `once` would give, if it would take no work."""
    return _use(slot) if (slot := _slot_with_result(key)) else None


def once(
    key: Hashable, work: Callable[[], _Result], keep: Callable[[_Result], bool] | None = None
) -> tuple[_Result, bool]:
    """The result, and whether a real compile has had it before.

    An exception is not kept, nor a result that `keep` refuses or during which a variable changed.
    """
    if (cache := active()) is None:
        return work(), False
    variables = environment()
    slot = cache.slots.setdefault((key, variables), _Slot())
    with slot.lock:
        if not slot.results:
            result = work()
            if environment() != variables or (keep and not keep(result)):
                return result, False
            slot.results.append(result)
        return _use(slot)


def steady(function: Callable[..., _Result]) -> Callable[..., _Result]:
    """For a function whose answer, within a search, only its arguments and the variables decide."""

    @functools.wraps(function)
    def shared(*arguments: Hashable) -> _Result:
        return once((function, arguments), lambda: function(*arguments))[0]

    return shared
