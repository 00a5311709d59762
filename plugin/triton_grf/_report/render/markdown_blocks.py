"""Writes Markdown that fits in a GitHub comment, for `report` and for `compare`."""

from __future__ import annotations

import bisect
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..formatting import printable

# A comment holds 65,536 characters.
_MAX_CHARACTERS = 60_000


class Block(NamedTuple):
    """A paragraph, list or table. The `head` lines always appear; `items` are cut from the end."""

    head: Sequence[str]
    items: Sequence[str] = ()
    max_items: int | None = None

    def text(self, max_characters: int) -> str:
        ends = list(itertools.accumulate(len(item) + 1 for item in self.items[: self.max_items]))
        count = bisect.bisect(ends, max_characters - sum(map(len, self.head)))
        lines = [*self.head, *self.items[:count]]
        if left_out := len(self.items) - count:
            lines += ["", f"{left_out:,} more did not fit: see the terminal's output or `--json`."]
        return "\n".join(lines)


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|~&#@$!])", r"\\\1", printable(text))


class Bold(str):
    """Text to show in bold, as a paragraph or in a table's cell."""


def _inline(text: str) -> str:
    return f"**{_escaped(text)}**" if isinstance(text, Bold) else _escaped(text)


def heading(text: str) -> Block:
    return Block([f"### {_inline(text)}"])


def paragraph(text: str | None) -> Block:
    return Block([_inline(text)] if text else [])


def code(lines: Iterable[str]) -> Block:
    return Block([f"    {printable(line)}" for line in lines])


def bullets(items: Iterable[str], title: str = "", max_items: int | None = None) -> Block:
    lines = [f"- {_inline(item)}" for item in items]
    return Block([f"{_inline(title)}:", ""] if title and lines else [], lines, max_items)


def table(
    rows: Sequence[Sequence[str]], right_aligned: Sequence[int] = (), max_items: int | None = None
) -> Block:
    """The first row is the header. `right_aligned` has column numbers."""
    header, *lines = (f"| {' | '.join(map(_inline, row))} |" for row in rows)
    rule = "".join("|--:" if n in right_aligned else "|---" for n in range(len(rows[0])))
    return Block([header, f"{rule}|"], lines, max_items)


def document(blocks: Sequence[Block]) -> str:
    """If the text is too long, the longest blocks are cut, each to the same size."""
    texts = [block.text(_MAX_CHARACTERS) for block in blocks]
    remaining = _MAX_CHARACTERS
    for done, index in enumerate(sorted(range(len(blocks)), key=lambda n: len(texts[n]))):
        texts[index] = blocks[index].text(remaining // (len(blocks) - done))
        remaining -= len(texts[index])
    return "\n\n".join(filter(None, texts)) + "\n"
