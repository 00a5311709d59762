"""What one hardware thread spends in each loop of a binary, by IGC's estimate and by counting."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from .._core.devices import Device
from . import zebin
from .assembly import AssemblyLine, scan
from .disassembly import disassemble

COST_FLAGS = " -igc_opts 'EnableKernelCostInfo=1'"
_TARGET = re.compile(r"\bL(\d{1,12})\b")
_WIDE_TYPE = re.compile(r":(?:u?q|df)\b")
_JUMPS = ("jmpi", "goto", "while")
_LANES_PER_CYCLE = 16


@dataclass
class Region:
    """One iteration of a loop without the loops inside it, or the code outside all loops."""

    # IGC's estimate for a thread that has the EU to itself, stalls included.
    latency_cycles: float = 0
    alu_cycles: float = 0
    dpas_count: float = 0
    barriers: float = 0
    # To global, scratch and shared memory. A message has one address, or one for each lane.
    messages: float = 0
    addresses: float = 0
    loaded_bytes: float = 0
    stored_bytes: float = 0


def _add(region: Region, line: AssemblyLine, register_bytes: int) -> None:
    lanes = line.lanes or 1
    if line.opcode.startswith("dpas"):
        region.dpas_count += int(line.opcode.rpartition("x")[2]) / 8
    elif "signal barrier" in line.comment:
        region.barriers += 1
    elif line.opcode.startswith("send"):
        written, read = line.data_registers
        region.messages += 1
        region.addresses += lanes
        region.loaded_bytes += read * register_bytes
        region.stored_bytes += written * register_bytes
    elif not line.opcode.startswith("sync"):
        passes = 2 if _WIDE_TYPE.search(line.code) else 4 if line.opcode.startswith("math") else 1
        region.alu_cycles += max(1, passes * lanes / _LANES_PER_CYCLE)


def _loop_ends(lines: Sequence[AssemblyLine]) -> dict[int, int]:
    """For each loop's first offset, that of its last jump back."""
    ends = {}
    for line in (each for each in lines if each.in_loop and each.opcode.startswith(_JUMPS)):
        targets = map(int, _TARGET.findall(line.code))
        ends.update({target: line.offset for target in targets if target <= line.offset})
    return dict(sorted(ends.items()))


def read_regions(binary: bytes, device: Device) -> list[Region]:
    """The code outside all loops, and then each loop in order."""
    lines = scan(disassemble(binary, zebin.read_kernel_info(binary).name, device.name))
    ends = _loop_ends(lines)
    outside, loops = Region(), {start: Region() for start in ends}
    for line in lines:
        around = [start for start, end in ends.items() if start <= line.offset <= end]
        _add(loops[around[-1]] if line.in_loop and around else outside, line, device.register_bytes)
    regions, estimates = [outside, *loops.values()], zebin.read_costs(binary)
    if len(estimates) == len(regions):
        for region, (cycles, loaded_bytes) in zip(regions, estimates, strict=True):
            # IGC scales both figures by its guess at how likely the code is to be reached.
            is_scaled = 0 < loaded_bytes < region.loaded_bytes and region is not outside
            region.latency_cycles = cycles * (
                region.loaded_bytes / loaded_bytes if is_scaled else 1
            )
    return regions
