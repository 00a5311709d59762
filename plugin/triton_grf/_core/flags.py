"""The compiler flags that select a register mode."""

from __future__ import annotations

import re

from .record import Mode

_AUTO_FLAG = "-cl-intel-enable-auto-large-GRF-mode"
_MODE_FLAGS = re.compile(rf"\s*(?<!\S)(?:-cl-intel-(\d+)-GRF-per-thread|{_AUTO_FLAG})(?!\S)")


def with_mode(flags: str, mode: Mode) -> str:
    """`flags` with its register mode replaced: given two, the compiler obeys the smaller."""
    others = _MODE_FLAGS.sub("", flags).strip()
    if mode == "default":
        return others
    flag = _AUTO_FLAG if mode == "auto" else f"-cl-intel-{mode}-GRF-per-thread"
    return f"{others} {flag}".strip()


def mode_in(flags: str) -> Mode:
    """The mode that `with_mode` put in `flags`."""
    found = _MODE_FLAGS.search(flags)
    return "default" if found is None else int(found[1]) if found[1] else "auto"
