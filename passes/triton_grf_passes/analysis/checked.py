"""Whether IR is of a kind that the estimate was checked on.

A release of Triton says how it will lower an op in the op's attributes, its layouts and the
module's attributes. One that is new here may stand for code that needs far fewer registers.
"""

from __future__ import annotations

import functools
import re
from pathlib import Path

from ..ir.model import Module

# Written by passes/calibrate.py, from kernels that IGC has built.
WORDS_FILE = Path(__file__).with_name("checked.txt")
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"?( =)?')
_LAYOUT = re.compile(r"#\w+\.\w+")
_WITH_A_VALUE = re.compile(r'[{ ]"?([A-Za-z_][\w.-]*)"? =')
# A name that stands alone in a list, and is not a type.
_FLAG = re.compile(r'[{,] ?"?(?!b?[fi]\d)([A-Za-z_][\w.-]*)"?(?=[,}])')


def words_of(module: Module) -> set[str]:
    """The names of its ops, layouts and attributes."""
    ops = list(module.walk())
    layouts = [text for text in module.aliases.values() if not text.startswith("loc(")]
    text = "\n".join([*layouts, *(op.code for op in ops)])
    text = _STRING.sub(lambda string: string[0] if string[1] else '""', text)
    found = (pattern.findall(text) for pattern in (_LAYOUT, _WITH_A_VALUE, _FLAG))
    return {op.name for op in ops}.union(*found)


@functools.cache
def _checked_words() -> frozenset[str]:
    return frozenset(WORDS_FILE.read_text("utf-8").split())


def unchecked_words(module: Module) -> tuple[str, ...]:
    return tuple(sorted(words_of(module) - _checked_words()))
