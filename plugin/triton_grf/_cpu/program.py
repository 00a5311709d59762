"""One kernel on the CPU device, with its builds cached."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Protocol

from . import runtime
from .module import Module

_CACHE_FORMAT = 2
# Unoptimised builds take a hundredth of the time.
_FLAGS = "-cl-opt-disable"


class Store(Protocol):
    """Somewhere that keeps bytes between processes."""

    def read(self, key: str) -> bytes | None: ...

    def write(self, key: str, content: bytes) -> None: ...


class Program:
    """A built kernel whose work-groups have `work_items` items."""

    def __init__(self, module: Module, work_items: int, store: Store) -> None:
        self.parameters = module.parameters
        self._work_items = work_items
        flags = "" if module.uses_subgroups else _FLAGS
        device = runtime.get()
        identity = f"{_CACHE_FORMAT} {runtime.describe()} {flags}".encode()
        key = hashlib.sha256(identity + module.spirv).hexdigest()
        binary = store.read(key)
        if binary is None:
            binary = device.build(module.spirv, flags)
            store.write(key, binary)
        self._kernel = device.load(binary, module.name, flags)

    def launch(self, grid: tuple[int, int, int], arguments: Sequence[runtime.Argument]) -> None:
        runtime.get().launch(self._kernel, grid, self._work_items, arguments)
