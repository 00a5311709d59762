"""Finds the atomics that acquire in name only.

Triton's atomics acquire by default. But a program that does not look at the result cannot know who
came before it, so any order that it gets is by chance.
"""

from __future__ import annotations

import re

from triton_grf_passes import IRError, parse


def blind_atomics(ttgir: str) -> set[tuple[str, int]]:
    """The files and lines on which no atomic's result is used."""
    try:
        module = parse(ttgir)
    except IRError:
        return set()
    used = {operand for op in module.walk() for operand in op.operands}
    atomics = [op for op in module.walk() if op.name.startswith("tt.atomic_")]
    waits = [op for op in atomics if op.name == "tt.atomic_poll" and " timeout %" not in op.code]
    seeing = [op for op in atomics if op in waits or used.intersection(op.results)]
    # After a poll that does not acquire, a blind atomic serves as the fence.
    if not all(re.search(r"\bacq(uire|_rel)\b", op.code) for op in seeing):
        return set()
    places = set(map(module.source_of, atomics)) - set(map(module.source_of, seeing))
    return {place for place in places if place}
