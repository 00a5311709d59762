"""Which atomics order their program after other programs.

Triton's atomics acquire by default. But a program that ignores the result cannot know which
programs came before it, so it may not rely on any order. Nor does the ticket that it draws from a
work queue tell it which other tiles are finished.
"""

from __future__ import annotations

import re

from ..ir.model import Module, Op, Value
from .dataflow import Dataflow


def _ticket_counter(flow: Dataflow, value: Value) -> Op | None:
    """The `atomic_add` of a positive constant that gives `value`, perhaps with an offset."""
    op = flow.definitions.get(value)
    if op is None or len(flow.users[value]) != 1:
        return None
    if op.name == "arith.addi":
        return _ticket_counter(flow, op.operands[0]) or _ticket_counter(flow, op.operands[1])
    if op.name != "tt.atomic_rmw" or not op.code.startswith(" add,"):
        return None
    step = flow.definitions.get(op.operands[1])
    return op if step and (step.int_constant or 0) > 0 else None


def _tickets(flow: Dataflow) -> set[Op]:
    """The atomics of `tile = first; while tile < n: work(tile); tile = atomic_add(...)`."""
    tickets: set[Op] = set()
    for loop in (op for op in flow.ops if op.name == "scf.while"):
        test, body = (region[0] for region in loop.regions)
        passed = test.ops[-1].operands[1:]
        carried = zip(test.arguments, loop.operands, body.ops[-1].operands, strict=True)
        for tested, first, following in carried:
            if tested not in passed or not (counter := _ticket_counter(flow, following)):
                continue
            tile, last = (each[passed.index(tested)] for each in (body.arguments, loop.results))
            # A program that looks for a certain ticket may learn that it is the last.
            is_examined = flow.users[last] or any(u.name == "arith.cmpi" for u in flow.users[tile])
            if flow.users[tile] and len(flow.users[tested]) > 1 and not is_examined:
                tickets |= {counter, _ticket_counter(flow, first) or counter}
    return tickets


def ordering_atomics(module: Module) -> dict[Op, bool]:
    """For each atomic, whether its program may rely on the order that an acquire gives it."""
    flow = Dataflow(module)
    tickets = _tickets(flow)

    def is_observed(op: Op) -> bool:
        waits = op.name == "tt.atomic_poll" and " timeout %" not in op.code
        return waits or (any(flow.users[result] for result in op.results) and op not in tickets)

    observed = {op: is_observed(op) for op in flow.ops if op.name.startswith("tt.atomic_")}
    # After a poll that does not acquire, an atomic whose result is unused serves as the fence.
    if any(observed[op] and not re.search(r"\bacq(uire|_rel)\b", op.code) for op in observed):
        return dict.fromkeys(observed, True)
    return observed
