"""Records of 64-bit words, in memory that a kernel shares with its host."""

from __future__ import annotations

from .emit import GLOBAL, Value

WORD, WORD_BYTES = "i64", 8


class Record:
    """Words that are read and written by index."""

    def __init__(self, start: Value) -> None:
        self.start = start.cast("inttoptr", GLOBAL)

    def __getitem__(self, word: int) -> Value:
        return (self.start.at(int(word), WORD) if word else self.start).load(WORD)

    def __setitem__(self, word: int, value: Value | int) -> None:
        stored = value if isinstance(value, Value) else self.start.body.constant(WORD, int(value))
        (self.start.at(int(word), WORD) if word else self.start).store(stored)

    def after(self, words: Value | int) -> Record:
        return Record(self.start.at(words, WORD))
