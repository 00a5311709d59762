"""Launches one compiled Triton kernel on the CPU device."""

from __future__ import annotations

import functools
import hashlib
import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from .._compat.device.native import is_accessible
from .._compat.offline.kernel import Argument, Kernel, read_cached, write_cached
from .._core.errors import BuildError
from .._core.log import warn_once
from .._core.simulation import ANY_DEVICE_HINT, Simulation
from .._core.tool_variables import CHECK_VARIABLE
from .._version import __version__
from . import OPTIMIZE_VARIABLE, launch_counts, lowering, program, runtime
from .check import findings
from .check.findings import Finding
from .check.host import CheckedLaunch
from .llvm.debug_info import relocated
from .parameters import Kind, Parameter, encode
from .program import Mode, Program
from .schedule.control import Status
from .schedule.host import ControlBlock
from .supervision import supervise

if TYPE_CHECKING:
    from .miscompiles.comparison import Comparison

_CACHE_FILE = "triton_grf.cpu"
# A launch of this many takes milliseconds, and a switch of threads would add much to that.
_BRIEF_INSTRUCTIONS = 1 << 21
# Another build of a kernel is stopped after this many times the time of the first, and then some.
_SLOWEST_RATIO, _SPARE_SECONDS = 20, 3
# Later releases append scratch pointers, which Intel's own launcher leaves null.
_SCRATCH = Argument("", "*i8", None)


def _cached_program(kernel: Kernel, mode: Mode) -> Program:
    identity = (program.CACHE_FORMAT, __version__, runtime.describe(), mode.value)
    code = (kernel.triton_version, kernel.shape.shared_bytes, lowering.stored_ir(kernel, "llir"))
    key = hashlib.sha256(repr((identity, code)).encode()).hexdigest()
    stored = read_cached(key, _CACHE_FILE)
    built = program.from_bytes(stored) if stored else None
    if built is None:
        built = lowering.build(kernel, mode)
        write_cached(key, _CACHE_FILE, program.to_bytes(built))
    return built


class Executable:
    """A kernel on the CPU device. Its first launch builds it."""

    def __init__(self, kernel: Kernel, *, mode: Mode, any_device: bool) -> None:
        self._kernel, self._mode, self._any_device = kernel, mode, any_device
        # The other builds that a search for a miscompile has launched. None stands for this one.
        self._builds: dict[Kernel, Executable | None] = {kernel: None}
        # The time of the last launch, and the limit for a build that may be wrong and never end.
        self._seconds, self._most_seconds = 0.0, math.inf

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
        """The argument for each of the kernel's parameters."""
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
            address = encoded if isinstance(encoded, int) else 0
            if address and not (self._any_device or is_accessible(address)):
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
        bound = self._bound(values)
        # An argument that a GPU would refuse is an error before anything reads through it.
        arguments = list(map(self._encoded, self.program.parameters, bound))
        launch_counts.note_launch(self._kernel.name)
        if self._mode is Mode.CHECK:
            run = functools.partial(self._execute_build, grid, values)
            found = self._comparison.launch(grid, bound, run, values)
        elif found := self._execute(grid, bound, arguments):
            raise RuntimeError("\n".join(map(str, found)))
        for finding in found:
            findings.publish(finding)

    @cached_property
    def _comparison(self) -> Comparison:
        from .miscompiles.comparison import Comparison

        return Comparison(self._kernel)

    def _execute_build(
        self, grid: Sequence[int], values: Sequence[Any], build: Kernel
    ) -> list[Finding]:
        """Launch this kernel, or another build of its source."""
        if build not in self._builds:
            self._builds[build] = Executable(build, mode=self._mode, any_device=self._any_device)
        chosen = self._builds[build] or self
        bound = chosen._bound(values)
        arguments = list(map(chosen._encoded, chosen.program.parameters, bound))
        if chosen is not self:
            chosen._most_seconds = _SPARE_SECONDS + _SLOWEST_RATIO * self._seconds
        return chosen._execute(grid, bound, arguments)

    def _execute(
        self, grid: Sequence[int], bound: list[Argument], arguments: list[runtime.Argument]
    ) -> list[Finding]:
        """Returns what the check finds. With no check, that is only a deadlock."""
        block, checked = ControlBlock(grid, self.program.waiting), None
        if check := self.program.check:
            file = self._file(check.kernel_file)
            checked = CheckedLaunch(check, self._kernel.name, file, bound, grid)
        added = [block.address, *([checked.address] if checked else [])]
        arguments[-len(added) :] = added
        try:
            self._run(block, arguments)
        except BaseException:
            # What was found before an interruption may be why the launch did not end.
            for finding in checked.findings() if checked else ():
                findings.publish(finding)
            raise
        if self._seconds >= self._most_seconds:
            raise self._refusal("this build of it does not end")
        if block.status is Status.OUT_OF_TURNS:
            raise self._refusal("its programs wait too many times for one launch to be checked")
        return [*(checked.findings() if checked else ()), *self._deadlock(block, bound)]

    def _file(self, compiled_file: str) -> str:
        """Triton's cache gives a kernel the IR, and so the path, of an equal one elsewhere."""
        return self._kernel.source_file or compiled_file

    def _run(self, block: ControlBlock, arguments: Sequence[runtime.Argument]) -> None:
        built, name = self.program, self._kernel.name
        grids = [(1, 1, 1)] if built.check or built.waiting else block.parts(built.work_items)
        launch = runtime.get().launch
        work = functools.partial(launch, self._handle, grids, built.work_items, arguments)

        def progress() -> str:
            return f"{block.started:,} of {block.programs:,} programs of {name} have started"

        began, timer = time.monotonic(), threading.Timer(self._most_seconds, block.stop)
        if (built.most_instructions or math.inf) * block.programs <= _BRIEF_INSTRUCTIONS:
            work()
        else:
            if self._most_seconds < math.inf:
                timer.start()
            try:
                supervise(work, block.stop, progress)
            finally:
                timer.cancel()
        self._seconds = time.monotonic() - began

    def _deadlock(self, block: ControlBlock, bound: Sequence[Argument]) -> Iterator[Finding]:
        for site, first_program, text in block.deadlocks():
            assert self.program.waiting
            compiled = self.program.waiting.kernel_file
            place = (relocated(site.file, compiled, self._file(compiled)), site.line, first_program)
            name = bound[site.parameters[0]].name if site.parameters else None
            cause = f"`{name}` never gets the awaited value: " if name else ""
            yield Finding("deadlock", self._kernel.name, *place, name, cause + text)


def executor_for(simulation: Simulation) -> Callable[[Kernel], Executable]:
    """Makes executables in the command's mode. OpenCL starts with the first launch."""
    chosen = {CHECK_VARIABLE: Mode.CHECK, OPTIMIZE_VARIABLE: Mode.OPTIMIZE}
    mode = next((mode for name, mode in chosen.items() if name in os.environ), Mode.PLAIN)
    return functools.partial(Executable, mode=mode, any_device=simulation.any_device)
