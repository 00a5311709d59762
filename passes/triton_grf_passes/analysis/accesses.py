"""Where a kernel's memory accesses could overtake one another.

Triton keeps global accesses in order within a warp, and between warps only at a barrier. Which
warp holds an element, and how many hold a copy, changes with the warp count. So two accesses, one
of them a write, need a barrier between them unless they are known to be of different memory.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from ..ir.effects import BARRIERS, LOADS, has_known_effects, may_write
from ..ir.model import Block, Op
from .pointers import buffers_of

_LABEL = re.compile(r"\^[\w$.]+")
# The accesses since the last barrier: each buffer, and whether it was written.
_Pending = frozenset[tuple[object, bool]]
_ANY = None


def unordered_accesses(function: Op, *, arguments_may_overlap: bool) -> list[Op]:
    """The ops that need a barrier just before them, given one before each earlier such op."""
    if arguments_may_overlap:
        return _Walk(lambda op: {_ANY}).function(function)
    buffers = buffers_of(function)

    def touched(op: Op) -> set[object]:
        is_plain = has_known_effects(op) and op.operands
        return {*(buffers(op.operands[0]) if is_plain else ())} or {_ANY}

    return _Walk(touched).function(function)


class _Walk:
    def __init__(self, buffers: Callable[[Op], set[object]]) -> None:
        self._buffers = buffers
        self._unordered: set[Op] = set()
        self._made_by: dict[Op, _Pending] = {}

    def function(self, function: Op) -> list[Op]:
        """Each sweep carries accesses once more round the loops, and along backward branches."""
        blocks = list(function.blocks())
        labels = ["".join(_LABEL.findall(b.label.rstrip().rpartition("\n")[2])[:1]) for b in blocks]
        entries: dict[str, _Pending] = {}
        earlier: object = None
        while earlier != (state := (dict(entries), dict(self._made_by))):
            earlier = state
            for label, block in zip(labels, blocks, strict=True):
                pending = self._block(block, entries.get(label, frozenset()))
                for target in _LABEL.findall(block.ops[-1].code) if block.ops else ():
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
            # One barrier before it then serves every round.
            read = set().union(*(self._buffers(part) for part in parts if part.name in LOADS))
            return self._access(loop, read, before) if read else before
        carried = self._made_by.get(loop, frozenset())
        pending, after = before | carried, before
        for block in loop.blocks():
            pending = self._block(block, pending)
            after |= pending
        self._made_by[loop] = carried | pending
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
