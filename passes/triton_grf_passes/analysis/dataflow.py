"""The def-use graph of a module, followed through loops, branches and calls."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property

from ..ir.effects import COMBINERS, LOADS
from ..ir.model import Module, Op, Value
from .graph import argument_origins


class Dataflow:
    def __init__(self, module: Module) -> None:
        self.ops = list(module.top().walk())
        self.arguments = module.kernel().regions[0][0].arguments
        self.definitions = {result: op for op in self.ops for result in op.results}
        self.users: defaultdict[Value, list[Op]] = defaultdict(list)
        # The ops that compute a value or access memory. The others only pass values on.
        self.computations: list[Op] = []
        self._incoming: defaultdict[Value, list[Value]] = defaultdict(list)
        self._functions = {function.symbol: function for function in module.functions()}
        self._buffers: dict[Value, Sequence[Value]] = {}
        for parent in self.ops:
            for op in (op for block in parent.blocks() for op in block.ops):
                for operand in op.operands:
                    self.users[operand].append(op)
                if (receivers := self._receivers(parent, op)) is None:
                    self.computations.append(op)
                for values in receivers or ():
                    for target, source in zip(values[::-1], op.operands[::-1], strict=False):
                        self._incoming[target].append(source)

    def _receivers(self, parent: Op, op: Op) -> list[list[Value]] | None:
        """If `op` only passes its last operands on: each list of values that receives them."""
        if op.name == "tt.call" and op.symbol in self._functions:
            return [self._functions[op.symbol].regions[0][0].arguments]
        if op.name == "tt.return":
            calls = (each for each in self.ops if each.name == "tt.call")
            return [call.results for call in calls if call.symbol == parent.symbol]
        if op.name in ("cf.br", "cf.cond_br"):
            region = next(each for each in parent.regions if any(op in b.ops for b in each))
            arguments = {block.name: block.arguments for block in region}
            return [[value for name in op.successors for value in arguments.get(name, ())]]
        if op.name == "scf.condition":
            return [parent.results, parent.regions[-1][0].arguments]
        if not (op.regions or op.name == "scf.yield" or op.name.endswith(".return")):
            return None
        # An op with regions passes values into them, and a region's terminator passes them back.
        holder = op if op.regions else parent
        entry, count = holder.regions[0][0].arguments, len(holder.results)
        if holder.name == "scf.while":
            return [entry]
        if holder.name in ("scf.for", "scf.if"):
            return [] if op.name == "scf.if" else [entry[1:], holder.results]
        if holder.name in COMBINERS:
            return [entry[:count], entry[count:], holder.results]
        # Of any other op, every input may reach every argument and every result.
        return [[value] * len(op.operands) for value in (*entry, *holder.results)]

    def sources(
        self, inputs: Callable[[Op], Sequence[Value]] = lambda op: op.operands
    ) -> dict[Value, Sequence[Value]]:
        """For each value, what control flow passes to it, or else the `inputs` of its op."""
        computed = {result: inputs(op) for op in self.computations for result in op.results}
        return {**computed, **self._incoming}

    @cached_property
    def pointer_arguments(self) -> list[Value]:
        """The kernel's pointers and descriptors. Each counts as a buffer of its own."""
        return [argument for argument in self.arguments if argument.type.is_address]

    @cached_property
    def _pointer_sources(self) -> dict[Value, Sequence[Value]]:
        return self.sources(
            lambda op: [] if op.name in LOADS else [v for v in op.operands if v.type.is_address]
        )

    def buffers(self, pointer: Value) -> Sequence[Value]:
        """The arguments that `pointer` may point into: all, if it is loaded or was an integer."""
        if pointer not in self._buffers:
            sources, every = self._pointer_sources, self.pointer_arguments
            positions = argument_origins(
                [pointer], sources, every, lambda value: not (sources.get(value) or value in every)
            )
            self._buffers[pointer] = [every[position] for position in positions] or every
        return self._buffers[pointer]
