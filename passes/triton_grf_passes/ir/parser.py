"""Reads IR as MLIR prints it, in custom or generic form: each op starts a line of its own.

Relying on that format lets one parser read every release's ops without knowing their
syntax, in a few microseconds each.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from .errors import IRError
from .model import Block, Module, Op, Value
from .types import UNKNOWN, parse_type, result_types, split_list

MAX_CHARACTERS = 16 * 1024 * 1024
MAX_NESTING = 100
MAX_RESULTS = 500_000

_NAME = r"%[\w$.-]+"
_HEAD = re.compile(rf'(?:({_NAME}(?::\d+)?(?:, *{_NAME}(?::\d+)?)*) *= *)?("?)([A-Za-z_][\w$.]*)\2')
_USE = re.compile(rf"{_NAME}(?:#\d+)?")
# `%step : i32` in a loop's header is a use, so only a declaration may have a space there.
_BINDING = re.compile(rf"({_NAME})( *= *|: *)")
_DECLARATION = re.compile(rf"({_NAME}) *(: *)")
_ALIAS = re.compile(r"([#!][\w$.]+) *= *(.+)")
_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*("?)|//.*')
_CONTINUATION = re.compile(r"\s*(?:->|[:*]|iter_args\b)")
_TYPE_END = re.compile(r" (?:\{|loc\()")


def parse(text: str) -> Module:
    """A module that prints as `text` again. Raises `IRError` if the text is not IR."""
    if len(text) > MAX_CHARACTERS:
        raise IRError(f"the input is over the limit of {MAX_CHARACTERS} characters")
    return _Parser().parse(text)


def _blank(code: str, line: int) -> str:
    """`code` without its comment, and with the inside of each string overwritten in place."""

    def overwrite(found: re.Match[str]) -> str:
        if found[0].startswith("//"):
            return ""
        if not found[1]:
            raise IRError("the string is not closed", line, found.start() + 1)
        return '"' + "_" * (len(found[0]) - 2) + '"'

    return _STRING_OR_COMMENT.sub(overwrite, code)


def _continues(blanked: str, following: str) -> bool:
    """True if an op continues on the next line, as it may in IR that was written by hand."""
    return blanked.endswith((",", " :", "->", "*")) or bool(_CONTINUATION.match(following))


def _statements(text: str) -> Iterator[tuple[int, str, str, str]]:
    """Line number, raw text, code and blanked code. The lines of a broken op are joined."""
    pending: list[tuple[str, str, str]] = []
    depth = 0
    # The section that a crash reproducer ends with is kept as a comment would be.
    in_resources = False
    lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        raw = line + "\n" if number < len(lines) else line
        if number == 1:
            line = line.removeprefix("\ufeff")
        if line.startswith("{-#") or in_resources:
            in_resources = "#-}" not in line
            yield number, raw, "", ""
            continue
        if line.startswith("#loc") and line.endswith(")") and not pending:
            yield number, raw, line, line
            continue
        blanked = (_blank(line, number) if '"' in line or "//" in line else line).rstrip()
        code = line[: len(blanked)]
        depth += blanked.count("(") - blanked.count(")")
        is_open = depth > 0 and not blanked.endswith("{")
        if is_open or (number < len(lines) and _continues(blanked, lines[number])):
            pending.append((raw, code, blanked))
            continue
        depth = 0
        if pending:
            raws, codes, blanks = zip(*pending, (raw, code, blanked), strict=True)
            yield number - len(pending), "".join(raws), " ".join(codes), " ".join(blanks)
            pending = []
        else:
            yield number, raw, code, blanked
    if pending:
        raise IRError("the `(` is not closed", len(lines) - len(pending) + 1)


def _location_start(blanked: str) -> int:
    """Where the trailing ` loc(...)` begins, or the end if there is none."""
    start = blanked.rfind(" loc(")
    is_last = start >= 0 and blanked.count("(", start) == blanked.count(")", start)
    return start if is_last and blanked.endswith(")") else len(blanked)


def _signature(blanked: str) -> str:
    """What follows the last colon or, if that colon is an attribute's, the attributes."""
    _, colon, signature = blanked.rpartition(" : ")
    if signature.count("}") > signature.count("{"):
        return signature.rpartition("}")[2]
    return signature if colon else ""


