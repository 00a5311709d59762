"""Loads Triton kernels from a library's files. Importing it would need its compiled operators."""

from __future__ import annotations

import ast
from importlib import util
from pathlib import Path

import triton
import triton.language as tl
from triton.language.extra import libdevice


def folder_of(library: str) -> Path:
    spec = util.find_spec(library)
    if spec is None:
        raise SystemExit(f"install {library} first: pip install --no-deps {library}")
    return Path(spec.submodule_search_locations[0])


def _kernels(statements):
    for statement in statements:
        if isinstance(statement, ast.If):
            yield from _kernels(statement.body)
        elif isinstance(statement, ast.FunctionDef):
            decorators = [ast.unparse(each) for each in statement.decorator_list]
            if any(each.startswith("triton.jit") for each in decorators):
                yield statement


def load(library: str, *files: str, **constants) -> dict:
    """The JIT functions of these files by name. Those of later files can call earlier ones."""
    names = {"triton": triton, "tl": tl, "tldevice": libdevice, "__name__": library, **constants}
    for file in files:
        path = folder_of(library) / file
        for kernel in _kernels(ast.parse(path.read_bytes()).body):
            exec(compile(ast.Module([kernel], []), path, "exec", dont_inherit=True), names)
    return names
