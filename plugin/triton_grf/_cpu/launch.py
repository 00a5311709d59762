"""Launches one compiled Triton kernel on the CPU device."""

from __future__ import annotations

import hashlib
import operator
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from .._compat.triton.metadata import DECISION_KEY
from .._core.errors import BuildError
from .._core.log import warn_once
from .._version import __version__
from . import program, runtime
from .check import findings
from .check.state import Plan
from .check.watch import Watch
from .lowering import code_for, stored_ir
from .parameters import Kind, Parameter, descriptor_parts, encode
from .program import Mode, Program

_CACHE_FILE = "triton_grf.cpu"


def _cached_program(kernel: Any, mode: Mode) -> Program:
    """Builds are kept in Triton's cache, so that `TRITON_CACHE_DIR` governs them too."""
    from triton.runtime.cache import get_cache_manager

    identity = (program.CACHE_FORMAT, __version__, runtime.describe(), mode.value)
    code = (kernel.metadata.triton_version, kernel.metadata.shared, stored_ir(kernel, "llir"))
    cache = get_cache_manager(hashlib.sha256(repr((identity, code)).encode()).hexdigest())
    path = cache.get_file(_CACHE_FILE)
    built = program.from_bytes(Path(path).read_bytes()) if path else None
    if built is None:
        built = program.build(code_for(kernel, mode))
        cache.put(program.to_bytes(built), _CACHE_FILE)
    return built


class Executable:
    """What `CompiledKernel.function` holds. It is built by the first launch that needs it."""

    def __init__(self, kernel: Any, mode: Mode) -> None:
        self._kernel = kernel
        self._mode = mode

    def _refusal(self, reason: object) -> BuildError:
        return BuildError(f"kernel {self._kernel.name} cannot run on the CPU device: {reason}")

    @cached_property
    def program(self) -> Program:
        try:
            built = _cached_program(self._kernel, self._mode)
        except BuildError as error:
            raise self._refusal(error) from None
        if built.second_compile:
            warn_once(
                f"kernel {self._kernel.name} has a GPU instruction with no model here, so what "
                "executes is a second compile, without DPAS and 2D block IO"
            )
            (getattr(self._kernel.metadata, DECISION_KEY, None) or {})["second_compile"] = True
        return built

    @cached_property
    def _handle(self) -> Any:
        return runtime.get().load(self.program.binary, self.program.name, self.program.flags)

    def _runtime_values(
        self, types: Sequence[Any], values: Sequence[Any], path: tuple[int, ...] = ()
    ) -> Iterator[tuple[int, str, Any]]:
        """Position, type and value of each argument that was not compiled in, tuples flattened."""
        if len(types) != len(values):
            raise TypeError(
                f"kernel {self._kernel.name} takes {len(types)} values, not {len(values)}"
            )
        constants = getattr(self._kernel.src, "constants", {})
        for index, (type_name, value) in enumerate(zip(types, values, strict=True)):
            here = (*path, index)
            if type_name == "constexpr" or here in constants:
                continue
            if isinstance(type_name, tuple):
                yield from self._runtime_values(type_name, value, here)
            elif type_name.startswith("tensordesc"):
                yield from ((here[0], *part) for part in descriptor_parts(value))
            elif type_name == "nvTmaDesc":
                raise self._refusal("it takes an NVIDIA TMA descriptor; use a tensor descriptor")
            else:
                yield here[0], type_name, value

    def _bound(self, values: Sequence[Any]) -> Iterator[tuple[str, str, Any]]:
        """The name, type and value that each parameter gets."""
        names = list(self._kernel.src.signature)
        given = iter(list(self._runtime_values([*self._kernel.src.signature.values()], values)))
        for _ in self.program.parameters:
            # Later releases append scratch pointers, which Intel's own launcher leaves null.
            position, type_name, value = next(given, (None, "*i8", None))
            yield "" if position is None else str(names[position]), type_name, value

    def _encoded(
        self, parameter: Parameter, name: str, type_name: str, value: Any
    ) -> runtime.Argument:
        if parameter.kind is Kind.SHARED:
            return runtime.LocalMemory(max(1, self.program.shared_bytes))
        try:
            return encode(parameter, type_name, value)
        except (TypeError, ValueError, OverflowError) as error:
            raise type(error)(f"kernel {self._kernel.name}, argument {name}: {error}") from None

    def _source_file(self, plan: Plan) -> str:
        """Triton's cache gives a kernel the IR, and so the path, of an equal one elsewhere."""
        function = getattr(getattr(self._kernel.src, "fn", None), "fn", None)
        return plan.kernel_file if function is None else str(function.__code__.co_filename)

    def launch(self, grid: Sequence[int], values: Sequence[Any]) -> None:
        if min(grid) < 0:
            raise ValueError(f"kernel {self._kernel.name}: the grid {grid} has a negative size")
        if 0 in grid:
            return
        if getattr(self._kernel.metadata, "launch_cooperative_grid", False) and max(grid) > 1:
            raise self._refusal("a cooperative grid needs all its programs to run at once")
        bound, plan = list(self._bound(values)), self.program.plan
        pairs = zip(self.program.parameters, bound, strict=True)
        arguments = [self._encoded(parameter, *given) for parameter, given in pairs]
        if plan:
            findings.note_launch()
            named = [(name, value) for name, _, value in bound]
            watch = Watch(plan, self._kernel.name, self._source_file(plan), named, grid)
            arguments[-1], grid = watch.address, (1, 1, 1)
        runtime.get().launch(self._handle, grid, self.program.work_items, arguments)
        for finding in watch.findings() if plan else ():
            findings.publish(finding)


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
    function.launch(tuple(map(operator.index, (grid_x, grid_y, grid_z))), values)
    if exit_hook is not None:
        exit_hook(launch_metadata)
