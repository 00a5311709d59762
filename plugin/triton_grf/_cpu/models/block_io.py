"""Models 2D block loads, stores and prefetches, as in SPV_INTEL_2d_block_io.

Triton writes them in three forms: OpenCL's built-ins (3.3), SPIR-V's, and IGC's own intrinsics
where SPIR-V has no such shape. Outside the surface, a load gives zero and a store does nothing.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..llvm.emit import Body, Value
from ..llvm.instruction import Instruction
from ..llvm.types import GLOBAL, shape_of, size_bytes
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
# Takes an element's address and any value to be stored there, and returns the address to use.
Guard = Callable[[Value, Value | None], Value]


@dataclass(frozen=True)
class Block:
    # load, transform, transpose, store or prefetch.
    action: str
    element_bytes: int
    columns: int
    rows: int
    count: int
    # The registers' contents go to the lanes in turn, this many bytes at a time. With 0,
    # each lane takes an equal part of a row.
    unit_bytes: int = 0

    def coordinates(self, lanes: int) -> Iterator[tuple[int, int]]:
        """Column and row of each element that lane 0 gets, in the order of its registers."""
        packed, across, down, per_lane = self._distribution(lanes)
        for block in range(self.count):
            for start in range(0, across * down, per_lane * lanes):
                for index in range(start * packed, (start + per_lane) * packed):
                    y, x = divmod(index // packed, across)
                    if self.action == "transpose":
                        yield block * self.columns + y, x
                    else:
                        yield block * self.columns + x, y * packed + index % packed

    def lane_offset(self, lane: Value, lanes: int) -> tuple[Value, Value]:
        """How many columns and rows from lane 0's elements another lane's lie."""
        packed, across, _, per_lane = self._distribution(lanes)
        x, y = lane * per_lane % across, lane * per_lane // across
        return (y, x) if self.action == "transpose" else (x, y * packed)

    def _distribution(self, lanes: int) -> tuple[int, int, int, int]:
        """Elements per value, values across and down the registers, and values per unit."""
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
class BlockAccess:
    """A block, its surface, and its position in that surface."""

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


def _opencl_access(parameters: list[Value], call: Instruction, name: re.Match[str]) -> BlockAccess:
    action, (bits, rows, columns, count) = _action(name[1]), map(int, name.groups()[1:])
    block = Block(action, bits // 8, columns, rows, count, _POINTEE_BYTES.get(call.callee[-1], 0))
    base, width, height, pitch, corner, *registers = parameters
    if action != "store":
        # Triton has added the address's last bits to x and the width, as the hardware drops them.
        base = (base.cast("ptrtoint", "i64") & -BASE_ALIGNMENT_BYTES).cast("inttoptr", GLOBAL)
    x, y = corner.element(0), corner.element(1)
    return BlockAccess(block, base, width, height, pitch, x, y, next(iter(registers), None))


def _spirv_access(parameters: list[Value], call: Instruction, name: re.Match[str]) -> BlockAccess:
    block, rest = Block(_action(name[1]), *map(call.constant, range(4))), parameters[4:]
    if block.action == "store":
        rest = [*rest[1:], rest[0]]
    base, width, height, pitch, corner, *registers = rest
    x, y = corner.element(0), corner.element(1)
    return BlockAccess(block, base, width, height, pitch, x, y, next(iter(registers), None))


def _igc_access(parameters: list[Value], call: Instruction, name: re.Match[str]) -> BlockAccess:
    bits, columns, rows, count, transposes, transforms = map(call.constant, range(6, 12))
    action = "transpose" if transposes else "transform" if transforms else _action(name[1])
    address, width, height, pitch, x, y, *_, value = parameters
    ty = value.type if action in ("store", "prefetch") else call.type
    block = Block(action, bits // 8, columns, rows, count, size_bytes(shape_of(ty)[1]))
    registers = address.body.variable(ty)
    if action == "store":
        registers.store(value)
    base = address.cast("inttoptr", GLOBAL)
    return BlockAccess(block, base, width + 1, height + 1, pitch + 1, x, y, registers)


def read_access(parameters: list[Value], call: Instruction) -> BlockAccess:
    """What a call asks for, in terms of the `parameters` that take its arguments."""
    for form, read in ((_OPENCL, _opencl_access), (_SPIRV, _spirv_access), (_IGC, _igc_access)):
        if name := re.match(form, call.function_name):
            return read(parameters, call, name)
    raise NotCovered


def _copy(access: BlockAccess, registers: Value, lanes: int, guard: Guard) -> None:
    body, block = registers.body, access.block
    ty = f"i{8 * block.element_bytes}"
    right, down = block.lane_offset(body.work_item() & (lanes - 1), lanes)
    x_bytes = (access.x + right).cast("sext", "i64") * block.element_bytes
    y = (access.y + down).cast("sext", "i64")
    width, height, pitch = (
        each.cast("zext", "i64") for each in (access.width_bytes, access.height, access.pitch_bytes)
    )
    first, coordinates = access.base.at(y * pitch + x_bytes), list(block.coordinates(lanes))
    # A block that is smaller than the warp leaves some lanes with nothing.
    columns_inside = {
        column: (x_bytes + column * block.element_bytes < width)
        & (right + column % block.columns < block.columns)
        for column in sorted({column for column, _ in coordinates})
    }
    for index, (column, row) in enumerate(coordinates):
        register = registers.at(index, ty)
        if block.action != "store":
            register.store(body.constant(ty, 0))
        with body.when(columns_inside[column] & (y + row < height) & (down < block.rows - row)):
            memory = first.at(pitch * row + column * block.element_bytes)
            if block.action == "store":
                value = register.load(ty)
                guard(memory, value).store(value)
            else:
                register.store(guard(memory, None).load(ty))


def perform(
    access: BlockAccess, lanes: int, guard: Guard = lambda pointer, stored: pointer
) -> None:
    """Write the rest of the function that `access` was read in."""
    body = access.base.body
    if access.registers and access.block.action != "prefetch":
        _copy(access, access.registers, lanes, guard)
        if body.result != "void":
            body.leave(access.registers.load(body.result))


def _define(body: Body, call: Instruction, lanes: int) -> None:
    perform(read_access(body.parameters, call), lanes)


MODELS = (
    Model(_OPENCL, _define),
    Model(_SPIRV, _define, (0, 1, 2, 3)),
    Model(_IGC, _define, tuple(range(6, 12))),
)
