"""Formats names, configs and sizes, for the gate and for every output format."""

from __future__ import annotations

import re

from .model.row import Row


def printable(text: object) -> str:
    """Blanks out control characters: names and errors may come from other people's files."""
    return "".join(letter if letter.isprintable() else " " for letter in str(text))


def size_text(spill_bytes: int | None) -> str:
    return f"{spill_bytes:,} B" if spill_bytes else "none"


def config_of(row: Row) -> str:
    config = row.config or (row.requested_warps and f"num_warps={row.requested_warps}")
    # A kernel may take `num_warps` as a constant too.
    settings = dict.fromkeys((*items_of(row.constants), *items_of(config or None)))
    return ", ".join(filter(None, settings))


def short_config(text: str) -> str:
    """Shortens `num_warps` and `num_stages` for a table, and none of the kernel's own constants."""
    return re.sub(r"\bnum_(?=(?:warps|stages)=)", "", text)


def items_of(text: str | None) -> list[str]:
    """Splits a specialisation or a config into its items, whose values may contain commas."""
    return re.split(r", (?=\w+[:=])", text or "")


def title_of(name: str, device: str, config: str) -> str:
    return printable(f"{name} on {device}{f' ({config})' if config else ''}")
