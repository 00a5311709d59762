"""Finds the ops, layouts and attributes that the estimate was never checked on.

A release of Triton says how it will lower an op in the op's attributes, its layouts and the
module's attributes. A new name may stand for code that needs far fewer registers.
"""

from __future__ import annotations

import functools
import re
from pathlib import Path

from ..ir.model import Module

# Written by passes/calibrate.py, from kernels that IGC has built.
NAMES_FILE = Path(__file__).with_name("checked.txt")
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"?( =)?')
_LAYOUT = re.compile(r"#\w+\.\w+")
_WITH_A_VALUE = re.compile(r'[{ ]"?([A-Za-z_][\w.-]*)"? =')
# A name that stands alone in a list, and is not a type.
_FLAG = re.compile(r'[{,] ?"?(?!b?[fi]\d)([A-Za-z_][\w.-]*)"?(?=[,}])')


def names_in(module: Module) -> set[str]:
    """The names of the module's ops, layouts and attributes."""
    ops = list(module.walk())
    layouts = [text for text in module.aliases.values() if not text.startswith("loc(")]
    text = "\n".join([*layouts, *(op.code for op in ops)])
    text = _STRING.sub(lambda string: string[0] if string[1] else '""', text)
    found = (pattern.findall(text) for pattern in (_LAYOUT, _WITH_A_VALUE, _FLAG))
    return {op.name for op in ops}.union(*found)


@functools.cache
def _checked_names() -> frozenset[str]:
    return frozenset(NAMES_FILE.read_text("utf-8").split())


def unchecked_names(module: Module) -> tuple[str, ...]:
    return tuple(sorted(names_in(module) - _checked_names()))