class _Parser:
    def __init__(self) -> None:
        self.aliases: dict[str, str] = {}
        self.values: dict[str, Value] = {}
        self.block = Block([])
        # For each open region: its op, the block that holds the op, and the count of names in
        # scope outside it. `values` keeps insertion order, so leaving a region pops its names.
        self.open: list[tuple[Op, Block, int]] = []
        self.line = 0
        self.result_count = 0

    def parse(self, text: str) -> Module:
        body = self.block
        above: list[str] = []
        for self.line, raw, code, blanked in _statements(text):
            start = len(blanked) - len(blanked.lstrip())
            first = blanked[start : start + 1]
            if not first or first in "#!":
                if first:
                    self._alias(code, start)
                above.append(raw)
                continue
            if above:
                raw = "".join(above) + raw
                above = []
            if first == "}":
                self._close_region(raw, code, blanked, start)
            elif first == "^":
                self._label(raw, blanked, start)
            else:
                self._op(raw, code, blanked, start)
        if self.open:
            op = self.open[-1][0]
            raise IRError(f"the region of `{op.name}` is not closed", op.line)
        return Module(body, self.aliases, "".join(above))

    def _error(self, message: str, offset: int) -> IRError:
        return IRError(message, self.line, offset + 1)

    def _alias(self, code: str, start: int) -> None:
        alias = _ALIAS.match(code, start)
        if not alias or self.open:
            raise self._error("expected an alias, `#name = ...`, outside any region", start)
        self.aliases[alias[1]] = alias[2]

    def _op(self, raw: str, code: str, blanked: str, start: int) -> None:
        head = _HEAD.match(code, start)
        if not head or not ("." in head[3] or head[2] or blanked.endswith("{")):
            raise self._error("expected an operation", start)
        rest, end = head.end(), _location_start(blanked)
        results = self._results(head[1], start) if head[1] else []
        op = Op(head[3], results, [], [raw], code[rest:end], code[end:], self.line)
        self.block.ops.append(op)
        if blanked.endswith("{"):
            self._open_op(op, blanked, rest)
            return
        if blanked.count("{") != blanked.count("}") or blanked.count("(") != blanked.count(")"):
            raise self._error("the brackets on this line do not balance", start)
        if not op.name.endswith(".func"):
            op.operands = self._uses(blanked, rest)
        if results:
            self._define_results(op, _signature(blanked[rest:end]), start)

    def _results(self, written: str, start: int) -> list[Value]:
        results: list[Value] = []
        for group in written.split(","):
            name, _, count = group.strip().partition(":")
            self.result_count += int(count[:9] or 1)
            if self.result_count > MAX_RESULTS:
                raise self._error(f"the input is over the limit of {MAX_RESULTS} results", start)
            names = [f"{name}#{index}" for index in range(int(count[:9]))] if count else [name]
            results += map(Value, names)
        return results

    def _uses(self, blanked: str, start: int) -> list[Value]:
        try:
            return [self.values[name] for name in _USE.findall(blanked, start)]
        except KeyError:
            use = next(u for u in _USE.finditer(blanked, start) if u[0] not in self.values)
            raise self._error(f"use of undefined value {use[0]}", use.start()) from None

    def _define(self, value: Value, offset: int) -> None:
        if self.values.setdefault(value.name, value) is not value:
            raise self._error(f"redefinition of {value.name}", offset)

    def _define_results(self, op: Op, signature: str, offset: int) -> None:
        types = result_types(op.name, signature, len(op.results))
        for result, result_type in zip(op.results, types, strict=True):
            result.type = result_type
            self._define(result, offset)

    def _arguments(self, blanked: str, start: int, pattern: re.Pattern[str]) -> list[Value]:
        """The values bound by `%name: type` and `%name = %initial`."""
        bindings = list(pattern.finditer(blanked, start))
        ends = [binding.start() for binding in bindings[1:]] + [len(blanked)]
        arguments = []
        for binding, end in zip(bindings, ends, strict=False):
            written = blanked[binding.end() : end]
            if ":" in binding[2]:
                items = split_list(_TYPE_END.split(written, 1)[0])
                arguments.append(Value(binding[1], parse_type(items[0]) if items else UNKNOWN))
            else:
                use = _USE.match(written)
                initial = self.values.get(use[0]) if use else None
                arguments.append(Value(binding[1], initial.type if initial else UNKNOWN))
        return arguments

    def _open_op(self, op: Op, blanked: str, rest: int) -> None:
        if len(self.open) >= MAX_NESTING:
            raise self._error(f"regions nest deeper than the limit of {MAX_NESTING}", rest)
        pattern = _DECLARATION if op.name.endswith(".func") else _BINDING
        unbound = pattern.sub(lambda binding: " " * len(binding[0]), blanked[rest:])
        op.operands = self._uses(" " * rest + unbound, rest)
        self._open_region(op, self._arguments(blanked, rest, pattern), rest)

    def _open_region(self, op: Op, arguments: list[Value], offset: int) -> None:
        self.open.append((op, self.block, len(self.values)))
        self.block = Block(arguments)
        op.regions.append([self.block])
        for argument in arguments:
            self._define(argument, offset)

    def _label(self, raw: str, blanked: str, start: int) -> None:
        if not self.open or not blanked.endswith(":"):
            raise self._error("expected a block label, `^name:`, inside a region", start)
        region = self.open[-1][0].regions[-1]
        if self.block.ops or self.block.label or self.block.arguments:
            self.block = Block([])
            region.append(self.block)
        self.block.label = raw
        self.block.arguments = self._arguments(blanked, start, _DECLARATION)
        for argument in self.block.arguments:
            self._define(argument, start)

    def _close_region(self, raw: str, code: str, blanked: str, start: int) -> None:
        if not self.open:
            raise self._error("this `}` closes nothing", start)
        op, self.block, outer_names = self.open.pop()
        while len(self.values) > outer_names:
            self.values.popitem()
        op.text.append(raw)
        if blanked.endswith("{"):
            self._open_region(op, [], start)
            return
        end = _location_start(blanked)
        # A generic op gives its types after its regions, a custom one before them.
        if blanked.startswith("})", start):
            signature = _signature(blanked[:end])
        else:
            signature = op.code.removesuffix("{")
        op.code += code[start:end]
        op.location = code[end:]
        self._define_results(op, signature, start)
