"""The events by which the tools observe the plugin. They patch none of its functions."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar

_Value = TypeVar("_Value")


class Event(Generic[_Value]):
    """Listeners are called in the order of the list, on the thread that emits."""

    def __init__(self) -> None:
        self.listeners: list[Callable[[_Value], object]] = []

    def emit(self, value: _Value) -> None:
        for listener in self.listeners:
            listener(value)

    @contextlib.contextmanager
    def collected(self) -> Iterator[list[_Value]]:
        """During the block, the values go to the returned list and to no other listener."""
        values: list[_Value] = []
        others, self.listeners = self.listeners, [values.append]
        try:
            yield values
        finally:
            self.listeners = others


class Work(NamedTuple):
    """Compiling or loading that has just ended, with or without success."""

    kernel_name: str
    # As `time.time` gives it.
    began_seconds: float


# A decision record, in its JSON form.
decision_made = Event[dict[str, Any]]()
# The message of a warning, the first time that this process gives it.
warned = Event[str]()
# Triton's `CompiledKernel`, once it has been loaded and before its first launch.
kernel_loaded = Event[Any]()
# Work outside `triton.compile`: loading a kernel, or compiling an autotuner's configs ahead.
work_ended = Event[Work]()
