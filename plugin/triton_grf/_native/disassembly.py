"""Has ocloc disassemble a binary, and picks out the instructions that speed depends on."""

from __future__ import annotations

import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .._core import settings
from .._core.errors import ToolError
from .assembly import AssemblyLine, scan
from .locate import require_ocloc

Kind = Literal[
    "dpas",
    "mad",
    "load",
    "store",
    "prefetch",
    "atomic",
    "swap",
    "shared memory",
    "barrier",
    "other",
]

# As in `load.ugm.d32x4.a64`: bits in an element, elements for a lane, `t` for a whole warp's.
_MESSAGE = re.compile(r"\b(load|store)(_block2d)?\.(ugm|slm)\.d(\d+)(?:u32h?)?(?:x(\d+))?(t?)")
_ATOMIC = re.compile(r"\batomic_(\w+)\.ugm")
_SCRATCH_OR_ARGUMENTS = re.compile(r"\.ss\[|\.bti\[255\]")


@dataclass(frozen=True)
class Instruction:
    offset: int
    kind: Kind
    in_loop: bool
    is_block: bool = False
    # 0 for a 2D block, and for data that the warp moves as a whole.
    lane_bytes: int = 0
    warp_bytes: int = 0


def disassemble(binary: bytes, name: str, device: str) -> str:
    with tempfile.TemporaryDirectory(prefix="triton-grf-") as folder:
        Path(folder, "kernel.zebin").write_bytes(binary)
        arguments = ["disasm", "-file", "kernel.zebin", "-dump", "sections", "-device", device]
        subprocess.run(
            [*require_ocloc(device).command, *arguments],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=settings.timeout_seconds(),
        )
        listings = sorted(Path(folder, "sections").glob(".text.*.asm"))
        for path in [path for path in listings if path.name == f".text.{name}.asm"] or listings:
            return path.read_text("utf-8", errors="replace")
    raise ToolError(
        "this ocloc disassembles nothing: install Intel's libiga, or `triton-grf setup`"
    )


def _classify(line: AssemblyLine, register_bytes: int) -> Instruction:
    kind: Kind = "other"
    message = _MESSAGE.search(line.comment)
    if line.opcode.startswith("dpas"):
        kind = "dpas"
    elif line.opcode in ("mad", "dp4a"):
        kind = "mad"
    elif "signal barrier" in line.comment:
        kind = "barrier"
    elif atomic := _ATOMIC.search(line.comment):
        kind = "swap" if atomic[1].endswith("cas") else "atomic"
    elif message and message[3] == "slm":
        kind = "shared memory"
    elif message and not _SCRATCH_OR_ARGUMENTS.search(line.comment):
        direction, block, _, bits, count, whole_warp = message.groups()
        kind = "store" if direction == "store" else "prefetch" if "rd:0" in line.comment else "load"
        lane_bytes = 0 if block or whole_warp else int(bits) // 8 * int(count or 1)
        warp_bytes = 0 if kind == "prefetch" else _warp_bytes(line, lane_bytes, register_bytes)
        return Instruction(line.offset, kind, line.in_loop, bool(block), lane_bytes, warp_bytes)
    return Instruction(line.offset, kind, line.in_loop)


def _warp_bytes(line: AssemblyLine, lane_bytes: int, register_bytes: int) -> int:
    if lane_bytes and (lanes := line.lanes):
        return lane_bytes * lanes
    return register_bytes * sum(line.data_registers)


def read_instructions(listing: str, register_bytes: int) -> list[Instruction]:
    return [_classify(line, register_bytes) for line in scan(listing)]
