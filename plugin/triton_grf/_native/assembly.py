"""Reads Intel GPU assembly, from IGC's dumps or from ocloc's disassembler, and finds spill code."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from typing import NamedTuple

from triton_grf_passes.analysis.graph import reachable, reverse

MAX_LISTING_BYTES = 256 * 1024 * 1024
_NUMBER = r"(\d{1,12})"
_HEADER_FIELDS = {
    "grf": rf"^//\.thread_config numGRF={_NUMBER}",
    "spill_bytes": rf"^//\.spill size {_NUMBER}",
    "instructions": rf"^//\.instCount {_NUMBER}",
}
_VIRTUAL_LINE = re.compile(rf"LOC {_NUMBER}")
_VIRTUAL_FILE = re.compile(r'FILE "(.*)"')
_ESCAPE = re.compile(rb"\\(?:x([0-9A-Fa-f]{2})|(.))")
_CONTROLS = bytes.maketrans(b"abefnrtv", b"\a\b\x1b\f\n\r\t\v")
_VIRTUAL_NUMBER = re.compile(rf"\${_NUMBER}\b")
# The disassembler names a label after its offset.
_LABEL = re.compile(rf"(L{_NUMBER}|[\w.$]+):")
_OPCODE = re.compile(r"(\([^)]*\))?\s*([\w.]+)")
_LANES = re.compile(r"\((\d{1,2})\|M")
_DATA_REGISTERS = re.compile(r"wr:\d+\+(\d{1,3}), rd:(\d{1,3})")
_BRANCHES = ("jmpi", "goto", "while", "brc", "brd", "if", "else")
_TRANSFER = re.compile(r"\b(?:(spill) to|(fill) from) offset|scratch space (?:(spill)|(fill))")
_FULL_BYTES, _COMPACTED_BYTES = 16, 8


class AssemblyLine(NamedTuple):
    """An instruction. Its offset is in bytes from the start of the kernel's code."""

    offset: int
    opcode: str
    code: str
    comment: str
    in_loop: bool

    @property
    def lanes(self) -> int | None:
        return int(found[1]) if (found := _LANES.search(self.code)) else None

    @property
    def data_registers(self) -> tuple[int, int]:
        """How many registers of data a message writes to memory, and how many it reads."""
        found = _DATA_REGISTERS.search(self.comment)
        return (int(found[1]), int(found[2])) if found else (0, 0)


@dataclass(frozen=True)
class Transfer:
    """An instruction that stores registers to scratch memory (a spill) or loads them (a fill)."""

    is_spill: bool
    # Where the value is computed or needed. Both are None without line information.
    file: str | None
    line: int | None
    in_loop: bool
    offset: int


@dataclass(frozen=True)
class Header:
    grf: int
    spill_bytes: int
    instructions: int


def read_header(listing: str) -> Header | None:
    """None for text that is not a listing of a known form."""
    found = {key: re.search(form, listing, re.MULTILINE) for key, form in _HEADER_FIELDS.items()}
    if not found["grf"] or not found["instructions"]:
        return None
    return Header(**{key: int(match[1]) if match else 0 for key, match in found.items()})


def blocks_in_loops(successors: dict[int, list[int]]) -> set[int]:
    """The blocks that lie on a cycle. Every cycle has a jump that does not go forward."""
    predecessors, looping = reverse(successors), set[int]()
    for block, targets in successors.items():
        if block not in looping and any(target <= block for target in targets):
            looping |= reachable(targets, successors) & reachable([block], predecessors)
    return looping


def scan(listing: str) -> list[AssemblyLine]:
    found, labels, jumps = [], dict[str, int](), dict[int, list[str]]()
    dead_ends, block, offset = set[int](), 0, 0
    # Not `splitlines`: a comment may quote a source line, which may hold any other separator.
    for text in listing.split("\n"):
        code, _, comment = text.strip().partition("//")
        if label := _LABEL.fullmatch(code.rstrip()):
            block += 1
            labels[label[1]], offset = block, int(label[2] or offset)
        elif parts := _OPCODE.match(code):
            predicate, opcode = parts[1] or "", parts[2]
            found.append((block, offset, opcode, code, comment))
            offset += _COMPACTED_BYTES if "Compacted" in code else _FULL_BYTES
            if opcode.partition(".")[0] in _BRANCHES or "EOT" in code:
                jumps[block] = code.split()
                if "EOT" in code or (opcode == "jmpi" and "f" not in predicate):
                    dead_ends.add(block)
                block += 1
    successors = {each: [] if each in dead_ends else [each + 1] for each in range(block)}
    for each, words in jumps.items():
        successors[each] += (labels[word] for word in words if word in labels)
    looping = blocks_in_loops(successors)
    return [AssemblyLine(*each[1:], each[0] in looping) for each in found]


def _path(literal: str) -> str:
    """vISA writes a path as a C string, with each byte outside ASCII in hexadecimal."""

    def byte(escape: re.Match[bytes]) -> bytes:
        return bytes([int(escape[1], 16)]) if escape[1] else escape[2].translate(_CONTROLS)

    return os.fsdecode(_ESCAPE.sub(byte, literal.encode(errors="replace")))


def _places(virtual: str) -> dict[int, tuple[str, int]]:
    places = {}
    file, line = "", 0
    for text in map(str.strip, virtual.split("\n")):
        if marker := _VIRTUAL_FILE.fullmatch(text):
            file = _path(marker[1])
        elif marker := _VIRTUAL_LINE.match(text):
            line = int(marker[1]) or line
        elif file and line and (number := _VIRTUAL_NUMBER.search(text.partition("///")[2])):
            places[int(number[1])] = file, line
    return places


def read_transfers(listing: str, virtual: str) -> list[Transfer]:
    """The spills and fills in IGC's listing, with their lines from the virtual assembly (vISA).

    The listing's own `// Line` markers all name the kernel's last line for spill code. But each
    instruction's comment ends with the number of its vISA instruction, whose line is right.
    """
    places, transfers = _places(virtual), []
    # Instructions before the first source line count as part of it.
    place: tuple[str | None, int | None] = next(iter(places.values()), (None, None))
    for line in scan(listing):
        if number := _VIRTUAL_NUMBER.search(line.comment):
            place = places.get(int(number[1]), place)
        if found := _TRANSFER.search(line.comment):
            transfers.append(Transfer("spill" in found.groups(), *place, line.in_loop, line.offset))
    return transfers
