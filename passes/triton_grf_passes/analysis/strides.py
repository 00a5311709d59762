"""Finds how far apart the addresses of neighbouring elements are, which a binary does not show."""

from __future__ import annotations

from typing import Literal

from ..ir.model import Module, Op, Value

# In elements, along one axis. "runtime" is the same along the whole axis, but known only at launch.
# "loaded" differs from element to element, as in a gather. None is unknown.
Stride = int | Literal["runtime", "loaded"] | None

_UNCHANGED = frozenset(
    """arith.extsi arith.extui arith.trunci arith.index_cast ttg.convert_layout tt.splat
    tt.broadcast tt.expand_dims""".split()
)


def _data_operands(op: Op) -> list[Value]:
    """A load's mask has no bearing on where its elements lie."""
    return op.operands[:1] if op.name == "tt.load" else op.operands


def _sum(left: Stride, right: Stride) -> Stride:
    if isinstance(left, int) and isinstance(right, int):
        return left + right
    return next(kind for kind in (None, "loaded", "runtime") if kind in (left, right))


def _scaled(stride: Stride, factor: int | None) -> Stride:
    if not isinstance(stride, int) or stride == 0:
        return stride
    return "runtime" if factor is None else stride * factor


class Strides:
    def __init__(self, module: Module) -> None:
        self._known: dict[Value, tuple[Stride, ...]] = {}
        self._constants: dict[Value, int] = {}
        # Those whose elements are evenly spaced only within runs that are shorter than the tensor.
        self.in_runs: set[Value] = set()
        for op in module.walk():
            if op.name == "scf.for":
                # A loop is taken to move all of a tensor's addresses by the same amount.
                carried = next(op.blocks()).arguments[1:]
                for values in (carried, op.results):
                    self._known.update(zip(values, map(self.of, op.operands[3:]), strict=False))
                    pairs = zip(values, op.operands[3:], strict=False)
                    self.in_runs.update(value for value, first in pairs if first in self.in_runs)
            elif len(op.results) == 1:
                self._note_constant(op)
                if self._cuts_into_runs(op) or not self.in_runs.isdisjoint(_data_operands(op)):
                    self.in_runs.update(op.results)
                if len(strides := self._result(op)) == len(op.results[0].type.shape):
                    self._known[op.results[0]] = strides

    def of(self, value: Value) -> tuple[Stride, ...]:
        shape = value.type.shape
        strides = self._known.get(value, (None,) * len(shape))
        return tuple(s if extent > 1 else 0 for s, extent in zip(strides, shape, strict=False))

    def is_gather(self, pointers: Value) -> bool:
        return "loaded" in self.of(pointers) or pointers in self.in_runs

    def is_constant(self, value: Value) -> bool:
        return value in self._constants

    def _cuts_into_runs(self, op: Op) -> bool:
        """A remainder by a size that is known only at launch is taken to guard a tensor's end."""
        is_quotient = op.name in ("arith.divsi", "arith.divui")
        if not (is_quotient or op.name in ("arith.remsi", "arith.remui")):
            return False
        axes = zip(self.of(op.operands[0]), op.results[0].type.shape, strict=False)
        longest = max((extent for stride, extent in axes if stride != 0), default=0)
        return self._constants.get(op.operands[1], 0 if is_quotient else longest) < longest

    def _note_constant(self, op: Op) -> None:
        if (number := op.int_constant) is not None:
            self._constants[op.results[0]] = number
        elif op.name in _UNCHANGED and op.operands[0] in self._constants:
            self._constants[op.results[0]] = self._constants[op.operands[0]]

    def _result(self, op: Op) -> tuple[Stride, ...]:
        shape, inputs = op.results[0].type.shape, [self.of(value) for value in op.operands]
        if op.name == "tt.make_range":
            return (1,)
        if op.name == "tt.splat" or op.results[0] in self._constants:
            return (0,) * len(shape)
        if op.name == "tt.expand_dims":
            axis = op.int_attribute("axis") or 0
            return (*inputs[0][:axis], 0, *inputs[0][axis:])
        if op.name in _UNCHANGED:
            return inputs[0]
        if op.name == "tt.trans" and (order := op.int_array("order")):
            return tuple(inputs[0][axis] for axis in order)
        if not op.operands or any(value.type.shape != shape for value in op.operands):
            return ()
        return tuple(self._along_axis(op, strides) for strides in zip(*inputs, strict=True))

    def _along_axis(self, op: Op, strides: tuple[Stride, ...]) -> Stride:
        if op.name == "tt.load":
            return 0 if strides[0] == 0 else "loaded"
        if op.name in ("arith.addi", "tt.addptr"):
            return _sum(*strides)
        if op.name == "arith.subi":
            return _sum(strides[0], _scaled(strides[1], -1))
        if op.name == "arith.muli" and 0 in strides:
            factor = strides.index(0)
            return _scaled(strides[1 - factor], self._constants.get(op.operands[factor]))
        # These cut an index into runs. Within a run the remainder advances and the quotient stays.
        if op.name in ("arith.remsi", "arith.remui") and strides[1] == 0:
            return strides[0]
        if op.name in ("arith.divsi", "arith.divui") and strides == (1, 0):
            return 0
        if "loaded" in strides and None not in strides:
            return "loaded"
        return 0 if all(stride == 0 for stride in strides) else None
