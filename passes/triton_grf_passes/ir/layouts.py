"""Triton's layout attributes, such as `#ttg.blocked<{...}>`, as objects."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from .errors import UnsupportedError
from .types import split_list

_LAYOUT = re.compile(r"#([\w.]+)\.(\w+)<\{(.*)\}>")
_NUMBER = re.compile(r"\d{1,10}")
_MAX_BASES = 32


class LayoutError(UnsupportedError):
    """A layout has no model here, or does not fit its tensor."""


@dataclass(frozen=True)
class Layout:
    dialect: str
    # Such as "blocked", "slice", "dot_op", "dpas" or "linear".
    kind: str
    # The text of each field, in printed order.
    fields: Mapping[str, str]

    def __str__(self) -> str:
        fields = ", ".join(f"{name} = {value}" for name, value in self.fields.items())
        return f"#{self.dialect}.{self.kind}<{{{fields}}}>"

    def replace(self, **changes: object) -> Layout:
        """A copy with other values for these fields. None removes a field."""
        merged = {**self.fields, **changes}
        fields = {name: str(value) for name, value in merged.items() if value is not None}
        return Layout(self.dialect, self.kind, fields)

    def field(self, name: str) -> str:
        if name not in self.fields:
            raise LayoutError(f"the {self.kind} layout has no `{name}`")
        return self.fields[name]

    def numbers(self, name: str, count: int, least: int = 1) -> list[int]:
        numbers = [int(number) for number in _NUMBER.findall(self.field(name))]
        if len(numbers) != count or min(numbers, default=least) < least:
            raise LayoutError(f"`{name}` of the {self.kind} layout needs {count} positive numbers")
        return numbers

    def index(self, name: str, most: int) -> int:
        (index,) = self.numbers(name, 1, least=0)
        if index > most:
            raise LayoutError(f"`{name}` of the {self.kind} layout must be from 0 to {most}")
        return index

    def bases(self, name: str, rank: int) -> list[list[int]]:
        """A linear layout's step in the tensor for each bit of a register, lane or warp index."""
        written = split_list(self.field(name)[1:])
        bases = [[int(number) for number in _NUMBER.findall(basis)] for basis in written]
        if len(bases) > _MAX_BASES or any(len(basis) != rank for basis in bases):
            raise LayoutError(f"`{name}` of the {self.kind} layout needs bases of {rank} numbers")
        return bases


@lru_cache(maxsize=256)
def _parse(text: str) -> Layout:
    found = _LAYOUT.fullmatch(text)
    if not found:
        raise LayoutError(f"cannot read the layout {text[:80]}")
    fields = (item.partition("=") for item in split_list(found[3]))
    return Layout(found[1], found[2], {name.strip(): value.strip() for name, _, value in fields})


def layout_of(written: str, aliases: Mapping[str, str]) -> Layout:
    """The layout that a type spells out or names by an alias. Raises `LayoutError`."""
    if not written:
        raise LayoutError("a tensor has no layout: this analysis needs TTGIR, not TTIR")
    return _parse(aliases.get(written, written))
