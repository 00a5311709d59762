"""Describes one compile of a kernel in words that are the same in every run."""

from __future__ import annotations

import ast
import functools
import hashlib
import inspect
import re
from typing import Any, NamedTuple

_DIGEST_LENGTH = 8


class Specialization(NamedTuple):
    arguments: str
    # The `constexpr` parameters alone.
    constants: str
    # `FILE:LINE`.
    source: str
    body: str


def _value_text(value: object) -> str:
    """The same text in every run: a function is named, not located."""
    value = getattr(value, "value", value)
    return re.sub(r" at 0x[0-9a-f]+", "", str(getattr(value, "__name__", value)))


@functools.lru_cache(maxsize=256)
def body_digest(definition: str) -> str:
    """A digest of a function's statements, which renaming its variables does not change."""
    function: Any = ast.parse(definition).body[0]
    statements = function.body[ast.get_docstring(function) is not None :]
    numbers: dict[str, int] = {}
    words = []
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(node, ast.Name):
            words.append(str(numbers.setdefault(node.id, len(numbers))))
        elif isinstance(node, ast.Constant):
            words.append(f"={node.value!a}")
        else:
            words.append(getattr(node, "attr", None) or type(node).__name__)
    return hashlib.sha256(" ".join(words).encode()).hexdigest()[:_DIGEST_LENGTH]


def specialization_of(source: Any) -> Specialization:
    function = inspect.unwrap(getattr(source.fn, "fn", source.fn))
    declared = {param.name for param in source.fn.params if param.is_constexpr}
    arguments, constants = [], []
    for index, name in enumerate(source.fn.arg_names):
        if (index,) in source.constants:
            text = f"{name}={_value_text(source.constants[index,])}"
            constants += [text] if name in declared else []
        else:
            hints = "".join(f":{value}" for _, value in source.attrs.get((index,), ()))
            inner = [_value_text(v) for path, v in source.constants.items() if path[0] == index]
            text = f"{name}: {source.signature.get(name)}{hints}{inner or ''}"
        arguments.append(text)
    code = function.__code__
    place = f"{code.co_filename}:{code.co_firstlineno}"
    return Specialization(
        ", ".join(arguments), ", ".join(constants), place, body_digest(source.fn.src)
    )
