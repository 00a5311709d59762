"""Which of a kernel's arguments each pointer may lead back to."""

from __future__ import annotations

from collections.abc import Callable

from ._ir import Op, Value


def buffers_of(kernel: Op) -> Callable[[Value], set[Value]]:
    """Two arguments count as two buffers, though a caller may pass one tensor for both."""
    roots: dict[Value, set[Value]] = {}

    def buffers(pointer: Value) -> set[Value]:
        return roots.get(pointer, {pointer})

    for op in kernel.walk():
        reached = {root for value in op.operands if _points(value) for root in buffers(value)}
        if reached:
            arguments = [argument for block in op.blocks() for argument in block.arguments]
            roots.update(dict.fromkeys((*op.results, *arguments), reached))
    return buffers


def _points(value: Value) -> bool:
    return value.type.is_pointer or "tensordesc" in value.type.element
