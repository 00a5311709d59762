"""Finds the memory accesses that could overtake an earlier access of another warp.

Triton keeps global accesses in order within a warp, and between warps only at a barrier. Which
warp holds an element, and how many hold a copy, changes with the warp count. So two accesses, one
of them a write, need a barrier between them unless they are known to be of different memory.
"""

from __future__ import annotations

from ..ir.effects import BARRIERS, LOADS, has_known_effects, may_write
from ..ir.model import Block, Op
from .dataflow import Dataflow

# The accesses since the last barrier: each buffer, and whether it was written.
_Pending = frozenset[tuple[object, bool]]
_ANY = None


def unordered_accesses(function: Op, flow: Dataflow | None = None) -> list[Op]:
    """The ops that need a barrier just before them, if each earlier such op gets one.

    With `flow`, different arguments are taken to be different memory. Without, any may overlap.
    """
    return _Walk(flow).function(function)


class _Walk:
    def __init__(self, flow: Dataflow | None) -> None:
        self._flow = flow
        self._unordered: set[Op] = set()
        self._carried: dict[Op, _Pending] = {}

    def _buffers(self, op: Op) -> set[object]:
        if self._flow and has_known_effects(op) and op.operands:
            return {*self._flow.buffers(op.operands[0])} or {_ANY}
        return {_ANY}

    def function(self, function: Op) -> list[Op]:
        """Repeats until nothing changes, to carry accesses around loops and backward branches."""
        entries: dict[str, _Pending] = {}
        earlier: object = None
        while earlier != (state := (dict(entries), dict(self._carried))):
            earlier = state
            for block in function.blocks():
                pending = self._block(block, entries.get(block.name, frozenset()))
                for target in block.ops[-1].successors if block.ops else ():
                    entries[target] = entries.get(target, frozenset()) | pending
        return [op for op in function.walk() if op in self._unordered]

    def _block(self, block: Block, pending: _Pending) -> _Pending:
        for op in block.ops:
            if op.name in BARRIERS:
                pending = frozenset()
            elif op.name == "scf.if":
                arms = [self._block(arm, pending) for arm in op.blocks()]
                pending = frozenset().union(*arms, pending if len(arms) < 2 else ())
            elif op.name in ("scf.for", "scf.while"):
                pending = self._loop(op, pending)
            elif op.name in LOADS or may_write(op):
                pending = self._access(op, self._buffers(op), pending)
        return pending

    def _loop(self, loop: Op, before: _Pending) -> _Pending:
        """The body follows both what comes before the loop and itself, and may not run at all."""
        parts = list(loop.walk())
        if not any(map(may_write, parts)):
            # One barrier before the loop then serves every iteration.
            read = set().union(*(self._buffers(part) for part in parts if part.name in LOADS))
            return self._access(loop, read, before) if read else before
        carried = self._carried.get(loop, frozenset())
        pending, after = before | carried, before
        for block in loop.blocks():
            pending = self._block(block, pending)
            after |= pending
        self._carried[loop] = carried | pending
        return after

    def _access(self, op: Op, buffers: set[object], pending: _Pending) -> _Pending:
        writes = may_write(op)
        if op in self._unordered or any(
            (writes or written) and (buffer in buffers or _ANY in {buffer, *buffers})
            for buffer, written in pending
        ):
            self._unordered.add(op)
            pending = frozenset()
        return pending | {(buffer, writes) for buffer in buffers}
