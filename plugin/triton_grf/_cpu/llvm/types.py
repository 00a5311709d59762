"""LLVM's types, as the text that names them."""

from __future__ import annotations

import re

PRIVATE, GLOBAL, SHARED = "ptr", "ptr addrspace(1)", "ptr addrspace(3)"
WORD, WORD_BYTES = "i64", 8
TYPE = (
    r"<\d+ x [^>]+>|\{(?:[^{}]|\{[^{}]*\})*\}|\[\d+ x [^,]*?\]+|ptr(?: addrspace\(\d\))?"
    r"|(?:i\d+|half|bfloat|float|double|void)\b"
)
_FIRST_TYPE = re.compile(rf"(?<![\w%@.(])(?:{TYPE})")
_FLOAT_BYTES = {"half": 2, "bfloat": 2, "float": 4, "double": 8}


def first_type(text: str) -> str:
    return str(_FIRST_TYPE.findall(text)[0])


def shape_of(ty: str) -> tuple[int, str]:
    """The number of elements in a type, and their type."""
    vector = re.fullmatch(r"<(\d+) x (.+)>", ty)
    return (int(vector[1]), vector[2]) if vector else (1, ty)


def with_element(ty: str, element: str) -> str:
    """The type that has the shape of `ty`, and these elements."""
    return f"<{shape_of(ty)[0]} x {element}>" if ty[0] == "<" else element


def size_bytes(ty: str) -> int:
    count, element = shape_of(ty)
    if element.startswith("ptr"):
        return count * 8
    return count * (_FLOAT_BYTES.get(element) or -(-int(element[1:]) // 8))
