"""Takes out the debug information that IGC has garbled, so that equal builds have equal bytes.

For a kernel with a table of constants, such as that of `tanh`, IGC adds a second, empty kernel.
When it links their debug information, some symbols lose their names: other ones in each build.
"""

from __future__ import annotations

import io
import struct
from typing import Any

from .zebin import SYMBOL_TABLE_KERNEL

_RELOCATION_BYTES = {"SHT_REL": 16, "SHT_RELA": 24}
# In a relocation, the upper half of `r_info`.
_SYMBOL_NUMBER_AT = 12


def _renumbered(section: Any, numbers: dict[int, int]) -> bytes:
    data = bytearray(section.data())
    for at in range(_SYMBOL_NUMBER_AT, len(data), _RELOCATION_BYTES[section["sh_type"]]):
        struct.pack_into("<I", data, at, numbers[struct.unpack_from("<I", data, at)[0]])
    return bytes(data)


def without_garbled_ones(binary: bytes) -> bytes:
    """Any other binary stays as it is. The sections are emptied, and so keep their numbers."""
    from elftools.elf.elffile import ELFFile

    elf = ELFFile(io.BytesIO(binary))
    sections, table = list(elf.iter_sections()), elf.get_section_by_name(".symtab")
    debug = {number for number, each in enumerate(sections) if each.name.startswith(".debug_")}
    is_garbled = debug and elf.has_section(f".text.{SYMBOL_TABLE_KERNEL}")
    # In the binaries that are known, sections and symbols share one table of names.
    if not is_garbled or table["sh_link"] != elf["e_shstrndx"]:
        return binary
    kept = {n: each for n, each in enumerate(table.iter_symbols()) if each["st_shndx"] not in debug}
    names = dict.fromkeys(each.name.encode() for each in (*sections, *kept.values()))
    strings = b"".join(name + b"\0" for name in names)

    def place_of(named: Any) -> int:
        return (b"\0" + strings).index(b"\0" + named.name.encode() + b"\0")

    body, headers = bytearray(binary[: elf["e_ehsize"]]), []
    for number, section in enumerate(sections):
        header, is_relocation = section.header, section["sh_type"] in _RELOCATION_BYTES
        if number in debug or (is_relocation and header.sh_info in debug):
            data = b""
        elif is_relocation:
            data = _renumbered(section, {old: new for new, old in enumerate(kept)})
        elif section.name == table.name:
            header.sh_info = sum(old < header.sh_info for old in kept)
            for each in kept.values():
                each.entry.st_name = place_of(each)
            data = b"".join(elf.structs.Elf_Sym.build(each.entry) for each in kept.values())
        elif number == elf["e_shstrndx"]:
            data = strings
        else:
            data = binary[header.sh_offset :][: header.sh_size]
        is_stored = header.sh_type != "SHT_NOBITS"
        header.update({"sh_name": place_of(section), "sh_offset": len(body)})
        header.sh_size = len(data) if is_stored else header.sh_size
        body += data + bytes(-len(data) % 8) if is_stored else b""
        headers.append(elf.structs.Elf_Shdr.build(header))
    elf.header.e_shoff = len(body)
    body[: elf["e_ehsize"]] = elf.structs.Elf_Ehdr.build(elf.header)
    return bytes(body) + b"".join(headers)
