"""Interprets a launch within a budget, and compares real memory with what it should then hold."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy

from ..ir.effects import ATOMICS
from ..ir.model import Op
from . import descriptors
from .accesses import Batch, Write
from .bounds import Array, Bounds, NotInterpreted, allows, dtype_of, exact, is_float
from .execution import Budget, Execution, Kernel, OverBudget
from .memory import Memory, decoded

_ELEMENTS_PER_BATCH = 1 << 16
# No batch is started once this much work is done, and none may take more than the second figure.
_ENOUGH_WORK, _MOST_WORK = 60_000_000, 500_000_000


@dataclass(frozen=True)
class HostDescriptor:
    base: int
    pads_with_nan: bool
    # The shape, and then the strides.
    sizes: tuple[int, ...]


@dataclass(frozen=True)
class Difference:
    """The elements of one storage that hold what the source does not allow, by rising address."""

    addresses: Array
    actual: Array
    expected: Bounds
    dtype: Any
    # The store that should have written the first of them, and its program.
    op: Op
    program: int


def _arguments(kernel: Kernel, given: Sequence[Any]) -> Iterator[Bounds]:
    for parameter, value in zip(kernel.flow.arguments, given, strict=True):
        if isinstance(value, HostDescriptor):
            yield descriptors.from_host(value.base, value.pads_with_nan, value.sizes)
        elif is_float(dtype := dtype_of(parameter.type)):
            yield exact(numpy.array([float(value)]).astype(dtype).astype(float))
        else:
            yield exact(numpy.array([int(value) % 2**64], numpy.uint64).astype(dtype))


def _spread(count: int) -> Iterator[int]:
    """Every index below `count`: the first, the last, and then the rest in large strides."""
    yield from dict.fromkeys((0, count - 1))
    inner, stride = count - 2, max(1, int(count * 0.618))
    while inner > 0 and math.gcd(stride, inner) > 1:
        stride += 1
    yield from (1 + index * stride % inner for index in range(inner))


class Interpretation:
    """What one launch should write. Real memory is read as it is when this is made."""

    def __init__(
        self,
        kernel: Kernel,
        arguments: Sequence[Any],
        grid: Sequence[int],
        memory: Memory,
        *,
        programs: Sequence[int] | None = None,
        watched: Iterable[int] = (),
    ) -> None:
        """Follows `programs`, or as many as the budget allows. Raises `NotInterpreted`."""
        self.memory, self._grid = memory, tuple(grid)
        # Those of the watched bytes that no program accessed.
        self.untouched = set(watched)
        self.writes: list[Write] = []
        # How many programs were followed to their end.
        self.followed = 0
        with numpy.errstate(all="ignore"):
            order = iter(programs) if programs else _spread(math.prod(grid))
            self._run(kernel, list(_arguments(kernel, arguments)), order)
        if shared := self._storages_that_depend_on_order():
            self.writes = [each for each in self.writes if shared.isdisjoint(self._storages(each))]

    @property
    def is_complete(self) -> bool:
        return self.followed == math.prod(self._grid)

    def _storages(self, write: Write) -> set[int]:
        return {storage.start for storage, _, _ in self.memory.locate(write.addresses, write.dtype)}

    def _storages_that_depend_on_order(self) -> set[int]:
        """Those with atomics of several kinds, or that programs which were left out may update."""
        kinds = defaultdict[int, set[str]](set)
        for write in (each for each in self.writes if each.op.name in ATOMICS):
            for start in self._storages(write):
                kinds[start].add(write.op.keyword if write.op.name == "tt.atomic_rmw" else "cas")
        if not self.is_complete:
            return set(kinds)
        return {start for start, each in kinds.items() if len(each) > 1 and self.followed > 1}

    def _run(self, kernel: Kernel, arguments: list[Bounds], order: Iterator[int]) -> None:
        largest = max((math.prod(v.type.shape) for v in kernel.flow.definitions), default=1)
        synchronizes = any(op.name in ATOMICS for op in kernel.flow.ops)
        # The first batch is small, to learn what a program costs.
        size, most, work = 2, max(1, _ELEMENTS_PER_BATCH // largest), 0
        while work < _ENOUGH_WORK:
            chosen = [index for _, index in zip(range(min(size, most)), order, strict=False)]
            if not chosen:
                break
            budget = Budget(_MOST_WORK)
            batch = Batch(self.memory, self._grid, numpy.array(chosen), self.untouched)
            try:
                active = numpy.ones(len(chosen), bool)
                Execution(kernel, budget, batch).region(kernel.entry.regions[0], arguments, active)
            except OverBudget:
                batch.is_defined[:] = False
            if synchronizes and not batch.is_defined.all():
                raise NotInterpreted("what its programs do depends on their order")
            self._keep(batch)
            spent = _MOST_WORK - budget.work_left
            work, size = work + spent, max(1, len(chosen) * _ENOUGH_WORK // (2 * spent + 1))

    def _keep(self, batch: Batch) -> None:
        self.followed += int(batch.is_defined.sum())
        for write in batch.writes:
            if not batch.is_defined.all():
                kept = numpy.isin(write.programs, batch.programs[batch.is_defined])
                write = Write(write.op, write.dtype, write.addresses[kept], write.programs[kept])
            self.writes.append(write)

    def _wrong_elements(self) -> Iterator[tuple[int, Difference]]:
        """The latest write comes first, as it is the one that gave an element its value."""
        for write in reversed(self.writes):
            for storage, part, indices in self.memory.locate(write.addresses, write.dtype):
                actual = decoded(storage.words(write.dtype)[indices], write.dtype)
                expected = storage.read(indices, write.dtype)
                if len(wrong := numpy.flatnonzero(~allows(expected, actual))):
                    wrong = wrong[numpy.argsort(indices[wrong])]
                    allowed = Bounds(expected.low[wrong], expected.high[wrong])
                    found = write.addresses[part][wrong], actual[wrong], allowed, write.dtype
                    program = int(write.programs[part][wrong[0]])
                    yield storage.start, Difference(*found, write.op, program)

    def differences(self) -> list[Difference]:
        """One for each storage in which real memory is now wrong."""
        by_storage: dict[int, list[Difference]] = {}
        with numpy.errstate(all="ignore"):
            for start, difference in self._wrong_elements():
                by_storage.setdefault(start, []).append(difference)
        return [_joined(parts) for parts in by_storage.values()]


def _joined(parts: list[Difference]) -> Difference:
    first = min(parts, key=lambda each: each.addresses[0])
    alike = [(p.addresses, p.actual, *p.expected) for p in parts if p.dtype == first.dtype]
    addresses, *values = map(numpy.concatenate, zip(*alike, strict=True))
    addresses, kept = numpy.unique(addresses, return_index=True)
    actual, low, high = (each[kept] for each in values)
    return Difference(addresses, actual, Bounds(low, high), first.dtype, first.op, first.program)
