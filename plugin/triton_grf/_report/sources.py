"""Reads the Python source files that a report quotes."""

from __future__ import annotations

import ast
import functools
import hashlib
import os
import tokenize
from dataclasses import dataclass
from pathlib import Path

from .model.details import SourceLocation

MAX_SOURCE_BYTES = 4 * 1024 * 1024
_MAX_QUOTE_CHARACTERS = 160
_LINES_AROUND = 3


@dataclass(frozen=True)
class Source:
    lines: tuple[str, ...]
    digest: str

    @functools.cached_property
    def _functions(self) -> list[tuple[int, int]]:
        try:
            nodes = ast.walk(ast.parse("\n".join(self.lines)))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return []
        return [(n.lineno, n.end_lineno or 0) for n in nodes if isinstance(n, ast.FunctionDef)]

    def span_around(self, line: int) -> tuple[int, int]:
        """The first and last line of the innermost function that has `line`."""
        nearby = max(1, line - _LINES_AROUND), min(len(self.lines), line + _LINES_AROUND)
        return max((span for span in self._functions if span[0] <= line <= span[1]), default=nearby)


@functools.lru_cache(maxsize=16)
def _read(path: str, stamp: tuple[int, int]) -> Source:
    with tokenize.open(path) as file:
        text = file.read()
    digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
    return Source(tuple(text.split("\n")), digest)


def read(path: str | None) -> Source | None:
    """None unless `path` is a regular Python file of limited size: IR may name any path."""
    try:
        if not path or not path.endswith(".py") or not os.path.isfile(path):
            return None
        status = os.stat(path)
        if status.st_size > MAX_SOURCE_BYTES:
            return None
        return _read(path, (status.st_size, status.st_mtime_ns))
    except (OSError, SyntaxError, ValueError):
        return None


def place(file: str | None, line: int | None) -> SourceLocation:
    """A source location with its line's text, which is empty if the file cannot be read."""
    if (source := read(file)) and line and 0 < line <= len(source.lines):
        return SourceLocation(file, line, source.lines[line - 1].strip()[:_MAX_QUOTE_CHARACTERS])
    return SourceLocation(file, line, "")


def shown_path(path: str) -> str:
    """The path relative to the working directory, if it is inside that."""
    try:
        return str(Path(path).relative_to(Path.cwd()))
    except (ValueError, OSError):
        return path
