"""Launches one compiled Triton kernel on the CPU device."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from .._cpu.module import adapt
from .._cpu.parameters import Kind, encode
from .._cpu.program import Program
from .._cpu.runtime import Argument, LocalMemory
from .cpu_compile import Code, code_for


class _TritonCache:
    """Keeps CPU builds in Triton's cache, so that `TRITON_CACHE_DIR` governs them too."""

    _FILE = "triton_grf.cpu"

    def read(self, key: str) -> bytes | None:
        from triton.runtime.cache import get_cache_manager

        path = get_cache_manager(key).get_file(self._FILE)
        return Path(path).read_bytes() if path else None

    def write(self, key: str, content: bytes) -> None:
        from triton.runtime.cache import get_cache_manager

        get_cache_manager(key).put(content, self._FILE)


class Executable:
    """What `CompiledKernel.function` holds. It is built by the first launch that needs it."""

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel

    @cached_property
    def _code(self) -> Code:
        return code_for(self._kernel)

    @cached_property
    def _program(self) -> Program:
        return Program(adapt(self._code.spirv), self._code.work_items, _TritonCache())

    def _runtime_values(
        self, types: Sequence[Any], values: Sequence[Any], path: tuple[int, ...] = ()
    ) -> Iterator[tuple[str, Any]]:
        constants = getattr(self._kernel.src, "constants", {})
        for index, (type_name, value) in enumerate(zip(types, values, strict=True)):
            if type_name == "constexpr" or (*path, index) in constants:
                continue
            if isinstance(type_name, tuple):
                yield from self._runtime_values(type_name, value, (*path, index))
            else:
                yield type_name, value

    def launch(self, grid: tuple[int, int, int], values: Sequence[Any]) -> None:
        if 0 in grid:
            return
        given = self._runtime_values(list(self._kernel.src.signature.values()), values)
        arguments: list[Argument] = []
        for parameter in self._program.parameters:
            if parameter.kind is Kind.SHARED:
                arguments.append(LocalMemory(max(1, self._code.shared_bytes)))
            else:
                arguments.append(encode(parameter, *next(given)))
        self._program.launch(grid, arguments)


def launch(
    grid_x: int,
    grid_y: int,
    grid_z: int,
    stream: object,
    function: Executable,
    metadata: object,
    launch_metadata: object,
    enter_hook: Any,
    exit_hook: Any,
    *values: Any,
) -> None:
    """Triton's launcher protocol."""
    if enter_hook is not None:
        enter_hook(launch_metadata)
    function.launch((int(grid_x), int(grid_y), int(grid_z)), values)
    if exit_hook is not None:
        exit_hook(launch_metadata)
