"""Executes a kernel's ops for a batch of programs at once. A mask says which take each path."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy

from ..analysis.dataflow import Dataflow
from ..ir.effects import BARRIERS, COMBINERS
from ..ir.model import Block, Module, Op, Value
from . import accesses, descriptors, floats, hints, integers, reductions, tensors
from .accesses import Batch
from .bounds import Array, Bounds, NotInterpreted, exact, is_float, select, unknown
from .rounding import widened

_PURE = integers.RULES | floats.RULES | tensors.RULES | descriptors.RULES
_IGNORED = BARRIERS | {"tt.print", "tt.assert"}
_TF32_PRODUCT_ERROR = 2.0**-9
_AXES = {"x": 0, "y": 1, "z": 2}
# The unit of work is an integer operation on one element, which takes a nanosecond or two.
_WORK_PER_OP, _WORK_PER_FLOAT, _WORK_PER_ACCESS = 6_000, 12, 8


class OverBudget(Exception):
    """The work that a batch was allowed is spent."""


class Kernel:
    """A module, with what is known of its ops before any launch."""

    def __init__(self, module: Module) -> None:
        self.entry, self.flow = module.kernel(), Dataflow(module)
        self.functions = {function.symbol: function for function in module.functions()}
        self.hinted = set(filter(hints.has_hints, self.flow.ops))
        self.reordered = set(filter(self._leaves_order_open, self.flow.ops))
        self.after_dots = {op: steps for op in self.flow.ops if (steps := self._dot_length(op))}
        # True if it may reach tensors that are not its arguments.
        self.loads_addresses = any(
            op.name == "tt.int_to_ptr" or (op.name == "tt.load" and op.results[0].type.is_pointer)
            for op in self.flow.ops
        )
        writes = (
            op
            for op in self.flow.ops
            if accesses.RULES.get(op.name, accesses.load) is not accesses.load
        )
        buffers = {buffer for op in writes for buffer in self.flow.buffers(op.operands[0])}
        # The positions of the arguments through which it may write.
        self.written = [at for at, each in enumerate(self.flow.arguments) if each in buffers]

    def _leaves_order_open(self, op: Op) -> bool:
        """True if the op may put its elements in any order, and that order could matter."""
        if op.name != "tt.cat" and "allow_reorder" not in op.code:
            return False
        users, result = self.flow.users[op.results[0]], op.results[0].type
        reduced = all(user.name == "tt.reduce" and len(user.operands) == 1 for user in users)
        return math.prod(result.shape) > 1 and not (reduced and len(result.shape) == 1)

    def may_become_dot(self, op: Op) -> bool:
        """Triton may make a tf32 dot of two broadcasts' product, summed along the middle axis."""
        terms, product = op.operands[0].type, self.flow.definitions.get(op.operands[0])
        if product is None or product.name != "arith.mulf" or op.int_attribute("axis") != 1:
            return False
        factors = map(self.flow.definitions.get, product.operands)
        are_broadcast = all(each and each.name == "tt.broadcast" for each in factors)
        return are_broadcast and len(terms.shape) == 3 and terms.element == "f32"

    def _dot_length(self, op: Op) -> int:
        """Triton folds a sum with a dot's result into the dot, which rounds it at each step."""
        dots = (self.flow.definitions.get(each) for each in op.operands * (op.name == "arith.addf"))
        lengths = (dot.operands[0].type.shape[-1] for dot in dots if dot and dot.name == "tt.dot")
        return max(lengths, default=0) // 4


@dataclass
class Budget:
    work_left: int

    def spend(self, work: int) -> None:
        self.work_left -= work
        if self.work_left < 0:
            raise OverBudget


