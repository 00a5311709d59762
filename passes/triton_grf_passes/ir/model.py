"""A model of Triton's IR: structure and types are objects, and the rest stays text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from .errors import UnsupportedError
from .layouts import Layout, layout_of
from .types import UNKNOWN, Type

_LOCATION_PART = re.compile(r'"((?:[^"\\]|\\.)*)"?(?::(\d{1,9}))?|(#[\w$.]+)')
_ESCAPE = re.compile(rb'\\([0-9A-Fa-f]{2}|["\\])')
_LOCATION_STEPS = 256
_LABEL = re.compile(r"\^[\w$.-]+")
_SYMBOL = re.compile(r'(?:@|sym_name = )(?:"([^"]*)"|([\w$.]+))')
_KEYWORD = re.compile(r"^ ([a-z]+)\b")
_INTEGER = re.compile(r"\s*(?:dense<)?(-?\d{1,18})>?\s*:")
# Matches the paths of Triton's and Inductor's own kernel libraries, which users do not edit.
LIBRARY_SOURCE = re.compile(r"[/\\](?:triton[/\\]language|_inductor[/\\]runtime)[/\\]")


@dataclass(eq=False, slots=True)
class Value:
    """An op's result or a block's argument. `name` is spelled as at a use: `%7` or `%7#1`."""

    name: str
    type: Type = UNKNOWN


@dataclass(eq=False, slots=True)
class Block:
    """`label` is the text of the `^bb` line, empty for an entry block printed without one."""

    arguments: list[Value]
    label: str = ""
    ops: list[Op] = field(default_factory=list)

    @property
    def name(self) -> str:
        """Such as `^bb1`."""
        return "".join(_LABEL.findall(self.label.rstrip().rpartition("\n")[2])[:1])


@dataclass(eq=False, slots=True)
class Op:
    """An operation.

    `text` holds its first line and then the line that closes each region. Each piece carries the
    comments, blank lines and alias definitions above it, so printing them loses nothing. `code` is
    the op's own syntax on those lines, with no results, comments or trailing location.
    """

    name: str
    results: list[Value]
    operands: list[Value]
    text: list[str]
    code: str
    location: str
    line: int
    regions: list[list[Block]] = field(default_factory=list)

    def blocks(self) -> Iterator[Block]:
        for region in self.regions:
            yield from region

    def walk(self) -> Iterator[Op]:
        """This op and all inside it, in printed order."""
        pending = [self]
        while pending:
            op = pending.pop()
            yield op
            if op.regions:
                pending += reversed([inner for block in op.blocks() for inner in block.ops])

    @property
    def successors(self) -> list[str]:
        """The names of the blocks that a branch jumps to."""
        return _LABEL.findall(self.code)

    @property
    def symbol(self) -> str:
        """The name of the function that the op defines or calls."""
        return "".join(next(iter(_SYMBOL.findall(self.code)), ()))

    @property
    def keyword(self) -> str:
        """The word before the operands, such as a comparison's predicate."""
        return "".join(_KEYWORD.findall(self.code))

    @property
    def int_constant(self) -> int | None:
        """The value of a constant integer, or of a constant tensor that repeats one."""
        found = _INTEGER.match(self.code) if self.name == "arith.constant" else None
        return int(found[1]) if found else None

    def int_array(self, name: str) -> list[int]:
        found = re.search(rf"\b{name} = array<i32: ([\d, ]{{1,64}})>", self.code)
        return [int(number) for number in re.findall(r"\d+", found[1])] if found else []

    def int_attribute(self, name: str) -> int | None:
        found = re.search(rf'(?<![\w.-]){re.escape(name)}"? = (-?\d{{1,18}})\b', self.code)
        return int(found[1]) if found else None

    def unsupported(self, message: str) -> UnsupportedError:
        first_line = self.text[0].rstrip("\r\n").rpartition("\n")[2]
        return UnsupportedError(message, self.line, len(first_line) - len(first_line.lstrip()) + 1)


@dataclass(eq=False)
class Module:
    """A whole file. `str()` returns the text that was parsed, with whatever a pass changed."""

    body: Block
    aliases: dict[str, str]
    trailer: str
    # What passes have to tell the user, such as why one changed nothing. They are not printed.
    remarks: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        pieces: list[str] = []
        _print(self.body, pieces)
        return "".join(pieces) + self.trailer

    def walk(self) -> Iterator[Op]:
        for op in self.body.ops:
            yield from op.walk()

    def top(self) -> Op:
        """The `module` op, which carries the launch attributes."""
        ops = self.body.ops
        if len(ops) != 1 or ops[0].name not in ("module", "builtin.module"):
            message = "expected exactly one `module`"
            raise ops[-1].unsupported(message) if ops else UnsupportedError(message)
        return ops[0]

    def functions(self) -> list[Op]:
        """The kernel, and the functions that it calls without inlining them."""
        ops = (op for block in self.top().blocks() for op in block.ops)
        return [op for op in ops if op.name == "tt.func" and op.regions]

    def kernel(self) -> Op:
        """The one public function."""
        kernels = [
            op
            for op in self.functions()
            if not op.code.startswith(" private") and 'sym_visibility = "private"' not in op.code
        ]
        if len(kernels) != 1:
            raise self.top().unsupported(f"expected one public `tt.func`, found {len(kernels)}")
        return kernels[0]

    def layouts(self, kind: str) -> dict[str, Layout]:
        """The layouts of this kind that have an alias, by that alias."""
        names = (alias for alias, text in self.aliases.items() if f".{kind}<" in text[:40])
        found = {alias: layout_of(alias, self.aliases) for alias in names}
        return {alias: layout for alias, layout in found.items() if layout.kind == kind}

    def source_of(self, op: Op) -> tuple[str, int] | None:
        """The innermost file and line that `op` came from, skipping Triton's own library."""
        fallback = None
        pending = _LOCATION_PART.findall(op.location)[::-1]
        # Bounded, because aliases in damaged input may refer to one another.
        for _ in range(_LOCATION_STEPS):
            if not pending:
                break
            file, line, alias = pending.pop()
            if alias:
                pending += _LOCATION_PART.findall(self.aliases.get(alias, ""))[::-1]
            elif line:
                place = (unescape(file), int(line))
                if not LIBRARY_SOURCE.search(place[0]):
                    return place
                fallback = fallback or place
        return fallback


def unescape(literal: str) -> str:
    """MLIR and LLVM print each byte outside ASCII as a backslash and two hex digits."""
    raw = _ESCAPE.sub(
        lambda escape: bytes.fromhex(escape[1].decode()) if len(escape[1]) == 2 else escape[1],
        literal.encode(errors="replace"),
    )
    return raw.decode(errors="replace")


def _print(block: Block, pieces: list[str]) -> None:
    pieces.append(block.label)
    for op in block.ops:
        pieces.append(op.text[0])
        for region, closing in zip(op.regions, op.text[1:], strict=True):
            for inner in region:
                _print(inner, pieces)
            pieces.append(closing)
