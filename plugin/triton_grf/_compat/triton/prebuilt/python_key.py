"""A digest of all the Python that Triton's front end reads for one compile.

Triton's own digest will not do. It misses constants that are reached through a module, dtypes and
default values, and in 3.3 every global constant. This one describes each value that the source
names, and gives up on any whose effect it cannot see: such a kernel is keyed by its IR.
"""

from __future__ import annotations

import ast
import collections
import enum
import functools
import hashlib
import itertools
import linecache
import os
import re
import struct
from collections.abc import Iterable, Mapping
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any, NamedTuple

from ...._core import signals

_ABSENT = object()
_NO_ATTRIBUTES: tuple[str, ...] = ()
_REACHING_OUT = {ast.Import, ast.ImportFrom, ast.Global, ast.Nonlocal}
_LITERALS = (type(None), bool, int, str, bytes)
_PURE_MODULES = ("math", "_operator")
_PURE_BUILTINS = """abs all any bool dict divmod enumerate filter float getattr hasattr int
    isinstance len list map max min pow print range reversed round slice sorted str sum tuple
    zip""".split()
_OWN_MODULES = ("triton.language", "triton._C")
# The rest of `tl.target_info` can read all of the GPU's properties.
_VENDOR_TESTS = re.compile(r"is_cuda|is_hip\w*|is_xpu|cuda_capability_geq")
_MARKS_OF_READABLE = ("_fields", "__triton_builtin__", "__triton_aggregate__")
_SET_BY_A_LAUNCH = {"compile", "CompiledKernel", "ASTSource", "make_backend"}
_GENERATED_MEMBERS = {*vars(collections.namedtuple("Empty", "")), *vars(enum.Enum("Empty", {}))}


class _OpaqueError(Exception):
    """The kernel uses something whose effect on its code cannot be told without compiling it."""


class _Names(NamedTuple):
    # Each name in the body that is no parameter, with the attributes that follow it.
    paths: list[tuple[str, ...]]
    assigned: set[str]


@functools.lru_cache(maxsize=1024)
def _names_in(definition: str) -> _Names:
    function: Any = ast.parse(definition).body[0]
    paths, assigned, pending = set(), set(), list(function.body)
    while pending:
        node, attributes = pending.pop(), _NO_ATTRIBUTES
        while (kind := type(node)) is ast.Attribute:
            node, attributes = node.value, (node.attr, *attributes)
        if kind is ast.Name:
            # `x += 1` reads `x` too, so every name counts as read.
            paths.add((node.id, *attributes))
            if type(node.ctx) is ast.Store:
                assigned.add(node.id)
        elif kind is list:
            pending += node
        elif kind in _REACHING_OUT:
            raise _OpaqueError
        elif kind is not ast.Constant:
            for field in getattr(node, "_fields", ()):
                pending.append(getattr(node, field))
    parameters = {each.arg for each in (*function.args.posonlyargs, *function.args.args)}
    return _Names(sorted(path for path in paths if path[0] not in parameters), assigned)


@functools.lru_cache(maxsize=1024)
def _text_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


@functools.lru_cache(maxsize=1024)
def _name_in_triton(function: FunctionType) -> str | None:
    """None unless it is a part of Triton's language, which the digest of Triton's files covers."""
    import triton

    path = function.__globals__.get("__file__") or ""
    file = path.removeprefix(os.path.dirname(triton.__file__) + os.sep).replace(os.sep, "/")
    if file == path or not file.startswith(("language/", "__init__.py")):
        return None
    if "target_info" in file and not _VENDOR_TESTS.fullmatch(function.__name__):
        raise _OpaqueError
    # Triton's decorators also wrap other people's functions.
    if wrapped := getattr(function, "__wrapped__", None):
        return _name_in_triton(wrapped) if type(wrapped) is FunctionType else None
    # What a closure does may depend on who made it.
    return None if function.__closure__ else f"{file} {function.__qualname__}"


def _is_tritons(kind: type) -> bool:
    return kind.__module__.startswith(_OWN_MODULES)


def _added_attributes(function: Any) -> list[tuple[str, Any]]:
    """Those that a program has set on a JIT function, and that a kernel could read."""
    import triton.language as tl

    names = vars(function).keys() - vars(tl.zeros).keys() - _SET_BY_A_LAUNCH
    return [(name, vars(function)[name]) for name in sorted(names) if not name.startswith("__")]


def _place(function: Any) -> tuple[int, int]:
    """The line and column of the `def`, from which the binary's line numbers are counted."""
    if hasattr(function, "def_file_line_number"):
        return function.def_file_line_number, getattr(function, "def_file_col_number", 0)
    first = function.starting_line_number
    lines = itertools.islice(linecache.getlines(function.fn.__code__.co_filename), first - 1, None)
    return first + next((n for n, line in enumerate(lines) if line.lstrip()[:4] == "def "), 0), 0


