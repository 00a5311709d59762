"""Takes the paths of a machine out of a kernel's IR, whose locations end up in its binary."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable

# MLIR writes a quote inside a string as `\22`. A line and a column follow a file's name.
_STRING = re.compile(r'"([^"\n]*)"(:\d+:\d+)?')
_SEPARATOR = re.compile(r"/|\\\\")
# Inductor names its modules by a digest that covers the machine's memory and the card's name.
_GENERATED = re.compile(r"c[a-z2-7]{51}\.py")
# Triton starts the name of a function that is called with that of its module.
_GENERATED_MODULE = re.compile(r"(?<=compile_tasks\.)c[a-z2-7]{51}(?=\.)")


def _renamed(ir: str, rename: Callable[[str], str]) -> str:
    ir = _GENERATED_MODULE.sub("inductor", ir)
    return _STRING.sub(lambda at: f'"{rename(at[1])}"{at[2]}' if at[2] else at[0], ir)


def _last_part(path: str) -> str:
    name = _SEPARATOR.split(path)[-1]
    return "inductor.py" if _GENERATED.fullmatch(name) else name


def without_folders(ir: str) -> str:
    return _renamed(ir, _last_part)


def digest(ir: str) -> str:
    """The same wherever the kernel's files are, and whatever they are called."""
    return hashlib.sha256(_renamed(ir, lambda path: "").encode()).hexdigest()
