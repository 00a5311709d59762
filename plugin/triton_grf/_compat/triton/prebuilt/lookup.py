"""One compile as a bundle knows it: its target, its name and its keys."""

from __future__ import annotations

import copy
import functools
import hashlib
import os
from collections.abc import Hashable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ...._bundle import search
from ...._bundle.records import Address, KeyKind
from ...._bundle.search import Found, MissError
from ...._core import context, search_cache
from ...._native.identity import is_observed
from ...._native.ocloc import build_number
from ..cache_records import is_bypassed
from ..metadata import pass_details
from ..pipeline import Pipeline, has_stock_stages
from ..targets import is_offline
from . import ir_text, python_key
from .target_key import CLOCK_RATE, target_for

# The first says only who builds the SPIR-V. The target covers the second.
_OPTIONS_LEFT_OUT = ("generate_native_code", "large_grf_key", CLOCK_RATE)
_DUMP_VARIABLES = ("TRITON_KERNEL_DUMP", "USE_IR_LOC")
_NEWEST_BUILD = 1 << 31
NOT_FROM_JIT = "it is not compiled from a `triton.jit` function"


@functools.cache
def _file_digest(path: str, state: tuple[int, ...]) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def _library_digest(path: str) -> str:
    status = os.stat(path)
    return _file_digest(path, (status.st_ino, status.st_size, status.st_mtime_ns))


def _plain(value: Any) -> Any:
    """An option's value, the same whether or not it has been through JSON."""
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if value is None or type(value) in (bool, int, float, str):
        return value
    raise MissError(f"one of its options is a {type(value).__name__}")


def address_of(name: str, kind: KeyKind, code_digest: str, options: Any) -> Address:
    values = {
        k: v for k, v in vars(options).items() if k not in _OPTIONS_LEFT_OUT and v is not None
    }
    values["extern_libs"] = [(key, _library_digest(path)) for key, path in options.extern_libs]
    text = ascii([name, kind, code_digest, sorted((k, _plain(v)) for k, v in values.items())])
    return Address(name, kind, hashlib.sha256(text.encode()).hexdigest())


# By the target and the variables. Some releases take a millisecond to make one.
_backends: dict[Hashable, Any] = {}


def _backend_for(target: Any) -> Any:
    from triton.compiler import make_backend

    if (backend := _backends.get(key := (repr(target), search_cache.environment()))) is None:
        _backends.clear()
        backend = _backends[key] = make_backend(copy.deepcopy(target))
    return backend


def _name_of(source: Any) -> str:
    """The name that Triton will give the kernel, which may be a function of its constants."""
    names = source.fn.arg_names
    constants = {names[path[0]]: value for path, value in source.constants.items() if not path[1:]}
    name = source.fn.repr(SimpleNamespace(constants=constants, signature=source.signature))
    return str(name).rpartition(".")[2]


@functools.lru_cache(maxsize=4)
def _is_observed(environment: Hashable) -> bool:
    return is_observed()


def _has_replaced_stage(backend: Any) -> bool:
    import triton

    stages = (getattr(backend, f"make_{stage}") for stage in ("ttir", "ttgir", "llir", "spv"))
    files = (getattr(stage, "__globals__", {}).get("__file__", "") for stage in stages)
    return not all(file.startswith(os.path.dirname(triton.__file__) + os.sep) for file in files)


def require_ordinary_compile(backend: Any, options: Any) -> None:
    """Raises `MissError` if the user expects more of the compile than its result."""
    dumps = any(os.environ.get(name, "0") not in ("", "0") for name in _DUMP_VARIABLES)
    is_watched = dumps or is_bypassed() or _is_observed(search_cache.environment())
    is_altered = not has_stock_stages() or getattr(options, "ir_override", None)
    if is_watched or is_altered or _has_replaced_stage(backend):
        raise MissError("a variable or a hook asks to see, repeat or change the compile")


class Lookup:
    """Takes the arguments of `triton.compile`. Raises `MissError` if no bundle could serve them."""

    def __init__(self, source: Any, gpu_target: Any, given: dict[str, Any]) -> None:
        from triton.compiler import ASTSource

        if type(source) is not ASTSource:
            raise MissError(NOT_FROM_JIT)
        self.source, self.given, self.backend = source, given, _backend_for(gpu_target)
        self.options = self.backend.parse_options(dict(given))
        require_ordinary_compile(self.backend, self.options)
        self.name = _name_of(source)
        self.target = target_for(self.backend, self.options, self.name)
        # The decision's fields for the first stage, if that has had to run for a key.
        self.first_stage: dict[str, Any] = {}

    @property
    def driver_build(self) -> int | None:
        if is_offline(self.backend.target):
            return _NEWEST_BUILD
        return build_number(str(self.backend.target.arch.get("driver_version")))

    def module_after(self, kind: KeyKind) -> Any:
        """Runs the front end, and raises what that does."""
        with context.scope(search_cache=None, on_cache_miss=None):
            pipeline = Pipeline(self.source, self.backend.target, self.given)
            pipeline.run_front_end()
            if kind == "ttir":
                pipeline.run_next_stage()
                self.first_stage = pass_details(pipeline.metadata)
            return pipeline.output

    def address(self, kind: KeyKind) -> Address | None:
        """None for a kernel that cannot be told from its Python."""
        if kind == "python":
            reads_any = "TRITON_ALLOW_NON_CONSTEXPR_GLOBALS" in self.target.variables
            modules = self.backend.get_module_map()
            code = python_key.digest(self.source, modules, reads_any_global=reads_any)
        else:
            code = ir_text.digest(str(self.module_after(kind)))
        return address_of(self.name, kind, code, self.options) if code else None

    def find(self, folders: Sequence[str]) -> Found:
        """Raises `MissError`."""
        return search.find(folders, self.target, self.name, self.address, self.driver_build)
