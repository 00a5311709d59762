"""The type of an instruction's result, which LLVM IR does not print in one place."""

from __future__ import annotations

import re

from .calls import split
from .emit import shape_of

_TYPE = re.compile(
    r"<\d+ x [^>]+>|\{.*\}|\[\d+ x [^,]*\]"
    r"|(?<![\w%@.(])(?:ptr(?: addrspace\(\d\))?|(?:i\d+|half|bfloat|float|double|void)\b)"
)
_CASTS = frozenset(
    """trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint inttoptr bitcast
    addrspacecast""".split()
)


def first_type(text: str) -> str:
    found = _TYPE.search(text)
    assert found, text
    return found[0]


def result_type(opcode: str, text: str) -> str:
    """Of `%name = OPCODE TEXT`."""
    parts = [part for part in split(text) if not part.startswith("!")]
    if opcode in _CASTS:
        return parts[0].rpartition(" to ")[2]
    if opcode in ("select", "getelementptr", "atomicrmw"):
        return first_type(parts[1])
    if opcode == "cmpxchg":
        return f"{{ {first_type(parts[1])}, i1 }}"
    kind = first_type(parts[0].partition("@")[0])
    if opcode in ("icmp", "fcmp"):
        return f"<{shape_of(kind)[0]} x i1>" if kind.startswith("<") else "i1"
    if opcode == "extractelement":
        return shape_of(kind)[1]
    if opcode == "shufflevector":
        return f"<{shape_of(first_type(parts[2]))[0]} x {shape_of(kind)[1]}>"
    if opcode == "extractvalue":
        for index in map(int, parts[1:]):
            inner = kind[1:-1].strip()
            kind = split(inner)[index] if kind.startswith("{") else inner.partition(" x ")[2]
    return kind
