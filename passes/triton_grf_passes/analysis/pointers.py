"""Which of a kernel's arguments each pointer may lead back to."""

from __future__ import annotations

from collections.abc import Callable

from ..ir.effects import LOADS
from ..ir.model import Op, Value

_STEPS = ("tt.addptr", "tt.advance")


def buffers_of(kernel: Op) -> Callable[[Value], set[Value]]:
    """Two arguments count as two buffers, though a caller may pass one tensor for both.

    A pointer that is loaded, made from an integer or passed on by control flow may lead to any.
    """
    entry = next(kernel.blocks())
    every = {argument for argument in entry.arguments if is_address(argument)}
    roots = {argument: {argument} for argument in every}

    def buffers(pointer: Value) -> set[Value]:
        return roots.get(pointer, every)

    for op in kernel.walk():
        if op.name == "scf.for":
            roots.update(_carried(op, buffers))
        elif not op.regions and op.name not in LOADS:
            sources = [buffers(value) for value in op.operands if is_address(value)]
            if sources:
                roots.update(dict.fromkeys(op.results, set().union(*sources)))
    return buffers


def is_address(value: Value) -> bool:
    return value.type.is_pointer or value.type.element.startswith("!tt.tensordesc")


def _carried(loop: Op, buffers: Callable[[Value], set[Value]]) -> dict[Value, set[Value]]:
    """The loop's pointers that it only advances, and so stay in the buffers that they start in."""
    body = next(loop.blocks())
    earlier = {op.results[0]: op.operands[0] for op in body.ops if op.name in _STEPS}
    ends = body.ops[-1].operands if loop.results else []
    return {
        inside: buffers(start)
        for start, inside, end in zip(loop.operands[3:], body.arguments[1:], ends, strict=False)
        if earlier.get(end) is inside
    }
