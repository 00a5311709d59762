"""Does a piece of work once for all the threads of a batch that ask for it."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar

_Result = TypeVar("_Result")


class _Slot:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.results: list[Any] = []


_slots: ContextVar[dict[Hashable, _Slot] | None] = ContextVar("triton_grf_once", default=None)


@contextlib.contextmanager
def sharing() -> Iterator[None]:
    """Results are shared within the outermost such context and its copies, and then forgotten."""
    outer = _slots.get()
    token = _slots.set({} if outer is None else outer)
    try:
        yield
    finally:
        _slots.reset(token)


def is_sharing() -> bool:
    return _slots.get() is not None


def once(key: Hashable, work: Callable[[], _Result]) -> tuple[_Result, bool]:
    """The result, and whether it is another caller's. An exception is not shared."""
    if (slots := _slots.get()) is None:
        return work(), False
    slot = slots.setdefault(key, _Slot())
    with slot.lock:
        if not (is_repeat := bool(slot.results)):
            slot.results.append(work())
        return slot.results[0], is_repeat


def steady(function: Callable[..., _Result]) -> Callable[..., _Result]:
    """For a function of positional arguments whose answer cannot change during a batch."""

    @functools.wraps(function)
    def shared(*arguments: Hashable) -> _Result:
        return once((function, arguments), lambda: function(*arguments))[0]

    return shared
