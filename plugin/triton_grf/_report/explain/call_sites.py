"""Moves spill code from lines of Triton's library, such as `tl.sum`, to the lines that call them.

The assembly names only the innermost line. The debug information beside it has the callers.
"""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..build.assembly import Transfer

_LIBRARY_FOLDERS = ("/triton/language/", "/_inductor/runtime/")


def _is_library(file: str | None) -> bool:
    return any(folder in (file or "").replace("\\", "/") for folder in _LIBRARY_FOLDERS)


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


def _calls(debug_file: bytes) -> Iterator[tuple[range, str, int]]:
    """Each stretch of inlined code with the place of its call, outer calls first."""
    from elftools.elf.elffile import ELFFile

    dwarf = ELFFile(io.BytesIO(debug_file)).get_dwarf_info(relocate_dwarf_sections=False)
    for unit in dwarf.iter_CUs():
        files = _file_names(dwarf, unit)
        for entry in unit.iter_DIEs():
            if entry.tag == "DW_TAG_inlined_subroutine":
                file = files[entry.attributes["DW_AT_call_file"].value - 1]
                line = entry.attributes["DW_AT_call_line"].value
                yield from ((span, file, line) for span in _spans(dwarf, entry.attributes))


def at_call_sites(transfers: list[Transfer], debug_file: bytes) -> list[Transfer]:
    """A transfer whose caller is not known keeps the library's line."""
    if not any(_is_library(transfer.file) for transfer in transfers):
        return transfers
    try:
        calls = [call for call in _calls(debug_file) if not _is_library(call[1])][::-1]
    except Exception:  # pyelftools raises many kinds on what it does not understand
        return transfers

    def moved(transfer: Transfer) -> Transfer:
        for span, file, line in calls if _is_library(transfer.file) else ():
            if transfer.offset in span:
                return replace(transfer, file=file, line=line)
        return transfer

    return [moved(transfer) for transfer in transfers]
