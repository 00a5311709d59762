"""The rules that turn a kernel's machine code into findings. Good code gets none."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module

import msgspec

from triton_grf_passes.analysis.source_ops import Access, Location, SourceLine

from ...._core.devices import Device, require_device
from ...._core.occupancy import SHARED_MEMORY
from ...model.details import BLOCK, CodeLine, MachineCode, PerformanceFinding
from ...model.row import Row
from .machine_code import SCATTERED, SWAP

# An access that is smaller than this, beside the kernel's largest, is not what makes it slow.
_LEAST_FRACTION = 0.25
_LOW_OCCUPANCY_PERCENT = 25
# Names Inductor's element-wise kernels. The user cannot edit them, and Inductor tunes their tiling.
_INDUCTOR_POINTWISE_PREFIX = "triton_poi_"
# Triton's DPAS layouts are for 16 lanes, and Xe-HPG's engine has 8.
_DPAS_LANES = 16
_TF32_ADVICE = 'give every dot fp16 or bf16 operands, or input_precision="tf32"'
CANNOT_IMPROVE = "cannot be improved here"


@dataclass(frozen=True)
class _Line:
    place: Location
    source: SourceLine
    code: list[CodeLine]

    def having(self, operation: str) -> list[CodeLine]:
        return [line for line in self.code if line.operation == operation]

    def finding(
        self, kind: str, text: str, advice: str, evidence: list[CodeLine]
    ) -> PerformanceFinding:
        where = ", in a loop" if any(line.in_loop for line in evidence) else ""
        can_improve = not advice.startswith(CANNOT_IMPROVE)
        return PerformanceFinding(kind, *self.place, text + where, advice, can_improve=can_improve)


def can_use_dpas(device: Device) -> bool:
    return device.has_dpas and min(device.simd_widths) >= _DPAS_LANES


def _dpas_advice(device: Device, elements: set[str]) -> str:
    if not device.has_dpas:
        return f"{CANNOT_IMPROVE}: {device.name} has no matrix engine"
    if not can_use_dpas(device):
        return (
            f"{CANNOT_IMPROVE}: Triton does not use the matrix engine of {device.name}; torch's "
            "own matmul and attention do use it"
        )
    if "f64" in elements:
        return "the matrix engine has no fp64, and one such dot keeps all the kernel's dots off it"
    if "f32" in elements:
        return _TF32_ADVICE
    return "give every dot fp16, bf16 or int8 tiles of 16x16 or more, and leave the warp size alone"


def tile_maker() -> str:
    """The function by which a kernel asks the installed Triton for 2D block loads."""
    has_descriptors = hasattr(import_module("triton.language"), "make_tensor_descriptor")
    return "tl.make_tensor_descriptor" if has_descriptors else "tl.make_block_ptr"


def _block_advice(access: Access) -> str:
    if access.is_gather:
        return f"{CANNOT_IMPROVE}: the tile is a gather, and a block's rows are evenly spaced"
    if access.scatter:
        return "make the tile contiguous along one axis: no block load can skip elements"
    if access.rank > 2:
        return "load it through a 2-D descriptor, with the other indices added to its base"
    if not access.by_pointers:
        return "make the last stride 1, and the base and the row stride multiples of 16 bytes"
    return f"load it through {tile_maker()}"


def _no_block_io(line: _Line, lanes: int) -> Iterator[PerformanceFinding]:
    loads = [access for access in line.source.accesses if not access.is_store]
    tiles = [access for access in loads if access.dots]
    plain = [code for code in line.having("load") if code.form != BLOCK and code.lane_bytes]
    # A few plain loads may be for something else, on this line or one that IGC confuses with it.
    moved_bytes = lanes * sum((code.lane_bytes or 0) * code.instructions for code in plain)
    others = sum(access.size_bytes for access in loads if not access.dots)
    if tiles and 2 * (moved_bytes - others) >= min(tile.size_bytes for tile in tiles):
        width = max(code.lane_bytes or 0 for code in plain)
        text = f"a dot's operand is loaded {width} B a lane at a time, not as 2D blocks"
        yield line.finding("no-block-io", text, _block_advice(tiles[0]), plain)


def _scattered(line: _Line, largest_bytes: int) -> Iterator[PerformanceFinding]:
    for access in line.source.accesses:
        operation = "store" if access.is_store else "load"
        evidence = [code for code in line.having(operation) if code.form == SCATTERED]
        # A gather by loaded indices is scattered on purpose.
        is_avoidable = access.scatter not in (None, "loaded")
        if evidence and is_avoidable and access.size_bytes >= _LEAST_FRACTION * largest_bytes:
            apart = "a stride" if access.scatter == "runtime" else f"{access.scatter:,} elements"
            text = f"each lane {operation}s one element, {apart} from its neighbour's"
            advice = "let one axis of the block run over adjacent elements, or store the data so"
            yield line.finding("scattered-access", text, advice, evidence)


def _shared_memory_in_loop(line: _Line) -> Iterator[PerformanceFinding]:
    evidence = [code for code in line.having("shared memory") if code.in_loop]
    if evidence and line.source.reduces:
        text = "warps wait at a barrier to combine their results through shared memory"
        advice = "accumulate a whole block and reduce it after the loop, or use fewer warps"
        yield line.finding("barrier-in-loop", text, advice, evidence)
    elif evidence:
        text = "a tensor changes layout through shared memory, behind a barrier"
        advice = "load it in the orientation in which it is used, or change it outside the loop"
        if any(access.is_gather and access.dots for access in line.source.accesses):
            advice = f"{CANNOT_IMPROVE}: a gathered tile reaches its dot in this way"
        yield line.finding("layout-change", text, advice, evidence)


def _swap_loop(line: _Line) -> Iterator[PerformanceFinding]:
    if line.source.has_half_atomic and any(code.form == SWAP for code in line.having("atomic")):
        text = "a 16-bit atomic is a compare-and-swap loop, which repeats whenever lanes collide"
        advice = "accumulate in an fp32 buffer, and convert that afterwards"
        yield line.finding("atomic-loop", text, advice, [])


def _division(line: _Line) -> Iterator[PerformanceFinding]:
    evidence = line.having("division")
    if any(code.in_loop or line.source.divides_i64_tensor for code in evidence):
        count = sum(code.instructions for code in evidence)
        text = f"64-bit division is emulated, and the line takes {count:,} instructions"
        advice = "divide in tl.int32 where the values fit, or by a tl.constexpr"
        yield line.finding("emulated-division", text, advice, evidence)


def _for_inductors_user(row: Row, finding: PerformanceFinding) -> PerformanceFinding:
    """Nobody can edit a generated kernel, so this says what its user can set, if anything."""
    advice = f"{CANNOT_IMPROVE}: Inductor writes this kernel"
    if not finding.can_improve:
        return finding
    if finding.advice == _TF32_ADVICE:
        advice = 'torch.set_float32_matmul_precision("high") allows tf32, which DPAS has'
        return msgspec.structs.replace(finding, advice=advice)
    if row.inductor and row.inductor.shape and not row.inductor.options_prefix:
        kind = "CONV" if "conv" in row.name else "GEMM"
        advice += (
            ". On a GPU, max-autotune times it against torch's own and keeps the faster; "
            f"TORCHINDUCTOR_MAX_AUTOTUNE_{kind}_BACKENDS=ATEN leaves it out"
        )
    return msgspec.structs.replace(finding, advice=advice, can_improve=False)


def find(
    row: Row, code: MachineCode, source: dict[Location, SourceLine]
) -> list[PerformanceFinding]:
    """The most serious come first. A finding that only follows from another is left out."""
    if row.name.startswith(_INDUCTOR_POINTWISE_PREFIX):
        return []
    device = require_device(row.device)
    by_place = defaultdict(list)
    for code_line in code.lines:
        by_place[code_line.file, code_line.line].append(code_line)
    lines = [_Line(at, source.get(at, SourceLine()), by_place[at]) for at in {**by_place, **source}]
    elements = {element for line in lines for element in line.source.dots}
    largest = max((each.size_bytes for line in lines for each in line.source.accesses), default=0)
    of_dots: list[PerformanceFinding] = []
    for line in lines:
        if line.source.has_scalar_dot:
            text = "the dot is scalar multiply-adds, not DPAS on the matrix engine"
            advice = _dpas_advice(device, elements)
            of_dots.append(line.finding("no-dpas", text, advice, line.having("dot")))
        elif row.has_dpas and device.has_2d_block_io:
            of_dots += _no_block_io(line, (row.num_warps or 1) * (row.simd or 1))
    findings = [*of_dots, *(found for line in lines for found in _scattered(line, largest))]
    # With no DPAS or no block loads, a dot's operands always go through shared memory.
    if source and not of_dots:
        findings += (found for line in lines for found in _shared_memory_in_loop(line))
    findings += (found for line in lines for found in (*_swap_loop(line), *_division(line)))
    if code.occupancy_limit == SHARED_MEMORY and code.occupancy_percent <= _LOW_OCCUPANCY_PERCENT:
        text = f"shared memory lets work-groups fill only {code.occupancy_percent}% of a core"
        advice = "use more warps or smaller blocks"
        findings.append(PerformanceFinding("low-occupancy", None, None, text, advice))
    if row.is_generated:
        findings = [_for_inductors_user(row, finding) for finding in findings]
    return list(dict.fromkeys(findings))
