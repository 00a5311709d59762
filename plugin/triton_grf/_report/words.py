"""How a row is named and its sizes are written, by the gate and in every rendering."""

from __future__ import annotations

import re

from .model.row import Row


def printable(text: object) -> str:
    """One line with no control characters: names and errors come from other people's files."""
    return "".join(letter if letter.isprintable() else " " for letter in str(text))


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def size_text(spill_bytes: int | None) -> str:
    return f"{spill_bytes:,} B" if spill_bytes else "none"


def config_of(row: Row) -> str:
    config = row.config or (row.warps_asked and f"num_warps={row.warps_asked}")
    # A kernel may take `num_warps` as a constant too.
    settings = dict.fromkeys((*items_of(row.constants), *items_of(config or None)))
    return ", ".join(filter(None, settings))


def short_config(text: str) -> str:
    """For a table's cell. Only Triton's two options are cut, not the kernel's own constants."""
    return re.sub(r"\bnum_(?=(?:warps|stages)=)", "", text)


def items_of(text: str | None) -> list[str]:
    """The arguments of a specialisation, or the settings of a config. A value may have commas."""
    return re.split(r", (?=\w+[:=])", text or "")


def title_of(row: Row) -> str:
    config = config_of(row)
    return printable(f"{row.name} on {row.device}{f' ({config})' if config else ''}")
