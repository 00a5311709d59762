"""What one launch should do, according to the interpreter of its source's IR."""

from __future__ import annotations

import contextlib
import ctypes
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy

from triton_grf_passes import Module
from triton_grf_passes.interpreter import execution
from triton_grf_passes.interpreter.bounds import NotInterpreted, is_float
from triton_grf_passes.interpreter.integers import unsigned
from triton_grf_passes.interpreter.launch import Difference, HostDescriptor, Interpretation
from triton_grf_passes.interpreter.memory import Memory

from ..._compat.offline import tensors
from ..._compat.offline.kernel import Argument
from ..check.findings import AccessFinding
from ..check.host import distinct_storages
from ..parameters import address_of
from ..schedule.host import program_at

# Above this, what a launch may overwrite is not copied, and so the launch cannot be repeated.
_MOST_COPIED_BYTES = 256 << 20


class WrongOutput(NamedTuple):
    """The wrong elements of one tensor. The first is `element` elements from its start."""

    argument: str | None
    element: int
    address: int
    wrong_elements: int
    actual: str
    expected: str
    # The least and the greatest value that the first may have. None if it should be unchanged.
    allowed: tuple[Any, Any] | None
    # Of the store that should have written it, if one should.
    place: tuple[str, int] | None = None
    program: tuple[int, int, int] | None = None

    def __str__(self) -> str:
        tensor = f"`{self.argument}`" if self.argument else "a tensor that is not an argument"
        others = f" ({self.wrong_elements:,} elements are wrong)" * (self.wrong_elements > 1)
        values = f"is {self.actual}, where the source gives {self.expected}"
        return f"element {self.element:,} of {tensor} {values}{others}"


def _values(kernel: execution.Kernel, arguments: Sequence[Argument]) -> Iterator[Any]:
    """One for each parameter in TTIR, where a descriptor from the host is not yet in parts."""
    pending = list(arguments)
    for parameter in kernel.flow.arguments:
        first = pending.pop(0)
        if parameter.type.is_pointer:
            yield address_of(first.value)
        elif parameter.type.is_address:
            rank = len(first.value.shape)
            pending, sizes = pending[2 * rank :], [each.value for each in pending[: 2 * rank]]
            flags = [x.value for x in itertools.takewhile(lambda x: x.type_name == "i1", pending)]
            if any(flags[1:]):
                raise NotInterpreted("a descriptor rounds to tf32")
            del pending[: len(flags)]
            yield HostDescriptor(address_of(first.value), any(flags[:1]), tuple(sizes))
        else:
            yield first.value


def bytes_at(extent: tensors.Extent) -> Any:
    return numpy.frombuffer((ctypes.c_uint8 * extent.size_bytes).from_address(extent.start), "u1")


def _number(value: Any) -> str:
    return f"{value:.9g}" if isinstance(value, float) else str(int(value))


class SourceLaunch:
    """Make it before the launch. Raises `NotInterpreted`."""

    def __init__(
        self, module: Module, kernel: execution.Kernel, grid: Sequence[int], bound: list[Argument]
    ) -> None:
        self._module, self._kernel, self._grid = module, kernel, grid
        self._extents = [e for each in bound if (e := tensors.extent_of(each.value, each.name))]
        others = tensors.every_extent() if kernel.loads_addresses else []
        self.storages = [e for e in distinct_storages([*self._extents, *others]) if e.size_bytes]
        self._arguments = list(_values(kernel, bound))
        self._expected = self._interpret()
        pointers = [
            getattr(self._arguments[at], "base", self._arguments[at]) for at in kernel.written
        ]
        written = [
            storage
            for storage in self._expected.memory.storages
            if storage.stored_types or any(storage.start <= at < storage.end for at in pointers)
        ]
        # Through addresses that it loads, a launch may write to any tensor.
        is_small = sum(len(each.content) for each in written) <= _MOST_COPIED_BYTES
        self.can_repeat = is_small and not kernel.loads_addresses
        self._unsigned = {each.name for each in bound if each.type_name.startswith("*u")}
        self._before = {each: each.content.copy() for each in written if self.can_repeat}

    def _interpret(self, **which: Any) -> Interpretation:
        memory = Memory([(each.start, bytes_at(each)) for each in self.storages])
        return Interpretation(self._kernel, self._arguments, self._grid, memory, **which)

    @property
    def is_followed(self) -> bool:
        """False if no program has a meaning that the interpreter could follow to its end."""
        return self._expected.followed > 0

    @contextlib.contextmanager
    def rewound(self) -> Iterator[None]:
        """During the block, memory is as it was before the launch."""
        now = {storage: storage.content.copy() for storage in self._before}
        try:
            for storage, content in self._before.items():
                storage.content[:] = content
            yield
        finally:
            for storage, content in now.items():
                storage.content[:] = content

    def lacks(self, access: AccessFinding) -> bool:
        """True if the source surely does not make the access. Call it while rewound."""
        assert access.program
        x, y, z = access.program
        index = x + self._grid[0] * (y + self._grid[1] * z)
        ends = access.address, access.address + access.size_bytes - 1
        try:
            run = self._interpret(
                programs=[index], watched=((e + 2**63) % 2**64 - 2**63 for e in ends)
            )
        except NotInterpreted:
            return False
        return bool(run.followed and run.untouched)

    def _named(self, address: int) -> tuple[str | None, int]:
        """The argument that begins nearest before the address, and the address's element in it."""
        holders = [e for e in self._extents if not e.distance_bytes(address)]
        holders = holders or [e for e in self.storages if not e.distance_bytes(address)]
        extent = min(holders, key=lambda e: (address < e.first_element, address - e.first_element))
        return extent.name, (address - extent.first_element) // extent.element_bytes

    def _described(self, found: Difference) -> WrongOutput:
        name, element = self._named(address := int(found.addresses[0]))
        is_unsigned = name in self._unsigned and not is_float(found.dtype)
        actual, low, high = (
            (unsigned(x) if is_unsigned else x)[0].item() for x in (found.actual, *found.expected)
        )
        is_range = is_float(found.dtype) and low < high
        expected = f"{_number(low)} to {_number(high)}" if is_range else _number(low)
        return WrongOutput(
            name,
            element,
            address,
            wrong_elements=len(found.addresses),
            actual=_number(actual),
            expected=expected,
            allowed=(low, high),
            place=self._module.source_of(found.op),
            program=program_at(found.program, self._grid),
        )

    def _stray_writes(self) -> Iterator[WrongOutput]:
        for storage, before in self._before.items():
            changed = storage.content != before
            if storage.stored_types:
                changed &= ~storage.written
            if len(offsets := numpy.flatnonzero(changed)):
                address = storage.start + int(offsets[0])
                size = next(e.element_bytes for e in self.storages if e.start == storage.start)
                count = len(numpy.unique(offsets // size))
                yield WrongOutput(
                    *self._named(address), address, count, "changed", "no store", None
                )

    def wrong_outputs(self) -> list[WrongOutput]:
        """Call after the launch."""
        wrong = list(map(self._described, self._expected.differences()))
        return wrong or list(self._stray_writes() if self._expected.is_complete else ())
