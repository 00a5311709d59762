"""Reads from a binary's DWARF which source line each instruction is from.

Code from Triton's library, such as `tl.sum`, counts at the line that calls it.
"""

from __future__ import annotations

import bisect
import io
import os
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from elftools.elf.elffile import ELFFile

from triton_grf_passes.analysis.source_ops import Location
from triton_grf_passes.ir.model import LIBRARY_SOURCE

from ..._native.assembly import Transfer

# R_ZE_SYM_ADDR and R_ZE_SYM_ADDR_32. Their symbols are the starts of sections.
_RELOCATION_FORMS = {1: "<q", 2: "<i"}
# The offsets of some inlined code, and the file and line of its call.
_Call = tuple[range, str, int]


def _is_library(file: str | None) -> bool:
    return bool(LIBRARY_SOURCE.search(file or ""))


def _file_names(dwarf: Any, unit: Any) -> list[str]:
    header = dwarf.line_program_for_CU(unit).header
    home = unit.get_top_DIE().attributes.get("DW_AT_comp_dir")
    folders = [b"", *header["include_directory"]]
    return [
        os.fsdecode(os.path.join(home.value if home else b"", folders[entry.dir_index], entry.name))
        for entry in header["file_entry"]
    ]


def _spans(dwarf: Any, attributes: dict[str, Any]) -> list[range]:
    if "DW_AT_ranges" in attributes:
        entries = dwarf.range_lists().get_range_list_at_offset(attributes["DW_AT_ranges"].value)
        return [range(entry.begin_offset, entry.end_offset) for entry in entries]
    if "DW_AT_low_pc" not in attributes:
        return []
    start, end = attributes["DW_AT_low_pc"].value, attributes["DW_AT_high_pc"]
    return [range(start, end.value + (0 if end.form == "DW_FORM_addr" else start))]


def _dwarf(binary: bytes) -> Any:
    """The binary's DWARF with its addresses filled in: pyelftools lacks Intel's relocations."""
    data, elf = bytearray(binary), ELFFile(io.BytesIO(binary))
    for section in elf.iter_sections("SHT_RELA"):
        start = elf.get_section(section["sh_info"])["sh_offset"]
        for entry in section.iter_relocations() if ".debug_" in section.name else ():
            if form := _RELOCATION_FORMS.get(entry["r_info_type"]):
                struct.pack_into(form, data, start + entry["r_offset"], entry["r_addend"])
    return ELFFile(io.BytesIO(data)).get_dwarf_info(relocate_dwarf_sections=False)


def _calls(dwarf: Any) -> Iterator[_Call]:
    """Outer calls come first."""
    for unit in dwarf.iter_CUs():
        files = _file_names(dwarf, unit)
        for entry in unit.iter_DIEs():
            if entry.tag == "DW_TAG_inlined_subroutine":
                file = files[entry.attributes["DW_AT_call_file"].value - 1]
                line = entry.attributes["DW_AT_call_line"].value
                yield from ((span, file, line) for span in _spans(dwarf, entry.attributes))


def _callers(dwarf: Any) -> list[_Call]:
    """The calls that are in the user's own code, innermost first."""
    return [call for call in _calls(dwarf) if not _is_library(call[1])][::-1]


def _nearest_caller(location: Location, offset: int, callers: list[_Call]) -> Location:
    """IGC's scheduler moves a few instructions out of the range that is recorded for a call."""
    if not (_is_library(location[0]) and callers):
        return location
    call = min(callers, key=lambda call: max(call[0].start - offset, offset - call[0].stop + 1, 0))
    return call[1:]


def at_call_sites(transfers: list[Transfer], debug_file: bytes) -> list[Transfer]:
    """Move transfers from Triton's library to the lines that call it, where those are known."""
    if not any(_is_library(transfer.file) for transfer in transfers):
        return transfers
    try:
        callers = _callers(_dwarf(debug_file))
    except Exception:  # pyelftools raises many kinds on what it does not understand
        return transfers
    moved = (_nearest_caller((t.file, t.line), t.offset, callers) for t in transfers)
    return [replace(t, file=at[0], line=at[1]) for t, at in zip(transfers, moved, strict=True)]


def locations(binary: bytes, offsets: list[int]) -> list[Location]:
    """The file and line of the instruction at each of these offsets."""
    dwarf = _dwarf(binary)
    starts: dict[int, Location] = {0: (None, None)}
    for unit in dwarf.iter_CUs() if dwarf.debug_line_sec else ():
        files = _file_names(dwarf, unit)
        for entry in dwarf.line_program_for_CU(unit).get_entries():
            if (state := entry.state) and state.line and not state.end_sequence:
                starts[state.address] = files[state.file - 1], state.line
    addresses = sorted(starts)
    callers = _callers(dwarf) if any(_is_library(file) for file, _ in starts.values()) else []
    return [
        _nearest_caller(starts[addresses[bisect.bisect(addresses, offset) - 1]], offset, callers)
        for offset in offsets
    ]
