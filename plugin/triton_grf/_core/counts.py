"""Writes a count with its noun, for messages."""

from __future__ import annotations


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    """Give `nouns` where the plural is not the noun and an "s"."""
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"
