"""Finds the calls in LLVM IR, which is printed with one instruction to a line."""

from __future__ import annotations

import re
from dataclasses import dataclass

TYPE = r"<\d+ x [^>]+>|ptr(?: addrspace\(\d\))?|\w+"
CALL = re.compile(
    r"^ +(?:(?P<target>%\S+) = )?(?:tail )?call [\w ]*?spir_func "
    rf"(?:(?:noundef|signext|zeroext) )*(?P<result>{TYPE}) @(?P<symbol>[\w.]+)"
    r"\((?P<arguments>.*)\)(?: #\d+)?(?P<notes>(?:, !.*)?)$",
    re.MULTILINE,
)
_OPERAND = re.compile(
    rf"({TYPE}) (?:(?:no(?:undef|nnull|capture|free|alias)|readonly|readnone|writeonly|signext"
    r"|zeroext|align \d+|(?:captures|dereferenceable|range|initializes|nofpclass)\(.*?\)+) )*(.*)"
)


@dataclass(frozen=True)
class Operand:
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


def split(text: str) -> list[str]:
    """At its commas, but not at those within a constant."""
    parts, depth, start = [], 0, 0
    for mark in re.finditer(r"[(<\[{]|[)>\]}]|, ", text):
        depth += (mark[0] in "(<[{") - (mark[0] in ")>]}")
        if mark[0] == ", " and depth == 0:
            parts.append(text[start : mark.start()])
            start = mark.end()
    return [*parts, text[start:]]


def operands(text: str) -> list[Operand]:
    """Reads `TYPE VALUE, TYPE VALUE`."""
    matches = map(_OPERAND.fullmatch, split(text))
    return [Operand(match[1], match[2]) for match in matches if match]


def function_name(symbol: str) -> str:
    """The name within a mangled one."""
    mangled = re.match(r"_Z(\d+)(.*)", symbol)
    return mangled[2][: int(mangled[1])] if mangled else symbol


@dataclass(frozen=True)
class Call:
    name: str
    result: str
    symbol: str
    arguments: list[Operand]

    @classmethod
    def of(cls, line: re.Match[str]) -> Call:
        symbol = line["symbol"]
        return cls(function_name(symbol), line["result"], symbol, operands(line["arguments"]))

    def constant(self, position: int) -> int:
        name = self.arguments[position].name
        return int({"true": "1", "false": "0"}.get(name, name))
