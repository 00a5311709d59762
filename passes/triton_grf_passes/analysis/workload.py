"""Counts what one launch asks of a kernel: its working programs, loop iterations and bytes.

Only the scalars that decide where control goes are computed, for a sample of the programs.
"""

from __future__ import annotations

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..ir.effects import ATOMICS, DOTS, LOADS, STORES, branch_conditions
from ..ir.model import Block, Module, Op, Value
from .dataflow import Dataflow
from .graph import reachable

_MOST_PROGRAMS = 128
_LOOPS = ("scf.for", "scf.while")
_GATHERS = ("tt.descriptor_gather",)
_GUESSED_WHILE_TRIPS = 16
# A DPAS gives 8 by 16 results, from 256 bits of each row and column.
_DPAS_BITS = 8 * 16 * 256
_AXES = {"x": 0, "y": 1, "z": 2}
_CASTS = ("arith.extsi", "arith.extui", "arith.trunci", "arith.index_cast", "tt.bitcast")
_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "andi": operator.and_,
    "ori": operator.or_,
    "xori": operator.xor,
    "shli": lambda a, b: a << b % 64,
    **dict.fromkeys(("shrsi", "shrui"), lambda a, b: a >> b % 64),
    **dict.fromkeys(("minsi", "minui"), min),
    **dict.fromkeys(("maxsi", "maxui"), max),
    **dict.fromkeys(("divsi", "divui"), lambda a, b: int(a / (b or 1))),
    **dict.fromkeys(("remsi", "remui"), lambda a, b: int(math.fmod(a, b or 1))),
    **dict.fromkeys(("ceildivsi", "ceildivui"), lambda a, b: -(-a // (b or 1))),
}


class _Guess(int):
    """Stands for a number that is not known. Dividing it by a block size still tells something."""


_UNKNOWN = _Guess(4096)


class _Address(NamedTuple):
    read: Callable[[int], int | None]
    offset: int


# A number; for a pointer, a function from an element's index to its value; or None if unknown.
Argument = int | Callable[[int], int | None] | None


@dataclass(frozen=True)
class LoopWork:
    # In one working program, over all iterations of the loops around it.
    iterations: float
    # The times that it is entered.
    entries: float
    has_constant_bounds: bool
    # Of one iteration, without the loops inside it.
    access_bytes: int
    dpas_count: float


@dataclass(frozen=True)
class Workload:
    # Those that do not return before they reach a tensor.
    programs: float
    # In printed order.
    loops: tuple[LoopWork, ...]
    # Of one working program. Masked elements count too.
    access_bytes: float
    # A loop's bound comes from data that could not be read.
    is_guess: bool


def _access_bytes(op: Op) -> int:
    if op.name in STORES:
        data = op.operands[1 if op.name == "tt.store" else -1].type
    elif op.name in LOADS or op.name in ATOMICS or op.name in _GATHERS:
        data = op.results[0].type
    else:
        return 0
    return math.prod(data.shape) * (data.element_bits or 8) // 8 if data.shape else 0


def _own_ops(parent: Op) -> Iterator[Op]:
    for op in (op for block in parent.blocks() for op in block.ops if op.name not in _LOOPS):
        yield from (op, *_own_ops(op))


def _dpas_count(dot: Op) -> float:
    left = dot.operands[0].type
    # fp8 is widened first.
    bits = max(16 * left.element.startswith("f"), left.element_bits or 8)
    return math.prod(dot.results[0].type.shape) * left.shape[-1] * bits / _DPAS_BITS


def _body(loop: Op, constants: set[Value]) -> tuple[bool, int, float]:
    ops = list(_own_ops(loop))
    return (
        loop.name == "scf.for" and constants.issuperset(loop.operands[:3]),
        sum(map(_access_bytes, ops)),
        sum(_dpas_count(op) for op in ops if op.name in DOTS),
    )


def _ops_ahead(region: Sequence[Block]) -> dict[Block, int]:
    """For each block, the count of ops in it and in the blocks that can follow it."""
    named = {block.name: block for block in region}
    edges = {b: [named[name] for op in b.ops[-1:] for name in op.successors] for b in region}
    sizes = {block: sum(1 for op in block.ops for _ in op.walk()) for block in region}
    return {block: sum(sizes[each] for each in reachable([block], edges)) for block in region}


def _computed(op: Op, operands: list[Any]) -> Any:
    kind = op.name.removeprefix("arith.")
    if op.name in _CASTS:
        return operands[0]
    if kind == "select":
        return operands[1 if operands[0] else 2]
    if isinstance(address := next(iter(operands), None), _Address):
        if op.name == "tt.addptr" and type(operands[1]) is int:
            return address._replace(offset=address.offset + operands[1])
        loaded = address.read(address.offset) if op.name == "tt.load" else None
        return _UNKNOWN if loaded is None else loaded
    if len(operands) != 2 or not all(isinstance(each, int) for each in operands):
        return _UNKNOWN
    guesses = sum(isinstance(each, _Guess) for each in operands)
    if kind == "cmpi":
        number = int(getattr(operator, op.keyword[-2:])(*operands))
    elif kind in _ARITHMETIC and not (kind == "subi" and guesses == 2):
        number = _ARITHMETIC[kind](*operands)
    else:
        return _UNKNOWN
    return _Guess(number) if guesses else number


class WorkloadCounter:
    """Holds what is the same for every launch of a kernel."""

    def __init__(self, ttir: Module) -> None:
        flow = Dataflow(ttir)
        self.kernel = ttir.kernel()
        self.functions = {function.symbol: function for function in ttir.functions()}
        self.loops = [op for op in flow.ops if op.name in _LOOPS]
        deciding = reachable((v for op in flow.ops for v in branch_conditions(op)), flow.sources())
        self.constants = {
            op.results[0]: number
            for op in flow.ops
            if op.name == "arith.constant"
            and (number := {"true": 1, "false": 0}.get(op.keyword, op.int_constant)) is not None
        }
        self._loop_bodies = {loop: _body(loop, set(self.constants)) for loop in self.loops}
        deciding -= self.constants.keys()
        blocks = [block for op in flow.ops for block in op.blocks()]
        regions = [region for op in flow.ops for region in op.regions]
        self.targets = {
            op: [[each.name for each in region].index(name) for name in op.successors]
            for region in regions
            for block in region
            for op in block.ops[-1:]
        }
        self.ops_ahead = {b: n for region in regions for b, n in _ops_ahead(region).items()}
        self.block_bytes = {block: sum(map(_access_bytes, block.ops)) for block in blocks}
        self.steps = {
            block: [
                op
                for op in block.ops
                if op.name.startswith(("scf.", "cf.", "tt.call", "tt.return"))
                or any(value in deciding and not value.type.shape for value in op.results)
            ]
            for block in blocks
        }
        steps = (op for ops in self.steps.values() for op in ops)
        self._varies = any(op.name == "tt.get_program_id" for op in steps)

    def count(self, arguments: Sequence[Argument], grid: Sequence[int]) -> Workload:
        """`arguments` has one for each of the TTIR's parameters, and `grid` three extents."""
        given = [
            _Address(each, 0) if callable(each) else _UNKNOWN if each is None else each
            for each in arguments
        ]
        total = math.prod(grid)
        sampled = min(total, _MOST_PROGRAMS if self._varies else 1)
        # A stride of the golden ratio meets every part of each axis.
        stride = next(n for n in range(int(total * 0.618), total + 2) if math.gcd(n, total) == 1)
        programs = [_Program(self, grid, number * stride % total) for number in range(sampled)]
        for program in programs:
            program.run(self.kernel.regions[0], given, 1.0)
        working = [program for program in programs if program.access_bytes] or programs
        count = max(1, len(working))
        loops = (
            LoopWork(
                sum(program.iterations[loop] for program in working) / count,
                sum(program.entries[loop] for program in working) / count,
                *self._loop_bodies[loop],
            )
            for loop in self.loops
        )
        return Workload(
            total * len(working) / max(1, sampled),
            tuple(loops),
            sum(program.access_bytes for program in working) / count,
            any(program.is_guess for program in working),
        )


class _Program:
    def __init__(self, counter: WorkloadCounter, grid: Sequence[int], number: int) -> None:
        self._counter, self._grid, self._number = counter, grid, number
        self._values: dict[Value, Any] = dict(counter.constants)
        self.iterations = defaultdict[Op, float](float)
        self.entries = defaultdict[Op, float](float)
        self.access_bytes, self.is_guess = 0.0, False

    def run(
        self, blocks: Sequence[Block], given: list[Any], times: float, at: int = 0
    ) -> list[Any]:
        """Counts the region as executed so many times. Returns what it yields."""
        block = blocks[at]
        self._values.update(zip(block.arguments, given, strict=False))
        self.access_bytes += times * self._counter.block_bytes[block]
        for op in self._counter.steps[block]:
            operands = [self._values.get(value, _UNKNOWN) for value in op.operands]
            if op.name.startswith("cf."):
                return self._branch(op, operands, blocks, times)
            if op.name in ("scf.yield", "scf.condition", "tt.return"):
                return operands
            self._values.update(zip(op.results, self._results(op, operands, times), strict=False))
        return []

    def _branch(
        self, op: Op, operands: list[Any], blocks: Sequence[Block], times: float
    ) -> list[Any]:
        first, *others = self._counter.targets[op]
        if not others:
            return self.run(blocks, operands, times, first)
        takes_first, count = operands.pop(0), len(blocks[first].arguments)
        if isinstance(takes_first, _Guess):
            # The program is taken not to return early.
            sizes = [self._counter.ops_ahead[blocks[target]] for target in (first, *others)]
            takes_first = sizes[0] > sizes[1]
        if takes_first:
            return self.run(blocks, operands[:count], times, first)
        return self.run(blocks, operands[count:], times, others[0])

    def _loop(self, op: Op, operands: list[Any], times: float) -> list[Any]:
        if op.name == "scf.while":
            trips, body, given = _GUESSED_WHILE_TRIPS, op.regions[1], []
            self.is_guess = True
        else:
            start, end, step = operands[:3]
            extent = end - start
            if any(isinstance(each, _Guess) for each in operands[:3]):
                self.is_guess, extent = True, extent if extent > 0 else _UNKNOWN
            trips, body = max(0, -(-extent // max(1, step))), op.regions[0]
            # The middle iteration stands for all of them.
            given = [start + trips // 2 * step, *operands[3:]]
        self.entries[op] += times
        self.iterations[op] += times * trips
        if trips:
            self.run(body, given, times * trips)
        return [_UNKNOWN] * len(op.results)

    def _results(self, op: Op, operands: list[Any], times: float) -> list[Any]:
        if op.name in _LOOPS:
            return self._loop(op, operands, times)
        if op.name == "scf.if":
            taken = (
                op.regions if isinstance(operands[0], _Guess) else op.regions[not operands[0] :][:1]
            )
            sizes = self._counter.ops_ahead
            arm = max(filter(None, taken), key=lambda arm: sizes[arm[0]], default=None)
            return self.run(arm, [], times) if arm else []
        if op.name == "tt.call":
            return self.run(self._counter.functions[op.symbol].regions[0], operands, times)
        if op.name == "tt.get_num_programs":
            return [self._grid[_AXES[op.keyword]]]
        if op.name == "tt.get_program_id":
            axis = _AXES[op.keyword]
            return [self._number // math.prod(self._grid[:axis]) % self._grid[axis]]
        return [_computed(op, operands)]