class Execution:
    """With no `batch`, each "program" is one element on which a combiner is applied."""

    def __init__(self, kernel: Kernel, budget: Budget, batch: Batch | None, steps: int = 1) -> None:
        self._kernel, self._budget, self._batch, self._steps = kernel, budget, batch, steps
        self._values: dict[Value, Bounds] = {}

    def _give_up(self, mask: Array) -> None:
        if self._batch:
            self._batch.give_up(mask)
        elif mask.any():
            raise NotInterpreted("a combiner branches on a value that is not exact")

    def _decided(self, condition: Bounds, active: Array) -> Array:
        self._give_up(active & condition.uncertain)
        return condition.low

    def _alive(self, active: Array) -> Array:
        return active & self._batch.is_defined if self._batch else active

    def _get(self, values: Sequence[Value]) -> list[Bounds]:
        return [self._values[value] for value in values]

    def region(
        self, blocks: Sequence[Block], arguments: Sequence[Bounds], active: Array, at: int = 0
    ) -> list[Bounds]:
        """Returns the operands of the op that ends the region."""
        self._values.update(zip(blocks[at].arguments, arguments, strict=True))
        for op in blocks[at].ops:
            if op.name.startswith("cf."):
                return self._branch(op, blocks, active)
            if op.name.endswith((".yield", ".return", ".condition")):
                return self._get(op.operands)
            self._values.update(zip(op.results, self._execute(op, active), strict=True))
        return []

    def _branch(self, op: Op, blocks: Sequence[Block], active: Array) -> list[Bounds]:
        operands, names = self._get(op.operands), [block.name for block in blocks]
        first, *second = map(names.index, op.successors)
        if not second:
            return self.region(blocks, operands, active, first)
        taken, count = self._decided(operands.pop(0), active), len(blocks[first].arguments)
        paths = [(taken, first, operands[:count]), (~taken, second[0], operands[count:])]
        results = [
            self.region(blocks, arguments, active & mask, block)
            for mask, block, arguments in paths
            if (active & mask).any()
        ]
        return _merged(exact(taken), *results)

    def _if(self, op: Op, condition: Bounds, active: Array) -> list[Bounds]:
        if any(inner.name in accesses.RULES or inner.name == "tt.call" for inner in op.walk()):
            condition = exact(self._decided(condition, active))
        masks = (active & (side | condition.uncertain) for side in (condition.low, ~condition.low))
        arms = zip(op.regions, masks, strict=False)
        results = [self.region(arm, [], mask) for arm, mask in arms if mask.any()]
        return _merged(condition, *results)

    def _for(self, op: Op, operands: Sequence[Bounds], active: Array) -> list[Bounds]:
        (start, end, step), carried = operands[:3], list(operands[3:])
        self._give_up(active & (start.uncertain | end.uncertain | step.uncertain | (step.low <= 0)))
        if op.keyword == "unsigned":
            self._give_up(active & ((start.low < 0) | (end.low < 0)))
        index = start.low.astype(numpy.int64)
        while (running := self._alive(active) & (index < end.low)).any():
            self._budget.spend(_WORK_PER_OP)
            arguments = [exact(index.astype(start.low.dtype)), *carried]
            results = self.region(op.regions[0], arguments, running)
            carried, index = _carried(running, active, results, carried), index + step.low
        return carried

    def _while(self, op: Op, carried: list[Bounds], active: Array) -> list[Bounds]:
        running, results = active, None
        while True:
            condition, *passed = self.region(op.regions[0], carried, running)
            results = _carried(running, active, passed, results or passed)
            running = self._alive(running & self._decided(condition, running))
            if not running.any():
                return results
            self._budget.spend(_WORK_PER_OP)
            carried = self.region(op.regions[1], passed, running)

    def _on_elements(self, op: Op, operands: Sequence[Bounds], steps: int) -> list[Bounds]:
        """Apply the op's region to each element of the operands."""
        inner = Execution(self._kernel, self._budget, None, steps)
        used = {value for each in op.walk() if each is not op for value in each.operands}
        outer = {value: self._values[value] for value in used if value in self._values}
        shape = numpy.broadcast_shapes(*(each.low.shape for each in operands))
        shape = (max(len(each.low) for each in (*operands, *outer.values())), *shape[1:])

        def flat(array: Array) -> Array:
            missing = (1,) * (len(shape) - array.ndim)
            return numpy.broadcast_to(array.reshape(array.shape + missing), shape).ravel()

        inner._values = {value: bounds.map(flat) for value, bounds in outer.items()}
        arguments, count = [each.map(flat) for each in operands], math.prod(shape)
        results = inner.region(op.regions[0], arguments, numpy.ones(count, bool))
        return [x.map(lambda x: numpy.broadcast_to(x, count).reshape(shape)) for x in results]

    def _with_regions(self, op: Op, operands: list[Bounds], active: Array) -> list[Bounds]:
        if op.name == "scf.if":
            return self._if(op, operands[0], active) or [unknown(v.type) for v in op.results]
        if op.name == "scf.for":
            return self._for(op, operands, active)
        if op.name == "scf.while":
            return self._while(op, operands, active)
        if op.name in COMBINERS:
            length = op.operands[0].type.shape[op.int_attribute("axis") or 0]
            steps = 2 + math.isqrt(length)
            if self._kernel.may_become_dot(op):
                operands = [widened(operands[0], numpy.dtype("f4"), _TF32_PRODUCT_ERROR)]
            apply = reductions.reduce if op.name == "tt.reduce" else reductions.scan
            return apply(op, operands, lambda pairs: self._on_elements(op, pairs, steps))
        if op.name == "tt.map_elementwise" and op.int_attribute("pack") == 1:
            return self._on_elements(op, operands, 1)
        raise NotInterpreted(f"it has the op {op.name}")

    def _pure(self, op: Op, operands: list[Bounds]) -> Bounds:
        if op in self._kernel.reordered:
            return unknown(op.results[0].type)
        if op.name in floats.REGROUPABLE:
            steps = max(self._steps, self._kernel.after_dots.get(op, 1))
            return floats.REGROUPABLE[op.name](op, *operands, steps=steps)
        if op.name == "tt.extern_elementwise" and "pure = true" not in op.code:
            raise NotInterpreted("it calls an external function that has effects")
        return _PURE[op.name](op, *operands)

    def _execute(self, op: Op, active: Array) -> list[Bounds]:
        operands, batch, work_per_element = self._get(op.operands), self._batch, 1
        if op.name in _PURE:
            results = [self._pure(op, operands)]
        elif op.name in _IGNORED:
            return []
        elif op.regions:
            results = self._with_regions(op, operands, active)
        elif op.name == "tt.split":
            results = tensors.split(op, *operands)
        elif op.name == "tt.call":
            results = self.region(self._kernel.functions[op.symbol].regions[0], operands, active)
        elif op.name == "llvm.intr.assume":
            self._give_up(active & ~operands[0].low)
            return []
        elif batch and op.name in accesses.RULES:
            results = accesses.RULES[op.name](batch, active, op, operands)
            work_per_element = _WORK_PER_ACCESS
        elif batch and op.name in ("tt.get_program_id", "tt.get_num_programs"):
            results = [_grid_query(op, batch)]
        else:
            raise NotInterpreted(f"it has the op {op.name}")
        if op in self._kernel.hinted:
            self._give_up(active & hints.breaks_hints(op, results[0]))
        largest = max((each.low for each in (*results, *operands)), key=numpy.size, default=active)
        work_per_element += _WORK_PER_FLOAT * is_float(largest.dtype)
        self._budget.spend(_WORK_PER_OP + largest.size * work_per_element)
        return results


def _grid_query(op: Op, batch: Batch) -> Bounds:
    axis = _AXES[op.keyword]
    if op.name == "tt.get_num_programs":
        return exact(numpy.array([batch.grid[axis]], numpy.int32))
    index = batch.programs // math.prod(batch.grid[:axis]) % batch.grid[axis]
    return exact(index.astype(numpy.int32))


def _merged(condition: Bounds, *arms: list[Bounds]) -> list[Bounds]:
    """The results of a branch, from those of its arms that any program took."""
    if len(arms) < 2:
        return arms[0] if arms else []
    return [select(condition, *pair) for pair in zip(*arms, strict=True)]


def _carried(running: Array, active: Array, new: list[Bounds], old: list[Bounds]) -> list[Bounds]:
    """A program that has left a loop keeps its values."""
    return new if (running == active).all() else _merged(exact(running), new, old)
