"""Loads, stores and atomics, for a batch of programs at once."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy

from ..ir.model import Op
from ..ir.types import Type
from . import descriptors, integers
from .bounds import Array, Bounds, NotInterpreted, dtype_of, exact, filled, is_float, unknown, where
from .floats import absolute
from .memory import Memory
from .rounding import around, sum_error

_ATOMIC_UPDATES = {
    "add": numpy.add,
    "and": numpy.bitwise_and,
    "or": numpy.bitwise_or,
    "xor": numpy.bitwise_xor,
    **dict.fromkeys(("max", "umax"), numpy.maximum),
    **dict.fromkeys(("min", "umin"), numpy.minimum),
}
_TRUE = exact(numpy.True_)


class Write(NamedTuple):
    op: Op
    dtype: Any
    addresses: Array
    # The index in the grid of the program that wrote each.
    programs: Array


@dataclass
class Batch:
    """Some of a launch's programs, and what they have done to memory."""

    memory: Memory
    grid: tuple[int, ...]
    programs: Array
    # Addresses of single bytes. Each is removed once a program accesses it.
    untouched: set[int]
    writes: list[Write] = field(default_factory=list)
    # False for a program that has done something whose outcome Triton does not define.
    is_defined: Array = field(init=False)

    def __post_init__(self) -> None:
        self.is_defined = numpy.ones(len(self.programs), bool)

    def give_up(self, mask: Array) -> None:
        """Stop following each program for which any element of `mask` is set."""
        if mask.any():
            self.is_defined &= ~mask.reshape(len(mask), -1).any(1)


