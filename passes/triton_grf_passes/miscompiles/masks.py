"""Finds the masks that `remove_masks` may take to be always true, though they are not."""

from __future__ import annotations

from ..ir.model import Module, Op, Value
from .expressions import Expressions, body_of

# The pass tests only one end of a range, which decides none of these.
_UNORDERED = ("eq", "ne", "ult", "ule")
_MASK_POSITIONS = {"tt.load": 1, "arith.select": 0}


def _follows_index(found: Expressions, carried: Value) -> bool:
    """True if a value that a loop carries always equals the loop's index."""
    (loop, first, _), increment = found.carried[carried], found.increment(carried)
    start, _, step = map(found.constant, loop.operands[:3])
    return bool(increment and step) and (start, step) == (
        found.constant(first),
        increment and found.constant(increment),
    )


def _stays_below(found: Expressions, loop: Op, length: Value, block: int) -> bool:
    """True if the loop has no more iterations than `length` has blocks."""
    end = loop.operands[1]
    if (count := found.constant(end)) is not None:
        return count * block <= (found.constant(length) or 0)
    if not (quotient := found.operands(end, "arith.divsi")):
        return False
    terms = found.operands(quotient[0], "arith.addi")
    return terms[:1] == [length] and found.constant(quotient[1]) == block


def _is_risky(found: Expressions, loop: Op, mask: Value) -> bool:
    if parts := found.operands(mask, "arith.andi"):
        return any(_is_risky(found, loop, part) for part in parts)
    if not (comparison := found.definition(mask, "arith.cmpi")):
        return found.stripped(mask) in found.carried
    left, right = sides = found.operands(mask, "arith.cmpi")
    terms = found.operands(left, "arith.addi")
    # The pass takes a value that a loop carries for its first value.
    if any(each in found.carried for each in sides) or any(
        each in found.carried and not (each is terms[0] and _follows_index(found, each))
        for each in terms
    ):
        return True
    lanes, rest = found.definition(left, "tt.make_range"), found.operands(right, "arith.subi")
    if lanes and rest and found.operands(rest[1], "arith.muli"):
        return not _stays_below(found, loop, rest[0], lanes.int_attribute("end") or 0)
    return bool(terms) and comparison.keyword in _UNORDERED and found.constant(right) is not None


def risky_masks(module: Module) -> list[Op]:
    """The loads and selects, directly in a loop, whose mask has a form that the pass misjudges."""
    found = Expressions(module)
    return [
        op
        for loop in found.loops
        for op in body_of(loop)
        if op.name in _MASK_POSITIONS
        and any(_is_risky(found, loop, m) for m in op.operands[_MASK_POSITIONS[op.name] :][:1])
    ]
