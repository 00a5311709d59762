"""Triton's types, read from their printed form as far as the analyses need."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache

_TENSOR = re.compile(r"tensor<((?:\d{1,10}x){0,16})(.+)>")
_NUMBER = re.compile(r"(?:[su]?i|bf|tf|f)(\d{1,3})(?:E\w+)?")
_PUNCTUATION = re.compile(r"->|[<(\[{>)\]},]")
_POINTER = "!tt.ptr<"
_POINTER_BITS = 64


@dataclass(frozen=True)
class Type:
    """A scalar or a tensor of `element`. Anything else is opaque: `element` is its whole text.

    `layout` is a tensor's encoding as written, which is usually an alias such as `#blocked`.
    """

    element: str
    shape: tuple[int, ...] = ()
    layout: str = ""

    def __str__(self) -> str:
        shaped = "x".join(map(str, (*self.shape, self.element)))
        layout = f", {self.layout}" if self.layout else ""
        return f"tensor<{shaped}{layout}>" if self.shape else self.element

    @property
    def is_pointer(self) -> bool:
        return self.element.startswith(_POINTER)

    @property
    def is_address(self) -> bool:
        """True for pointers and for tensor descriptors."""
        return self.element.startswith((_POINTER, "!tt.tensordesc"))

    @property
    def element_bits(self) -> int | None:
        """None unless the element is a number or a pointer."""
        if self.is_pointer:
            return _POINTER_BITS
        number = _NUMBER.fullmatch(self.element)
        return int(number[1]) if number else None

    def pointee(self) -> Type:
        """What a load through this pointer, tensor of pointers or block pointer yields."""
        target = split_list(self.element[len(_POINTER) : -1])
        if not self.is_pointer or not target:
            return UNKNOWN
        return Type(target[0], self.shape, self.layout) if self.shape else parse_type(target[0])


UNKNOWN = Type("?")


def split_list(text: str) -> list[str]:
    """The items of a comma-separated list, up to the first bracket that it did not open."""
    items, start, depth, end = [], 0, 0, len(text)
    for mark in _PUNCTUATION.finditer(text):
        if mark[0] == ",":
            if depth == 0:
                items.append(text[start : mark.start()].strip())
                start = mark.end()
        elif mark[0] in "<([{":
            depth += 1
        elif mark[0] != "->":
            depth -= 1
            if depth < 0:
                end = mark.start()
                break
    last = text[start:end].strip()
    return [*items, last] if last else items


def parse_type(text: str) -> Type:
    tensor = _TENSOR.fullmatch(text)
    parts = split_list(tensor[2]) if tensor else []
    if not tensor or not parts:
        return Type(text)
    shape = tuple(int(extent) for extent in tensor[1].split("x")[:-1])
    return Type(parts[0], shape, parts[1] if len(parts) > 1 else "")


@lru_cache(maxsize=2048)
def result_types(op_name: str, signature: str, count: int) -> tuple[Type, ...]:
    """The types of an op's `count` results, given what its printed form has after the colon.

    Custom forms leave out what can be inferred, each in its own way. A type that cannot be
    determined is `UNKNOWN`.
    """
    _, arrow, written = signature.rpartition("->")
    if not arrow:
        written = signature.rpartition(" to ")[2]
    types = [parse_type(item) for item in split_list(written.strip().removeprefix("("))]
    if not arrow and types:
        if op_name == "tt.load":
            types = [types[0].pointee()]
        elif op_name in ("arith.cmpi", "arith.cmpf"):
            types = [Type("i1", types[0].shape, types[0].layout)]
        elif op_name == "arith.select":
            types = types[-1:]
        elif op_name in ("tt.make_tensor_ptr", "tt.advance") and types[0].element[:1] == "<":
            types = [Type("!tt.ptr" + types[0].element)]
    if op_name == "tt.split":
        types *= 2
    return tuple(types[:count]) + (UNKNOWN,) * (count - len(types))
