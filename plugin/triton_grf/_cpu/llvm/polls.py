"""Gives a poll's fence to its load, which is where the check looks for an acquire."""

from __future__ import annotations

import re

_FENCE = re.compile(r'^ +fence (?:syncscope\("\w+"\) )?acquire(.*)', re.MULTILINE)
_RELAXED_LOAD = re.compile(r"(= load atomic .*) monotonic(, align \d+)(.*)")
_LOCATION = re.compile(r"!dbg !\d+")


def with_acquiring_polls(llir: str) -> str:
    """`tl.atomic_poll` spins on a relaxed load, then fences. The two have one location."""
    fenced = [_LOCATION.findall(notes) for notes in _FENCE.findall(llir)]

    def strengthen(load: re.Match[str]) -> str:
        is_fenced = _LOCATION.findall(load[3]) in fenced
        return f"{load[1]} acquire{load[2]}{load[3]}" if is_fenced else load[0]

    return _RELAXED_LOAD.sub(strengthen, llir) if fenced else llir