class _Elements:
    """Those elements of a tensor of addresses that are accessed, as a flat array."""

    def __init__(
        self, batch: Batch, active: Array, addresses: Bounds, mask: Bounds, tensor: Type
    ) -> None:
        self.batch, self.dtype = batch, dtype_of(tensor)
        self.shape, self._type = (len(active), *tensor.shape), tensor
        active = self._per_program(active)
        batch.give_up(active & (mask.uncertain | mask.low & addresses.uncertain))
        self._choose(active & mask.low, addresses)
        size = self.dtype.itemsize
        batch.untouched -= {
            byte for byte in batch.untouched if ((byte - self.addresses) // size == 0).any()
        }
        if (
            len(self.addresses)
            and (bad := batch.memory.is_invalid(self.addresses, self.dtype)).any()
        ):
            batch.is_defined[self._positions()[bad]] = False
            self._choose(active & mask.low, addresses)

    def _per_program(self, array: Array) -> Array:
        return array.reshape(-1, *[1] * len(self._type.shape))

    def _choose(self, mask: Array, addresses: Bounds) -> None:
        mask = mask & self._per_program(self.batch.is_defined)
        self._mask = None if mask.all() else numpy.broadcast_to(mask, self.shape)
        self.addresses = self._flat(addresses.low)

    def _flat(self, array: Array) -> Array:
        whole = numpy.broadcast_to(array, self.shape)
        return whole.ravel() if self._mask is None else whole[self._mask]

    def _positions(self) -> Array:
        return self._flat(self._per_program(numpy.arange(self.shape[0], dtype=numpy.int32)))

    def pick(self, value: Bounds) -> Bounds:
        return value.map(self._flat)

    def place(self, values: Bounds, other: Bounds | None = None) -> Bounds:
        """The reverse of `pick`. Elements that are masked off are `other`, or else unknown."""
        if self._mask is None:
            return values.map(lambda x: x.reshape(self.shape))

        def scatter(flat: Array) -> Array:
            whole = numpy.zeros(self.shape, flat.dtype)
            whole[self._mask] = flat
            return whole

        return where(self._mask, values.map(scatter), other or unknown(self._type))

    def read(self) -> Bounds:
        return self.batch.memory.read(self.addresses, self.dtype)

    def write(self, op: Op, values: Bounds) -> None:
        self.batch.memory.write(self.addresses, self.dtype, values)
        programs = self.batch.programs[self._positions()]
        self.batch.writes.append(Write(op, self.dtype, self.addresses, programs))


def _tile_elements(
    batch: Batch, active: Array, op: Op, operands: Sequence[Bounds], tensor: Type
) -> tuple[_Elements, Bounds | None]:
    """What an access through a descriptor or a block pointer touches, and what pads a load."""
    vector, *offsets = operands
    rows, is_descriptor = None, "descriptor" in op.name
    if op.name.endswith(("gather", "scatter")):
        batch.give_up(active[:, None] & offsets[0].uncertain)
        rows, offsets = offsets[0].spread(tensor.shape[:1]).low, offsets[1:]
    vector = descriptors.advance(vector, *offsets)
    tile = descriptors.tile(
        vector, tensor.shape, dtype_of(tensor), is_descriptor=is_descriptor, rows=rows
    )

    def shaped(array: Array) -> Array:
        return array.reshape(len(array), *array.shape[-len(tensor.shape) :])

    checked = range(len(tile.inside)) if is_descriptor else op.int_array("boundaryCheck")
    mask = functools.reduce(
        operator.and_, (tile.inside[axis] for axis in checked), ~tile.is_invalid
    )
    whole = functools.reduce(operator.and_, tile.inside)
    batch.give_up((tile.is_invalid | mask & ~whole).reshape(len(mask), -1) & active[:, None])
    padding = filled(tensor, 0) if is_descriptor or "padding" in op.code else None
    is_nan = shaped(tile.pads_with_nan) | descriptors.pads_with_nan(op)
    if padding and is_float(padding.low.dtype):
        padding = where(is_nan, filled(tensor, numpy.nan), padding)
    addresses = exact(shaped(tile.addresses))
    return _Elements(batch, active, addresses, exact(shaped(mask)), tensor), padding


def _is_tile(op: Op, tensor: Type) -> bool:
    return "descriptor" in op.name or bool(tensor.shape and not op.operands[0].type.shape)


def load(batch: Batch, active: Array, op: Op, operands: Sequence[Bounds]) -> list[Bounds]:
    tensor = op.results[0].type
    if _is_tile(op, tensor):
        elements, other = _tile_elements(batch, active, op, operands, tensor)
    else:
        mask, other = operands[1] if operands[1:] else _TRUE, operands[2] if operands[2:] else None
        elements = _Elements(batch, active, operands[0], mask, tensor)
    if "isVolatile = true" in op.code and max(batch.grid) > 1:
        return [unknown(tensor)]
    return [elements.place(elements.read(), other)]


def store(batch: Batch, active: Array, op: Op, operands: Sequence[Bounds]) -> list[Bounds]:
    position = 1 if op.name == "tt.store" else -1
    tensor, value = op.operands[position].type, operands[position]
    if _is_tile(op, tensor):
        elements, _ = _tile_elements(batch, active, op, operands[:-1], tensor)
    else:
        elements = _Elements(
            batch, active, operands[0], operands[2] if operands[2:] else _TRUE, tensor
        )
    elements.write(op, elements.pick(value))
    return []


def _updated(kind: str, elements: _Elements, old: Bounds, given: Bounds, alone: bool) -> Bounds:
    """The values after all of the updates, whatever their order."""
    _, first, group = numpy.unique(elements.addresses, return_index=True, return_inverse=True)

    def apply(update: Any, start: Array, values: Array) -> Array:
        result = start[first]
        update.at(result, group, values)
        return result[group]

    def anywhere(old_mask: Array, given_mask: Array) -> Array:
        return apply(numpy.logical_or, numpy.broadcast_to(old_mask, group.shape), given_mask)

    if kind == "exch":
        return given.unknown_where(numpy.bool_(not alone))
    if kind == "fadd":
        total = Bounds(*(apply(numpy.add, *ends) for ends in zip(old, given, strict=True)))
        magnitude = apply(numpy.add, absolute(old).high, absolute(given).high)
        count = numpy.bincount(group)[group] + numpy.prod(elements.batch.grid)
        total = around(total, sum_error(magnitude, 2 * count, elements.dtype, old, given))
        return total.unknown_where(anywhere(old.unbounded, given.unbounded))
    if is_float(elements.dtype):
        raise NotInterpreted(f"it has an atomic {kind} of floats")
    read = integers.unsigned if kind.startswith("u") else integers.signed
    result = apply(_ATOMIC_UPDATES[kind], read(old.low), read(given.low)).astype(elements.dtype)
    return exact(result).unknown_where(anywhere(old.uncertain, given.uncertain))


def atomic(batch: Batch, active: Array, op: Op, operands: Sequence[Bounds]) -> list[Bounds]:
    """Its result is known only if nothing else can update the address first."""
    tensor, swaps = op.results[0].type, op.name == "tt.atomic_cas"
    mask = operands[2] if operands[2:] and not swaps else _TRUE
    elements = _Elements(batch, active, operands[0], mask, tensor)
    old, given = elements.read(), elements.pick(operands[1])
    alone = max(batch.grid) == 1 and len(numpy.unique(elements.addresses)) == len(old.low)
    if swaps:
        new = where(old.low == given.low, elements.pick(operands[2]), old)
        is_open = not alone or is_float(elements.dtype)
        elements.write(op, new.unknown_where(old.uncertain | given.uncertain | is_open))
    else:
        elements.write(op, _updated(op.keyword, elements, old, given, alone))
    return [elements.place(old) if alone else unknown(tensor)]


RULES = {
    **dict.fromkeys(("tt.load", "tt.descriptor_load", "tt.descriptor_gather"), load),
    **dict.fromkeys(("tt.store", "tt.descriptor_store", "tt.descriptor_scatter"), store),
    **dict.fromkeys(("tt.atomic_rmw", "tt.atomic_cas"), atomic),
}
