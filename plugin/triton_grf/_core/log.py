"""Where decisions and warnings go. Neither may ever fail a compile."""

from __future__ import annotations

import json
import os
import sys
import warnings
from collections.abc import Callable
from typing import Any

from . import signals
from .once import is_ahead
from .paths import LOG_VARIABLE, anchored

listeners: list[Callable[[dict[str, Any]], object]] = []
_warned: set[str] = set()


def warn_once(message: str) -> None:
    if message in _warned or is_ahead():
        return
    _warned.add(message)
    try:
        warnings.warn(f"triton-grf: {message}", RuntimeWarning, stacklevel=2)
    except RuntimeWarning as warning:
        # Under `-W error` the kernel must still work.
        print(warning, file=sys.stderr)


def append_line(path: str, line: str) -> None:
    """One write in append mode, so that lines of other threads and processes never interleave."""
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "ab", buffering=0) as log:
        log.write((b"\n" if _ends_mid_line(path) else b"") + line.encode() + b"\n")


def _ends_mid_line(path: str) -> bool:
    """Whether a writer died half-way, so that the next record would be glued to its torn one."""
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as log:
            log.seek(-1, os.SEEK_END)
            return log.read(1) != b"\n"
    except OSError as error:
        signals.reraise(error)
        return False


def publish(decision: dict[str, Any]) -> None:
    """Append the decision to the user's log, if there is one, and tell the listeners."""
    if is_ahead():
        return
    for listener in listeners:
        listener(decision)
    destination = anchored(LOG_VARIABLE)
    if not destination:
        return
    line = json.dumps(decision)
    try:
        if destination.lower() == "stderr":
            sys.stderr.write(line + "\n")
            sys.stderr.flush()
        else:
            append_line(os.path.expanduser(destination), line)
    except (OSError, ValueError) as error:
        signals.reraise(error)
        warn_once(f"cannot write the decision log ({error}); point {LOG_VARIABLE} elsewhere")
