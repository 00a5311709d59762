"""Pickles a JIT function for one of the report's workers, which cannot import the user's program.

A function travels as its code and the globals that it names. Triton's and torch's own are imported.
"""

from __future__ import annotations

import enum
import importlib
import io
import marshal
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

_IMPORTED = ("triton", "torch", *sys.stdlib_module_names)
_PLAIN = (bool, int, float, str, bytes, tuple, type(None), type, enum.Enum)
_JIT_SETTINGS = ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline")


def _is_imported(module_name: str | None) -> bool:
    return (module_name or "").partition(".")[0] in _IMPORTED


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in (each for each in code.co_consts if isinstance(each, CodeType)):
        yield from _names(inner)


def _narrowed(value: Any, names: set[str], seen: frozenset[int] = frozenset()) -> Any:
    """Of one of the user's modules, only the attributes with these names."""
    if not isinstance(value, ModuleType) or _is_imported(value.__name__):
        return value
    kept = {name: vars(value)[name] for name in names & vars(value).keys() if id(value) not in seen}
    part = ModuleType(value.__name__)
    vars(part).update({k: _narrowed(v, names, seen | {id(value)}) for k, v in kept.items()})
    return part


def _is_for_kernels(value: Any) -> bool:
    """A kernel's local names may also be those of the program's tensors."""
    is_tritons = type(value).__module__.startswith("triton.")
    return is_tritons or isinstance(value, (*_PLAIN, ModuleType, FunctionType))


def _empty_module(name: str) -> ModuleType:
    return ModuleType(name)


def _empty_function(code: bytes, cells: int) -> FunctionType:
    return FunctionType(marshal.loads(code), {}, closure=tuple(CellType() for _ in range(cells)))


def _fill_function(function: Any, state: tuple[Any, ...]) -> None:
    used, cells, attributes = state
    function.__globals__.update(used)
    for cell, value in zip(function.__closure__ or (), cells, strict=True):
        cell.cell_contents = value
    for name, value in attributes.items():
        setattr(function, name, value)


def _jit(kind: Any, function: Any, source: str, settings: dict[str, Any]) -> Any:
    """`Pickler` fills the function in first, unless it is one that calls itself."""
    jit = kind(function, **settings)
    jit._unsafe_update_src(source)
    return jit


class Pickler(pickle.Pickler):
    """`edit` changes the source of each of the user's JIT functions."""

    def __init__(self, file: Any, edit: Callable[[str], str] = str) -> None:
        super().__init__(file)
        self._edit = edit
        # By function: the words of its source, as names in annotations are not in its code.
        self._words: dict[Any, set[str]] = {}

    def _function(self, function: Any) -> Any:
        names, scope = set(_names(function.__code__)), function.__globals__
        used = {name: scope[name] for name in names & scope.keys()}
        if (words := self._words.get(function)) is not None:
            used |= {k: scope[k] for k in words & scope.keys() if isinstance(scope[k], ModuleType)}
            used = {name: value for name, value in used.items() if _is_for_kernels(value)}
        used = {name: _narrowed(value, names) for name, value in used.items()}
        cells = [_narrowed(cell.cell_contents, names) for cell in function.__closure__ or ()]
        kept = ("__module__", "__qualname__", "__annotations__", "__defaults__", "__kwdefaults__")
        attributes = {name: getattr(function, name) for name in (*kept, "__dict__")}
        arguments = marshal.dumps(function.__code__), len(cells)
        return _empty_function, arguments, (used, cells, attributes), None, None, _fill_function

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            if _is_imported(value.__name__):
                return importlib.import_module, (value.__name__,)
            return _empty_module, (value.__name__,), vars(value)
        if isinstance(value, FunctionType):
            is_ours = value.__module__ == __name__
            return NotImplemented if is_ours or _is_importable(value) else self._function(value)
        if isinstance(value, type) or not hasattr(type(value), "_unsafe_update_src"):
            return NotImplemented
        if _is_importable(value):
            return getattr, (sys.modules[value.__module__], value.__name__)
        self._words[value.fn] = set(re.findall(r"\w+", value.src))
        settings = {name: getattr(value, name) for name in _JIT_SETTINGS if hasattr(value, name)}
        return _jit, (type(value), value.fn, self._edit(value.src), settings)


def _is_importable(function: Any) -> bool:
    """Inductor's generated kernels are in modules of torch's that exist in one process alone."""
    name = function.__module__ or ""
    found = getattr(sys.modules.get(name), function.__name__, None)
    return found is function and _is_imported(name) and ".compile_tasks." not in name


def dumps(value: Any, edit: Callable[[str], str] = str) -> bytes:
    """Raises whatever an object that cannot travel does."""
    Pickler(buffer := io.BytesIO(), edit).dump(value)
    return buffer.getvalue()