class _Description:
    def __init__(self, module_map: Mapping[str, ModuleType], reads_any_global: bool) -> None:
        from triton.runtime import jit

        self._module_map, self._reads_any_global = module_map, reads_any_global
        self._jit_class = getattr(jit, "JITCallable", jit.JITFunction)
        self.words: list[object] = []
        # Held, so that no id is used twice.
        self._functions: dict[int, tuple[int, Any]] = {}

    def add(self, value: Any) -> None:
        kind = type(value)
        if kind in _LITERALS:
            self.words.append([value])
        elif kind is float:
            self.words += "float", struct.pack("<d", value)
        elif kind in (tuple, list):
            self._add_all(kind.__name__, value)
        elif kind is dict:
            self._add_all("dict", value.items())
        elif kind is FunctionType and (name := _name_in_triton(value)):
            self.words.append(name)
        elif isinstance(value, self._jit_class):
            self._add_jit_function(value)
        elif isinstance(value, ModuleType) and value.__name__ == "triton.language":
            self.words.append("the language")
        elif kind is BuiltinFunctionType and value.__module__ in _PURE_MODULES:
            self.words += value.__module__, value.__name__
        elif isinstance(value, type):
            self._add_class(value)
        elif isinstance(value, enum.Enum):
            self._add_all("member", (kind, value.name, value.value))
        elif isinstance(value, tuple) and not getattr(value, "__dict__", None):
            self._add_all("named tuple", (kind, *value))
        elif _is_tritons(kind) and hasattr(kind, "__members__"):
            self._add_all("member", (kind, int(value)))
        elif kind.__module__.startswith("triton.language") and hasattr(value, "__dict__"):
            self._add_all("object", (kind, sorted(vars(value).items())))
        else:
            raise _OpaqueError

    def _add_all(self, title: str, values: Iterable[Any]) -> None:
        self.words.append(title)
        for value in values:
            self.add(value)
        self.words.append("end")

    def _add_class(self, kind: Any) -> None:
        if _is_tritons(kind) or (kind.__module__ == "builtins" and kind.__name__ in _PURE_BUILTINS):
            self.words += kind.__module__, kind.__qualname__
            return
        if issubclass(kind, enum.Enum):
            members = {name: member.value for name, member in kind.__members__.items()}
        elif issubclass(kind, tuple) and hasattr(kind, "_fields"):
            members = {name: kind._field_defaults.get(name) for name in kind._fields}
        else:
            raise _OpaqueError
        for base in (each for each in kind.__mro__ if each.__module__ not in ("builtins", "enum")):
            for name in vars(base).keys() - members.keys() - _GENERATED_MEMBERS:
                is_generated = getattr(vars(base)[name], "__module__", None) in ("enum", None)
                if not (name.startswith("_") and name.endswith("_") and is_generated):
                    raise _OpaqueError
        self._add_all("class", (kind.__name__, issubclass(kind, int), members))

    def _add_jit_function(self, function: Any) -> None:
        if id(function) in self._functions:
            self.words += "function", (number := self._functions[id(function)][0])
            # What Inductor and others hang on a kernel counts only if the kernel names itself.
            self.add(_added_attributes(function) if number == 0 else None)
            return
        self._functions[id(function)] = len(self._functions), function
        if name := _name_in_triton(function.fn):
            self.words += name, _text_digest(function.src)
        elif not type(function).__module__.startswith("triton."):
            raise _OpaqueError
        else:
            self._add_definition(function, function.fn)
            is_callee = self._functions[id(function)][0] > 0
            self.add(_added_attributes(function) if is_callee else None)

    def _add_definition(self, function: Any, python: FunctionType) -> None:
        # The other kind is a `constexpr_function`, which Python itself runs.
        is_traced, names = hasattr(function, "params"), _names_in(function.src)
        # The source is that of the wrapped function, and Python runs the wrapper.
        if not is_traced and hasattr(python, "__wrapped__"):
            raise _OpaqueError
        constants = [each.is_constexpr for each in function.params] if is_traced else None
        switches = [bool(getattr(function, name, None)) for name in ("noinline", "debug")]
        self.words += _text_digest(function.src), _place(function), constants, switches
        self.add((python.__defaults__, python.__kwdefaults__))
        cells = zip(python.__code__.co_freevars, python.__closure__ or (), strict=True)
        # 3.3 reads only the globals, and later releases the enclosing function's names first.
        scopes = [{name: cell.cell_contents for name, cell in cells}, function.__globals__]
        scopes += [] if python.__globals__ is function.__globals__ else [python.__globals__]
        for name, *attributes in names.paths:
            values = [scope[name] for scope in scopes if name in scope]
            if not (values or is_traced or name in names.assigned or name in _PURE_BUILTINS):
                raise _OpaqueError
            # Triton reads a global until the kernel has assigned a local of the same name.
            is_local = is_traced and name in names.assigned and not self._reads_any_global
            for value in values:
                if not is_local or name in _PURE_BUILTINS or self._kernels_can_read(value):
                    self.words.append(name)
                    self._add_attribute(value, attributes)
        self.words.append("end")

    def _kernels_can_read(self, value: Any) -> bool:
        """False for a global of a kind that Triton's front end refuses, such as a torch tensor."""
        return (
            isinstance(value, ModuleType | self._jit_class)
            or _is_tritons(type(value))
            or str(getattr(value, "__module__", "")).startswith("triton")
            or any(hasattr(value, mark) for mark in _MARKS_OF_READABLE)
        )

    def _add_attribute(self, value: Any, attributes: list[str]) -> None:
        for attribute in attributes:
            if not isinstance(value, ModuleType):
                break
            value = getattr(self._module_map.get(value.__name__, value), attribute, _ABSENT)
            self.words.append(attribute)
        if value is not _ABSENT:
            self.add(value)


def digest(
    source: Any, module_map: Mapping[str, ModuleType], *, reads_any_global: bool
) -> str | None:
    """For an `ASTSource`. None if only the front end can tell what the kernel is."""
    description = _Description(module_map, reads_any_global)
    hints = sorted((path, attributes) for path, attributes in source.attrs.items() if attributes)
    constants = sorted(source.constants.items())
    description.words += source.signature, hints, [path for path, _ in constants]
    try:
        description.add((source.fn, [value for _, value in constants]))
    except Exception as error:  # reading the program's values can also run its code
        signals.reraise(error)
        return None
    return hashlib.sha256(ascii(description.words).encode()).hexdigest()
