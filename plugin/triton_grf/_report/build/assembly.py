"""Reads IGC's assembly listing: which source lines spill and fill, and whether in a loop.

The listing's own `// Line` markers are wrong for spill code: they all name the kernel's last line.
But each instruction ends with the number of the virtual instruction that it serves, and the
virtual assembly (vISA) has the right line for that.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

MAX_LISTING_BYTES = 256 * 1024 * 1024
_NUMBER = r"(\d{1,12})"
_HEADER_FIELDS = {
    "grf": rf"^//\.thread_config numGRF={_NUMBER}",
    "spill_bytes": rf"^//\.spill size {_NUMBER}",
    "instructions": rf"^//\.instCount {_NUMBER}",
}
_BLOCK = re.compile(rf"// B{_NUMBER}: .*Succs:\{{([^{{}}]*)\}}")
_VIRTUAL_LINE = re.compile(rf"LOC {_NUMBER}")
_VIRTUAL_FILE = re.compile(r'FILE "(.*)"')
_ESCAPE = re.compile(rb"\\(?:x([0-9A-Fa-f]{2})|(.))")
_CONTROLS = bytes.maketrans(b"abefnrtv", b"\a\b\x1b\f\n\r\t\v")
_VIRTUAL_NUMBER = re.compile(rf"\${_NUMBER}\b")
_LABEL = re.compile(r"[\w.$]+:\s*(//.*)?")
_TRANSFER = re.compile(r"\b(?:(spill) to|(fill) from) offset|scratch space (?:(spill)|(fill))")
FULL_BYTES, COMPACTED_BYTES = 16, 8


@dataclass(frozen=True)
class Transfer:
    """One instruction that stores registers to scratch memory (a spill) or loads them (a fill)."""

    is_spill: bool
    # Of the instruction that makes or needs the value; None with no line information.
    file: str | None
    line: int | None
    in_loop: bool
    # Bytes from the start of the kernel's code.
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


def _finishing_order(edges: dict[int, list[int]], start: int, seen: set[int]) -> Iterator[int]:
    """Depth first, with no recursion: an unrolled kernel has thousands of blocks in a row."""
    stack = [] if start in seen else [(start, iter(edges.get(start, ())))]
    seen.add(start)
    while stack:
        block, successors = stack[-1]
        following = next((other for other in successors if other not in seen), None)
        if following is None:
            stack.pop()
            yield block
        else:
            seen.add(following)
            stack.append((following, iter(edges.get(following, ()))))


def blocks_in_loops(successors: dict[int, list[int]]) -> set[int]:
    """The blocks that can be reached again from themselves, by Kosaraju's algorithm."""
    predecessors: dict[int, list[int]] = {}
    for block, targets in successors.items():
        for target in targets:
            predecessors.setdefault(target, []).append(block)
    seen: set[int] = set()
    order = [block for start in successors for block in _finishing_order(successors, start, seen)]
    seen.clear()
    looping: set[int] = set()
    for start in reversed(order):
        component = list(_finishing_order(predecessors, start, seen))
        if len(component) > 1 or start in successors.get(start, ()):
            looping.update(component)
    return looping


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
    places = _places(virtual)
    # What comes before the first line belongs to it.
    place: tuple[str | None, int | None] = next(iter(places.values()), (None, None))
    successors: dict[int, list[int]] = {}
    found = []
    block, offset = -1, 0
    # Not `splitlines`: a comment may quote a source line, which may hold any other separator.
    for text in map(str.strip, listing.split("\n")):
        if marker := _BLOCK.match(text):
            block = int(marker[1])
            successors[block] = [int(name) for name in re.findall(rf"B{_NUMBER}", marker[2])]
        elif text and not text.startswith("//") and not _LABEL.fullmatch(text):
            code, _, comment = text.partition("//")
            if number := _VIRTUAL_NUMBER.search(comment):
                place = places.get(int(number[1]), place)
            if transfer := _TRANSFER.search(comment):
                found.append(("spill" in transfer.groups(), place, block, offset))
            offset += COMPACTED_BYTES if "Compacted" in code else FULL_BYTES
    looping = blocks_in_loops(successors)
    return [
        Transfer(is_spill, *place, block in looping, offset)
        for is_spill, place, block, offset in found
    ]
