"""Has ocloc disassemble a binary, and picks out the instructions that speed depends on."""

from __future__ import annotations

import re
import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ...._core import settings
from ...._core.errors import ToolError
from ...._native.locate import require_ocloc
from ...build.assembly import COMPACTED_BYTES, FULL_BYTES, blocks_in_loops

Kind = Literal["dpas", "mad", "load", "store", "prefetch", "shared memory", "barrier", "other"]

_LABEL = re.compile(r"L(\d{1,12}):")
_OPCODE = re.compile(r"(\([^)]*\))?\s*([\w.]+)")
_TARGET = re.compile(r"\bL(\d{1,12})\b")
_LANES = re.compile(r"\((\d{1,2})\|M")
_DATA_REGISTERS = re.compile(r"wr:\d+\+(\d{1,3}), rd:(\d{1,3})")
_BRANCHES = ("jmpi", "goto", "while", "brc", "brd", "if", "else")
# As in `load.ugm.d32x4.a64`: bits in an element, elements for a lane, `t` for a whole warp's.
_MESSAGE = re.compile(r"\b(load|store)(_block2d)?\.(ugm|slm)\.d(\d+)(?:u32h?)?(?:x(\d+))?(t?)")
# Spills, and the kernel's own arguments.
_NOT_THE_USERS = re.compile(r"\.ss\[|\.bti\[255\]")


@dataclass(frozen=True)
class Instruction:
    offset: int
    kind: Kind
    in_loop: bool
    is_block: bool = False
    # What one lane moves; 0 for a block, and for what the warp moves as one.
    lane_bytes: int = 0
    # What a load or a store moves for the whole warp.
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


def _classified(opcode: str, comment: str) -> tuple[Kind, bool, int]:
    if opcode.startswith("dpas"):
        return "dpas", False, 0
    if opcode in ("mad", "dp4a"):
        return "mad", False, 0
    if "signal barrier" in comment:
        return "barrier", False, 0
    message = _MESSAGE.search(comment)
    if not message or _NOT_THE_USERS.search(comment):
        return "other", False, 0
    direction, block, memory, bits, count, whole_warp = message.groups()
    if memory == "slm":
        return "shared memory", False, 0
    kind: Kind = "store" if direction == "store" else "prefetch" if "rd:0" in comment else "load"
    return kind, bool(block), 0 if block or whole_warp else int(bits) // 8 * int(count or 1)


def _warp_bytes(text: str, lane_bytes: int, register_bytes: int) -> int:
    if lane_bytes and (lanes := _LANES.search(text)):
        return lane_bytes * int(lanes[1])
    registers = _DATA_REGISTERS.search(text)
    return register_bytes * sum(map(int, registers.groups())) if registers else 0


def read_instructions(listing: str, register_bytes: int) -> list[Instruction]:
    """A label is the offset of its instruction. A loop is a cycle among the branches."""
    found = []
    successors: dict[int, list[int]] = {0: []}
    block = offset = 0
    falls_through, has_branched = True, False
    for text in filter(None, map(str.strip, listing.split("\n"))):
        label = _LABEL.match(text)
        offset = int(label[1]) if label else offset
        if (label or has_branched) and offset != block:
            successors[block] += [offset] * falls_through
            block, successors[offset] = offset, []
            falls_through, has_branched = True, False
        code, _, comment = text.partition("//")
        if label or not (parts := _OPCODE.match(code)):
            continue
        guard, opcode = parts[1] or "", parts[2]
        kind, is_block, lane_bytes = _classified(opcode, comment)
        moved = _warp_bytes(text, lane_bytes, register_bytes) if kind in ("load", "store") else 0
        found.append((block, Instruction(offset, kind, False, is_block, lane_bytes, moved)))
        offset += COMPACTED_BYTES if "Compacted" in code else FULL_BYTES
        if opcode.partition(".")[0] in _BRANCHES or "EOT" in code:
            successors[block] += map(int, _TARGET.findall(code))
            has_branched = True
            falls_through = "EOT" not in code and (opcode != "jmpi" or "f" in guard)
    looping = blocks_in_loops(successors)
    return [replace(one, in_loop=True) if block in looping else one for block, one in found]
