"""Writes a JIT function, with all that it uses, as Python that needs only torch and Triton."""

from __future__ import annotations

import ast
import enum
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

_IMPORTABLE = ("torch", "triton", *sys.stdlib_module_names)


class NotReproducible(Exception):
    """Something that the launch needs cannot be written down. The message says what."""


def _is_importable(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _IMPORTABLE


def _used_paths(tree: ast.AST) -> list[list[str]]:
    """Each name that the code reads, with the attributes that follow it."""
    paths = []
    for node in ast.walk(tree):
        path: list[str] = []
        while isinstance(node, ast.Attribute):
            path, node = [node.attr, *path], node.value
        if isinstance(node, ast.Name):
            paths.append([node.id, *path])
    return paths


class PythonSource:
    """`tensor` gives the expression for a tensor, from the tensor and its argument's name."""

    def __init__(self, tensor: Callable[[Any, str], str]) -> None:
        self._tensor = tensor
        self._imports = {"import triton.language as tl": None}
        self._functions: dict[Any, str] = {}
        self._definitions: list[str] = []
        # The script has one namespace, whichever modules the functions came from.
        self._globals: dict[str, str] = {}

    def text(self) -> str:
        aliases = [f"{name} = {value}" for name, value in self._globals.items() if name != value]
        # A function's defaults and annotations are evaluated when it is defined.
        late = [line for line in aliases if line.rpartition(" ")[2] in self._functions.values()]
        early = [line for line in aliases if line not in late]
        blocks = "\n".join(self._imports), "\n".join(early), *self._definitions, "\n".join(late)
        return "\n\n\n".join(filter(None, blocks))

    def _bind(self, name: str, expression: str) -> None:
        if self._globals.setdefault(name, expression) != expression:
            raise NotReproducible(f"its functions use `{name}` for two different things")

    def _use(self, path: list[str], value: Any) -> None:
        name = path[0]
        for attribute in path[1:]:
            if not isinstance(value, ModuleType) or _is_importable(value.__name__):
                break
            self._imports["import types"] = None
            self._bind(name, f"types.ModuleType({name!r})")
            name, value = f"{name}.{attribute}", getattr(value, attribute)
        if not isinstance(value, ModuleType) or _is_importable(value.__name__):
            self._bind(name, self.expression(value, name))

    def define(self, function: Any) -> str:
        """Add a JIT function, and return its name."""
        if function not in self._functions:
            if getattr(function, "fn", None) is None:
                raise NotReproducible(
                    "its Python is in another process: set TORCHINDUCTOR_COMPILE_THREADS=1"
                )
            name = self._functions[function] = function.fn.__name__
            self._bind(name, name)
            code, cells = function.fn.__code__, function.fn.__closure__ or ()
            scope = function.fn.__globals__ | {
                key: cell.cell_contents for key, cell in zip(code.co_freevars, cells, strict=True)
            }
            for path in _used_paths(ast.parse(function.src)):
                if path[0] in scope and path[0] not in code.co_varnames:
                    self._use(path, scope[path[0]])
            self._definitions.append(
                f"@triton.{self._decorator(function)}\n{function.src.rstrip()}"
            )
        return self._functions[function]

    @staticmethod
    def _decorator(function: Any) -> str:
        if not hasattr(function, "params"):
            return "constexpr_function"
        names = ("do_not_specialize", "do_not_specialize_on_alignment", "noinline")
        settings = [f"{x}={getattr(function, x)!r}" for x in names if getattr(function, x, None)]
        return f"jit({', '.join(settings)})" if settings else "jit"

    def _imported(self, module: str, name: str = "") -> str:
        self._imports[f"import {module}"] = None
        return f"{module}.{name}" if name else module

    def expression(self, value: Any, name: str) -> str:
        import torch
        import triton.language as tl

        def of(each: Any) -> str:
            return self.expression(each, name)

        if isinstance(value, enum.Enum):
            return of(value.value)
        if isinstance(value, float):
            return f'float("{value}")'
        if value is None or isinstance(value, int | str | torch.dtype):
            return repr(value)
        if isinstance(value, torch.Tensor):
            return self._tensor(value, name)
        if isinstance(value, tl.constexpr):
            return f"tl.constexpr({of(value.value)})"
        if isinstance(value, tl.dtype):
            return f"tl.dtype({value.name!r})"
        if isinstance(value, tuple | list):
            items = "".join(f"{of(each)}, " for each in value)
            if fields := getattr(value, "_fields", None):
                return f"{self._imported('collections', 'namedtuple')}('Fields', {fields})({items})"
            return f"({items})" if isinstance(value, tuple) else f"[{items}]"
        if isinstance(value, ModuleType):
            return self._imported(value.__name__)
        if hasattr(value, "block_shape"):
            fields = ", ".join(f"{key}={of(each)}" for key, each in vars(value).items())
            return f"{self._imported(type(value).__module__, type(value).__name__)}({fields})"
        if hasattr(value, "base") and hasattr(value, "dtype"):
            return f"triton.reinterpret({of(value.base)}, {of(value.dtype)})"
        plain = getattr(value, "fn", value)
        module = sys.modules.get(getattr(plain, "__module__", ""))
        own_name = getattr(plain, "__name__", "")
        is_generated = "compile_tasks" in getattr(module, "__name__", "")
        if (
            module
            and _is_importable(module.__name__)
            and not is_generated
            and hasattr(module, own_name)
        ):
            return self._imported(module.__name__, own_name)
        if hasattr(value, "src"):
            return self.define(value)
        raise NotReproducible(f"`{name}` is a {type(value).__name__}")
