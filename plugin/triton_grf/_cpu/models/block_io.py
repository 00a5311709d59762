"""2D block loads, stores and prefetches, after SPV_INTEL_2d_block_io.

Triton writes them in three forms: OpenCL's built-ins (3.3), SPIR-V's, and IGC's own intrinsics
where SPIR-V has no such shape. Outside the surface, a load gives zero and a store does nothing.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..llvm.calls import Call
from ..llvm.emit import GLOBAL, Body, Value, shape_of, size_bytes
from .model import Model, NotCovered

BASE_ALIGNMENT_BYTES = 64
_OPENCL = r"intel_sub_group_2d_block_([a-z_]+)_(\d+)b_(\d+)r(\d+)x(\d+)c"
_SPIRV = r"__spirv_Subgroup2DBlock(\w+)INTEL"
_IGC = r"llvm\.genx\.GenISA\.LSC2DBlock([A-Za-z]+)"
_ACTIONS = {
    "read": "load",
    "read_transform": "transform",
    "read_transpose": "transpose",
    "loadtransform": "transform",
    "loadtranspose": "transpose",
    "write": "store",
}
_POINTEE_BYTES = {"h": 1, "t": 2, "j": 4, "m": 8}
_VNNI_BYTES = 4
# From an element's address, and what is to be stored there, to the address to use.
Guard = Callable[[Value, Value | None], Value]


@dataclass(frozen=True)
class Block:
    # load, transform, transpose, store or prefetch.
    action: str
    element_bytes: int
    columns: int
    rows: int
    count: int
    # The registers' contents are dealt to the lanes in turn, this many bytes at a time. With 0,
    # each lane takes its share of a row.
    unit_bytes: int = 0

    def places(self, lanes: int) -> Iterator[tuple[int, int]]:
        """Column and row of each element that lane 0 gets, in the order of its registers."""
        packed, across, down, per_lane = self._dealing(lanes)
        for block in range(self.count):
            for start in range(0, across * down, per_lane * lanes):
                for index in range(start * packed, (start + per_lane) * packed):
                    y, x = divmod(index // packed, across)
                    x, y = (
                        (y, x) if self.action == "transpose" else (x, y * packed + index % packed)
                    )
                    yield block * self.columns + x, y

    def lane_offset(self, lane: Value, lanes: int) -> tuple[Value, Value]:
        """How many columns and rows from lane 0's elements another lane's lie."""
        packed, across, _, per_lane = self._dealing(lanes)
        x, y = lane * per_lane % across, lane * per_lane // across
        return (y, x) if self.action == "transpose" else (x, y * packed)

    def _dealing(self, lanes: int) -> tuple[int, int, int, int]:
        """Elements to a value, the values across and down the registers, and values to a unit."""
        if self.rows & (self.rows - 1) or self.columns & (self.columns - 1):
            raise NotCovered
        packed = _VNNI_BYTES // self.element_bytes if self.action == "transform" else 1
        across, down = self.columns, -(-self.rows // packed)
        if self.action == "transpose":
            # For 32 rows the specification gives a lane two neighbours. Triton, which is tested on
            # the hardware, takes them to be 16 apart.
            return packed, down, across, 1
        per_lane = self.unit_bytes // (self.element_bytes * packed) or max(1, across // lanes)
        return packed, across, down, per_lane


@dataclass(frozen=True)
class Access:
    """A block, and where it is in which surface."""

    block: Block
    base: Value
    width_bytes: Value
    height: Value
    pitch_bytes: Value
    x: Value
    y: Value
    # The lane's own memory, which a prefetch does not have.
    registers: Value | None


def _action(word: str) -> str:
    return _ACTIONS.get(word.lower(), word.lower())


def _opencl_access(parameters: list[Value], call: Call, name: re.Match[str]) -> Access:
    action, (bits, rows, columns, count) = _action(name[1]), map(int, name.groups()[1:])
    block = Block(action, bits // 8, columns, rows, count, _POINTEE_BYTES.get(call.symbol[-1], 0))
    base, width, height, pitch, place, *registers = parameters
    if action != "store":
        # Triton has added the address's last bits to x and the width, as the hardware drops them.
        base = (base.cast("ptrtoint", "i64") & -BASE_ALIGNMENT_BYTES).cast("inttoptr", GLOBAL)
    x, y = place.element(0), place.element(1)
    return Access(block, base, width, height, pitch, x, y, next(iter(registers), None))


def _spirv_access(parameters: list[Value], call: Call, name: re.Match[str]) -> Access:
    block, rest = Block(_action(name[1]), *map(call.constant, range(4))), parameters[4:]
    if block.action == "store":
        rest = [*rest[1:], rest[0]]
    base, width, height, pitch, place, *registers = rest
    x, y = place.element(0), place.element(1)
    return Access(block, base, width, height, pitch, x, y, next(iter(registers), None))


def _igc_access(parameters: list[Value], call: Call, name: re.Match[str]) -> Access:
    bits, columns, rows, count, transposes, transforms = map(call.constant, range(6, 12))
    action = "transpose" if transposes else "transform" if transforms else _action(name[1])
    address, width, height, pitch, x, y, *_, value = parameters
    kind = value.kind if action in ("store", "prefetch") else call.result
    block = Block(action, bits // 8, columns, rows, count, size_bytes(shape_of(kind)[1]))
    registers = address.body.variable(kind)
    if action == "store":
        registers.store(value)
    base = address.cast("inttoptr", GLOBAL)
    return Access(block, base, width + 1, height + 1, pitch + 1, x, y, registers)


def read_access(parameters: list[Value], call: Call) -> Access:
    """What a call asks for, in terms of the `parameters` that take its arguments."""
    for form, read in ((_OPENCL, _opencl_access), (_SPIRV, _spirv_access), (_IGC, _igc_access)):
        if name := re.match(form, call.name):
            return read(parameters, call, name)
    raise NotCovered


def _copy(access: Access, registers: Value, lanes: int, guard: Guard) -> None:
    body, block = registers.body, access.block
    kind = f"i{8 * block.element_bytes}"
    right, down = block.lane_offset(body.work_item() & (lanes - 1), lanes)
    x_bytes = (access.x + right).cast("sext", "i64") * block.element_bytes
    y = (access.y + down).cast("sext", "i64")
    width, height, pitch = (
        each.cast("zext", "i64") for each in (access.width_bytes, access.height, access.pitch_bytes)
    )
    first, places = access.base.at(y * pitch + x_bytes), list(block.places(lanes))
    # A block that is smaller than the warp leaves some lanes with nothing.
    columns_inside = {
        column: (x_bytes + column * block.element_bytes < width)
        & (right + column % block.columns < block.columns)
        for column in sorted({column for column, _ in places})
    }
    for index, (column, row) in enumerate(places):
        register = registers.at(index, kind)
        if block.action != "store":
            register.store(body.constant(kind, 0))
        with body.when(columns_inside[column] & (y + row < height) & (down < block.rows - row)):
            memory = first.at(pitch * row + column * block.element_bytes)
            if block.action == "store":
                value = register.load(kind)
                guard(memory, value).store(value)
            else:
                register.store(guard(memory, None).load(kind))


def perform(access: Access, lanes: int, guard: Guard = lambda pointer, stored: pointer) -> None:
    """Write the rest of the function that `access` was read in."""
    body = access.base.body
    if access.registers is None or access.block.action == "prefetch":
        body.leave()
        return
    _copy(access, access.registers, lanes, guard)
    body.leave(None if body.result == "void" else access.registers.load(body.result))


def _define(body: Body, call: Call, lanes: int) -> None:
    perform(read_access(body.parameters, call), lanes)


MODELS = (
    Model(_OPENCL, _define),
    Model(_SPIRV, _define, (0, 1, 2, 3)),
    Model(_IGC, _define, tuple(range(6, 12))),
)
