"""Writes decisions and warnings. A failure to write never fails a compile."""

from __future__ import annotations

import json
import os
import sys
import warnings
from typing import Any

from . import context, events, signals
from .paths import LOG_VARIABLE, absolute_path
from .record import CRASH, Workaround

_warned: set[str] = set()


def warn_once(message: str) -> None:
    if message in _warned or context.current().is_ahead:
        return
    _warned.add(message)
    events.warned.emit(message)
    try:
        warnings.warn(f"triton-grf: {message}", RuntimeWarning, stacklevel=2)
    except RuntimeWarning as warning:
        # Under `-W error` the kernel must still work.
        print(warning, file=sys.stderr)


def append_line(path: str, line: str) -> None:
    """Append with a single write, so that lines of other threads and processes never interleave."""
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "ab", buffering=0) as log:
        log.write((b"\n" if _ends_mid_line(path) else b"") + line.encode() + b"\n")


def _ends_mid_line(path: str) -> bool:
    """True if a writer died in mid-line, so that the next record would be joined to its line."""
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
    if context.current().is_ahead:
        return
    if reason := context.current().not_prebuilt:
        decision["not_prebuilt"] = reason
    events.decision_made.emit(decision)
    for each in decision.get("workarounds", ()):
        if each["fault"] == CRASH:
            warn_once(f"in {decision['name']}, {Workaround(**each)}")
    destination = absolute_path(LOG_VARIABLE)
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
