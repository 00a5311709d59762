"""What each source line became in a binary: the row's `machine_code`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from triton_grf_passes.analysis.source_ops import Location, SourceLine

from ...._core.devices import require_device
from ...._core.occupancy import occupancy
from ...._native.disassembly import Instruction, disassemble, read_instructions
from ... import sources
from ...build.decide import Compiled
from ...model.details import BLOCK, CodeLine, MachineCode
from ..debug_info import locations
from . import attribution

DPAS, MULTIPLY_ADDS, SCATTERED, SWAP = "DPAS", "multiply-adds", "scattered", "compare-and-swap"
# A 32-bit division takes about this many. A 64-bit one is emulated, and takes hundreds.
_LEAST_I64_DIVISION_INSTRUCTIONS = 32

_Form = tuple[Any, str | None, int | None]


def _form(instruction: Instruction, source: SourceLine) -> _Form | None:
    kind = instruction.kind
    if kind == "dpas":
        return "dot", DPAS, None
    if kind in ("shared memory", "barrier"):
        return kind, None, None
    if kind in ("atomic", "swap"):
        return "atomic", SWAP if kind == "swap" else None, None
    if kind in ("mad", "other"):
        return None
    if instruction.is_block:
        return kind, BLOCK, None
    if source.calls_library and not source.accesses:
        return kind, "table look-up", instruction.lane_bytes or None
    if not instruction.lane_bytes:
        return kind, "uniform", None
    # An instruction does not say which of a line's accesses it is for.
    accesses = [access for access in source.accesses if access.is_store == (kind == "store")]
    is_narrow = instruction.lane_bytes <= attribution.WIDEST_ELEMENT_BYTES
    is_scattered = is_narrow and any(access.scatter for access in accesses)
    return kind, SCATTERED if is_scattered else "vector", instruction.lane_bytes


def _forms(instructions: list[Instruction], source: SourceLine) -> Iterator[tuple[_Form, bool]]:
    divides = source.divides_i64 and len(instructions) >= _LEAST_I64_DIVISION_INSTRUCTIONS
    for instruction in instructions:
        if form := _form(instruction, source):
            yield form, instruction.in_loop
        elif source.has_scalar_dot and instruction.kind == "mad":
            yield ("dot", MULTIPLY_ADDS, None), instruction.in_loop
        elif divides:
            yield ("division", "emulated 64-bit", None), instruction.in_loop


def read_machine_code(compiled: Compiled, source: dict[Location, SourceLine]) -> MachineCode:
    """`source` is empty for bare SPIR-V, where only the instructions themselves are known."""
    row, device = compiled.row, require_device(compiled.row.device)
    instructions = read_instructions(
        disassemble(compiled.binary, row.name, row.device), device.register_bytes
    )
    places = locations(compiled.binary, [instruction.offset for instruction in instructions])
    by_line = attribution.by_line(instructions, places, source, row.num_warps or 1)
    lines = [
        CodeLine(
            place[0], place[1], sources.place(*place).text, operation, form, width, count, in_loop
        )
        for place in sorted(by_line, key=lambda place: (place[0] or "", place[1] or 0))
        for ((operation, form, width), in_loop), count in Counter(
            _forms(by_line[place], source.get(place, SourceLine()))
        ).items()
    ]
    shared_bytes = (compiled.lowered.shared_bytes if compiled.lowered else 0) or 0
    return MachineCode(*occupancy(device, row.grf or 1, row.num_warps or 1, shared_bytes), lines)
