"""Keeps an exception from the user's signal handler from being taken for a build's failure.

Python runs a handler between any two bytecodes of the main thread. So whatever it raises, such as
an alarm's `TimeoutError`, comes out of code that catches errors of its own.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
import signal
import traceback
from collections.abc import Iterator
from types import CodeType, FrameType, TracebackType


def _code_of(handler: object) -> CodeType | None:
    while isinstance(handler, functools.partial):
        handler = handler.func
    function = handler if inspect.isroutine(handler) else type(handler).__call__
    return getattr(function, "__code__", None)


def _is_handler(frame: FrameType, installed: list[CodeType | None]) -> bool:
    """A handler that has uninstalled itself is known by its arguments: a number and a frame."""
    names, rest, _, values = inspect.getargvalues(frame)
    arguments = [values.get(name) for name in names]
    if rest and isinstance(more := values.get(rest), tuple):
        arguments += more
    for number, interrupted in itertools.pairwise(arguments):
        if isinstance(number, int) and interrupted is frame.f_back is not None:
            return True
    return frame.f_code in installed


def reraise(error: BaseException) -> None:
    """Raise a handler's exception, if `error` is one or was raised on catching one.

    Call it first in an `except` block that goes on without the work that failed.
    """
    raised: BaseException | None = error
    # An exception that was already being handled when the work began is no concern of ours.
    outside = set(_callers(error))
    installed = [_code_of(h) for h in map(signal.getsignal, signal.valid_signals()) if callable(h)]
    while raised is not None:
        frames = [frame for frame, _ in traceback.walk_tb(raised.__traceback__)]
        if frames and frames[0] in outside:
            return
        if any(_is_handler(frame, installed) for frame in frames):
            raise raised from None
        raised = raised.__context__


def _callers(error: BaseException) -> Iterator[FrameType]:
    """The frames above the one that caught `error`."""
    frame = error.__traceback__ and error.__traceback__.tb_frame.f_back
    while frame:
        yield frame
        frame = frame.f_back


class suppress(contextlib.suppress):
    """As `contextlib.suppress`, except that a signal handler's exception is raised."""

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> bool:
        if is_suppressed := bool(super().__exit__(kind, error, trace)):
            assert error is not None
            reraise(error)
        return is_suppressed
