"""Launches one compiled Triton kernel on the CPU device."""

from __future__ import annotations

import functools
import hashlib
import os
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from .._compat.device.native import is_accessible
from .._compat.offline.kernel import Argument, Kernel, read_cached, write_cached
from .._core.errors import BuildError
from .._core.log import warn_once
from .._core.simulation import ANY_DEVICE_HINT, Simulation
from .._version import __version__
from . import CHECK_VARIABLE, OPTIMIZE_VARIABLE, program, runtime, tally
from .check import findings
from .check.watch import Watch
from .lowering import code_for, stored_ir
from .parameters import Kind, Parameter, encode
from .program import Mode, Program

_CACHE_FILE = "triton_grf.cpu"
# Later releases append scratch pointers, which Intel's own launcher leaves null.
_SCRATCH = Argument("", "*i8", None)


def _cached_program(kernel: Kernel, mode: Mode) -> Program:
    identity = (program.CACHE_FORMAT, __version__, runtime.describe(), mode.value)
    code = (kernel.triton_version, kernel.shape.shared_bytes, stored_ir(kernel, "llir"))
    key = hashlib.sha256(repr((identity, code)).encode()).hexdigest()
    stored = read_cached(key, _CACHE_FILE)
    built = program.from_bytes(stored) if stored else None
    if built is None:
        built = program.build(code_for(kernel, mode))
        write_cached(key, _CACHE_FILE, program.to_bytes(built))
    return built


class Executable:
    """It is built by the first launch that needs it."""

    def __init__(self, kernel: Kernel, *, mode: Mode, any_device: bool) -> None:
        self._kernel, self._mode, self._any_device = kernel, mode, any_device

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
            self._kernel.add_to_decision(second_compile=True)
        return built

    @cached_property
    def _handle(self) -> Any:
        return runtime.get().load(self.program.binary, self.program.name, self.program.flags)

    def _bound(self, values: Sequence[Any]) -> list[Argument]:
        """What each parameter gets."""
        try:
            given = iter(self._kernel.arguments(values))
        except BuildError as error:
            raise self._refusal(error) from None
        return [next(given, _SCRATCH) for _ in self.program.parameters]

    def _encoded(self, parameter: Parameter, argument: Argument) -> runtime.Argument:
        if parameter.kind is Kind.SHARED:
            return runtime.LocalMemory(max(1, self.program.shared_bytes))
        try:
            encoded = encode(parameter, argument.type_name, argument.value)
            # Intel's launcher asks the driver the same.
            if (
                isinstance(encoded, int)
                and encoded
                and not (self._any_device or is_accessible(encoded))
            ):
                raise ValueError(
                    f"the pointer is to neither the XPU's memory nor pinned memory (cpu tensor?). "
                    f"{ANY_DEVICE_HINT}"
                )
        except (TypeError, ValueError, OverflowError) as error:
            place = f"kernel {self._kernel.name}, argument {argument.name}"
            raise type(error)(f"{place}: {error}") from None
        return encoded

    def launch(self, grid: Sequence[int], values: Sequence[Any]) -> None:
        if min(grid) < 0:
            raise ValueError(f"kernel {self._kernel.name}: the grid {grid} has a negative size")
        if 0 in grid:
            return
        if self._kernel.is_cooperative and max(grid) > 1:
            raise self._refusal("a cooperative grid needs all its programs to run at once")
        bound, plan = self._bound(values), self.program.plan
        arguments = list(map(self._encoded, self.program.parameters, bound))
        tally.note_launch(self._kernel.name)
        if plan:
            named = [(name, value) for name, _, value in bound]
            # Triton's cache gives a kernel the IR, and so the path, of an equal one elsewhere.
            file = self._kernel.source_file or plan.kernel_file
            watch = Watch(plan, self._kernel.name, file, named, grid)
            arguments[-1], grid = watch.address, (1, 1, 1)
        runtime.get().launch(self._handle, grid, self.program.work_items, arguments)
        for finding in watch.findings() if plan else ():
            findings.publish(finding)


def executor_for(simulation: Simulation) -> Callable[[Kernel], Executable]:
    """In the mode that the command has chosen. OpenCL starts with the first launch."""
    chosen = {CHECK_VARIABLE: Mode.CHECK, OPTIMIZE_VARIABLE: Mode.OPTIMIZE}
    mode = next((mode for name, mode in chosen.items() if name in os.environ), Mode.PLAIN)
    return functools.partial(Executable, mode=mode, any_device=simulation.any_device)
