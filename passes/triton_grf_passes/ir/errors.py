"""Errors that point at a place in the IR text."""

from __future__ import annotations


class IRError(ValueError):
    """The text is not IR that this library reads. `line` and `column` count from 1."""

    def __init__(self, message: str, line: int = 1, column: int = 1) -> None:
        super().__init__(message)
        self.line = line
        self.column = column


class UnsupportedError(IRError):
    """The IR is well formed, but contains something that an analysis has no model for."""
