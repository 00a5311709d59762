"""Reads the integer expressions behind masks and indices."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable

from ..analysis.dataflow import Dataflow
from ..ir.model import Module, Op, Value

# Intel's passes look through these.
_TRANSPARENT = frozenset(
    """tt.splat tt.broadcast tt.expand_dims arith.extsi arith.extui arith.index_cast
    ttg.convert_layout""".split()
)
_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    **dict.fromkeys(("arith.divsi", "arith.divui"), lambda left, right: int(left / (right or 1))),
    **dict.fromkeys(
        ("arith.remsi", "arith.remui"), lambda left, right: int(math.fmod(left, right or 1))
    ),
}
_DIVISIBLE_ARGUMENT = re.compile(r"(%[\w$.-]+): \S+ \{[^}]*tt\.divisibility = (\d+)")
# Stands for an argument: it is larger than any block, and as divisible as Triton assumes.
_TYPICAL_ARGUMENT = 1 << 16
_DEEPEST = 24


def body_of(loop: Op) -> list[Op]:
    return loop.regions[0][0].ops


class Expressions:
    def __init__(self, module: Module) -> None:
        self.flow = Dataflow(module)
        self.loops = [op for op in self.flow.ops if op.name == "scf.for"]
        self.indices = {loop.regions[0][0].arguments[0]: loop for loop in self.loops}
        # For each value that a loop carries: the loop, the first value and the next one.
        self.carried = {
            value: (loop, first, following)
            for loop in self.loops
            for value, first, following in zip(
                loop.regions[0][0].arguments[1:],
                loop.operands[3:],
                body_of(loop)[-1].operands if loop.results else (),
                strict=True,
            )
        }
        self._divisors = dict(_DIVISIBLE_ARGUMENT.findall(module.kernel().code))

    def stripped(self, value: Value) -> Value:
        """The value before any change of shape or width."""
        while (op := self.flow.definitions.get(value)) and op.name in _TRANSPARENT:
            value = op.operands[0]
        return value

    def definition(self, value: Value, *names: str) -> Op | None:
        """The op that computes the value, if it has one of these names."""
        op = self.flow.definitions.get(self.stripped(value))
        return op if op and op.name in names else None

    def operands(self, value: Value, *names: str) -> list[Value]:
        """The operands of that op, stripped. There are none if it has another name."""
        op = self.definition(value, *names)
        return list(map(self.stripped, op.operands)) if op else []

    def constant(self, value: Value) -> int | None:
        op = self.definition(value, "arith.constant")
        return op.int_constant if op else None

    def increment(self, carried: Value) -> Value | None:
        """What each iteration adds to a value that a loop carries, if that is all it does."""
        terms = self.operands(self.carried[carried][2], "arith.addi")
        return terms[1 - terms.index(carried)] if carried in terms else None

    def divisor(self, value: Value, depth: int = 0) -> int:
        """A number that surely divides a scalar, or a pointer's address."""
        if (number := self.constant(value)) is not None:
            return abs(number)
        deeper = depth < _DEEPEST
        if deeper and (factors := self.operands(value, "arith.muli")):
            return math.prod(self.divisor(each, depth + 1) for each in factors)
        if deeper and (terms := self.operands(value, "arith.addi", "arith.subi")):
            return math.gcd(*(self.divisor(each, depth + 1) for each in terms))
        if deeper and (parts := self.operands(value, "tt.addptr")):
            size_bytes = (parts[0].type.pointee().element_bits or 8) // 8
            base, offset = (self.divisor(each, depth + 1) for each in parts)
            return math.gcd(base, offset * size_bytes)
        return int(self._divisors.get(self.stripped(value).name, 1))

    def sample(self, value: Value, program: int, *, last: bool) -> int | None:
        """The first or last element in one program, with no wrapping around.

        Program 0 is in its first iteration, and any other in its second. Each argument stands for
        a large positive size. None if the value depends on anything else.
        """
        known: dict[Value, int | None] = {}

        def of(each: Value, depth: int) -> int | None:
            if (each := self.stripped(each)) not in known:
                known[each] = compute(each, depth + 1) if depth < _DEEPEST else None
            return known[each]

        def compute(each: Value, depth: int) -> int | None:
            if each in self.flow.arguments:
                return _TYPICAL_ARGUMENT + (each.name not in self._divisors)
            if each in self.indices:
                start, _, step = (of(bound, depth) for bound in self.indices[each].operands[:3])
                return start if start is None or not program else start + (step or 0)
            if each in self.carried:
                return of(self.carried[each][1], depth)
            if (op := self.flow.definitions.get(each)) is None:
                return None
            if op.name == "tt.get_program_id":
                return program
            if op.name == "tt.make_range":
                return (op.int_attribute("end") or 1) - 1 if last else op.int_attribute("start")
            if op.name not in _ARITHMETIC:
                return op.int_constant
            left, right = (of(operand, depth) for operand in op.operands)
            return None if left is None or right is None else _ARITHMETIC[op.name](left, right)

        return of(value, 0)
