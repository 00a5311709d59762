"""`python -m` entry that starts the user's program, for `report` and for `compare`."""

from __future__ import annotations

import os
import runpy
import sys
import types
from importlib import util
from pathlib import Path
from typing import Any

from ..._core.workers import watch_parent


def _run_source(path: str, **names: Any) -> None:
    code = compile(Path(path).read_bytes(), path, "exec", dont_inherit=True)
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(main).update(__file__=path, **names)
    exec(code, vars(main))


def _run_module(name: str) -> None:
    spec = util.find_spec(name)
    if spec is not None and spec.submodule_search_locations is not None:
        spec = util.find_spec(f"{name}.__main__")
    if spec is None or not (spec.origin or "").endswith(".py"):
        runpy.run_module(name, run_name="__main__", alter_sys=True)
        return
    sys.argv[0] = str(spec.origin)
    _run_source(sys.argv[0], __spec__=spec, __package__=spec.parent)


def main(arguments: list[str]) -> None:
    watch_parent()
    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        _run_module(arguments[1])
    else:
        sys.argv = arguments
        sys.path[0] = str(Path(arguments[0]).resolve().parent)
        _run_source(os.path.abspath(arguments[0]))


if __name__ == "__main__":
    # The program takes the name `__main__`; this keeps the module that is running it alive.
    _this_module = sys.modules[__name__]
    main(sys.argv[1:])
