"""Finds the atomics that acquire in name only.

Triton's atomics acquire by default. But a program that does not look at the result cannot know who
came before it, so any order that it gets is by chance. Nor does a work queue's ticket tell it which
other tiles are done.
"""

from __future__ import annotations

import re
from collections import defaultdict

from triton_grf_passes import IRError, Module, Op, Value, parse


def _tickets(module: Module) -> list[Op]:
    """The additions of `tile = add(); while tile < n: work(tile); tile = add()`."""
    makers = {result: op for op in module.walk() for result in op.results}
    users = defaultdict[Value, list[Op]](list)
    for op in module.walk():
        for operand in op.operands:
            users[operand].append(op)

    def draws(value: Value) -> bool:
        op = makers.get(value)
        if not op or not re.match(r"tt\.atomic_rmw add\b", op.name + op.code):
            return False
        step = makers.get(op.operands[1])
        counts = step and re.match(r"arith\.constant [1-9]", step.name + step.code)
        return bool(counts) and len(users[value]) == 1

    tickets: list[Op] = []
    for loop in (op for op in module.walk() if op.name == "scf.while"):
        test, body = (region[0] for region in loop.regions)
        passed = test.ops[-1].operands[1:]
        for tested, *drawn in zip(
            test.arguments, loop.operands, body.ops[-1].operands, strict=True
        ):
            if tested not in passed or not all(map(draws, drawn)):
                continue
            tile, last = (each[passed.index(tested)] for each in (body.arguments, loop.results))
            # A program that looks for a certain ticket may learn that it is the last.
            is_examined = users[last] or any(op.name == "arith.cmpi" for op in users[tile])
            if users[tile] and len(users[tested]) > 1 and not is_examined:
                tickets += (makers[value] for value in drawn)
    return tickets


def blind_atomics(ttgir: str) -> set[tuple[str, int]]:
    """The files and lines on which no atomic's result is used, except as a ticket."""
    try:
        module = parse(ttgir)
    except IRError:
        return set()
    used = {operand for op in module.walk() for operand in op.operands}
    atomics = [op for op in module.walk() if op.name.startswith("tt.atomic_")]
    waits = [op for op in atomics if op.name == "tt.atomic_poll" and " timeout %" not in op.code]
    tickets = _tickets(module)
    seeing = [
        op for op in atomics if op in waits or (used.intersection(op.results) and op not in tickets)
    ]
    # After a poll that does not acquire, a blind atomic serves as the fence.
    if not all(re.search(r"\bacq(uire|_rel)\b", op.code) for op in seeing):
        return set()
    places = set(map(module.source_of, atomics)) - set(map(module.source_of, seeing))
    return {place for place in places if place}
