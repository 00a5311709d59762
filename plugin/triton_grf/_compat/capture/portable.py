"""Pickles a JIT function for one of the report's workers, which cannot import the user's program.

A function travels as its code and the globals that it names. Triton's and torch's own are imported.
"""

from __future__ import annotations

import ast
import enum
import importlib
import io
import marshal
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

_IMPORTED = ("triton", "torch", *sys.stdlib_module_names)
_PLAIN = (bool, int, float, str, bytes, tuple, type(None), enum.Enum)
_TRAVEL_WHOLE = (*_PLAIN, ModuleType, FunctionType)
_JIT_SETTINGS = ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline")


def _is_imported(module_name: str | None) -> bool:
    return (module_name or "").partition(".")[0] in _IMPORTED


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in (each for each in code.co_consts if isinstance(each, CodeType)):
        yield from _names(inner)


def _signature_names(source: str) -> set[str]:
    function: Any = ast.parse(source).body[0]
    annotations = (
        each.annotation for each in ast.walk(function) if isinstance(each, ast.AnnAssign)
    )
    nodes = [node for part in (function.args, *annotations) for node in ast.walk(part)]
    return {getattr(node, "id", None) or getattr(node, "attr", "") for node in nodes}


def _narrowed(value: Any, names: set[str], seen: frozenset[int] = frozenset()) -> Any:
    """Of one of the user's modules, only the attributes with these names."""
    if not isinstance(value, ModuleType) or _is_imported(value.__name__):
        return value
    kept = {name: vars(value)[name] for name in names & vars(value).keys() if id(value) not in seen}
    part = ModuleType(value.__name__)
    vars(part).update({k: _narrowed(v, names, seen | {id(value)}) for k, v in kept.items()})
    return part


def _for_kernel(name: str, value: Any, source: str) -> Any:
    """Of any object of the user's, a kernel can only read attributes. It may be a mere namesake."""
    owner = value.__module__ if isinstance(value, type) else type(value).__module__
    if isinstance(value, _TRAVEL_WHOLE) or owner.startswith("triton."):
        return value
    read = {key: getattr(value, key, None) for key in re.findall(rf"\b{name}\.(\w+)", source)}
    return SimpleNamespace(**{key: part for key, part in read.items() if _is_constant(part)})


def _is_constant(value: Any) -> bool:
    return isinstance(value, _PLAIN) or type(value).__module__.startswith("triton.")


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
        # Of each JIT function. Triton reads its annotations and defaults there.
        self._sources: dict[Any, str] = {}

    def _function(self, function: Any) -> Any:
        names, scope = set(_names(function.__code__)), function.__globals__
        source = self._sources.get(function)
        names |= _signature_names(source) if source else set()
        used = {name: scope[name] for name in names & scope.keys()}
        if source is not None:
            used = {name: _for_kernel(name, value, source) for name, value in used.items()}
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
        if isinstance(value, enum.IntEnum) and not _is_imported(type(value).__module__):
            return int, (value.value,)
        if isinstance(value, FunctionType):
            is_ours = value.__module__ == __name__
            return NotImplemented if is_ours or _is_importable(value) else self._function(value)
        if isinstance(value, type) or not hasattr(type(value), "_unsafe_update_src"):
            return NotImplemented
        if _is_importable(value):
            return getattr, (sys.modules[value.__module__], value.__name__)
        self._sources[value.fn] = value.src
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
