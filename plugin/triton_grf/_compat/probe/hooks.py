"""Passes each compile and launch to the recorder, and tells autotuners' trials from the rest."""

from __future__ import annotations

import functools
import math
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..._core import context, events
from ..._core.log import warn_once
from ..._core.tool_variables import COMPARE_VARIABLE, EXECUTE_VARIABLE
from ..._patching.patches import Patch, PatchTable, apply_on_import, around, replaced_by
from ..triton.compiled_kernel import emit_load_events
from . import binaries, records
from .calls import Call
from .recorder import Recorder

_HEURISTICS = "torch._inductor.runtime.triton_heuristics"
# Both launchers take three sizes and a stream first. Triton's then takes handles and hooks.
_STREAM, _STATIC_VALUES, _TRITON_VALUES = 3, 4, 9


class _Trial:
    """Marks, among a launch's callers, an autotuner that is timing a config."""


@functools.cache
def recorder() -> Recorder:
    mode, _, folder = os.environ[COMPARE_VARIABLE].partition(":")
    return Recorder(Path(folder), timed=mode == "timed")


def _is_trial(call: Call) -> bool:
    if context.current().caller(_Trial) or call.kwargs.get("benchmark_run"):
        return True
    # While it compiles, Inductor times templates and fusions in many ways.
    guards = sys.modules.get("torch._guards")
    return bool(guards and (guards.CompileContext.try_get() or guards.TracingContext.try_get()))


class _Watched:
    """Wraps a kernel's launcher, to pass each launch to the recorder."""

    def __init__(self, launcher: Any, describe: Callable[[], binaries.Binary], first: int) -> None:
        self._launcher, self._describe, self._first = launcher, functools.cache(describe), first

    def __getattr__(self, name: str) -> Any:
        # With no `__self__` to find, Inductor does not swap this for a launcher in C.
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._launcher, name)

    def _launch_on_current_stream(self, arguments: tuple[Any, ...]) -> Callable[[], object]:
        from triton.runtime import driver

        stream = driver.active.get_current_stream(driver.active.get_current_device())
        words = (*arguments[:_STREAM], stream, *arguments[_STREAM + 1 :])
        return functools.partial(self._launcher, *words)

    def __call__(self, *arguments: Any) -> Any:
        values, grid = arguments[self._first :], arguments[:_STREAM]
        caller = context.current().caller
        call = caller(Call) or Call(None, values, {"grid": grid})
        if _is_trial(call):
            if caller(_Trial) and caller(Call):
                recorder().note_trial(call, values)
        elif 0 not in grid:
            launch = self._launch_on_current_stream(arguments)
            if recorder().take(self._describe(), call, values, launch):
                return None
        return self._launcher(*arguments)


def _note_call(run: Any, callee: Any, /, *args: Any, **kwargs: Any) -> Any:
    with context.called_by(context.current().caller(Call) or Call(callee, args, kwargs)):
        return run(callee, *args, **kwargs)


def _as_trial(bench: Any, /, *args: Any, **kwargs: Any) -> Any:
    with context.called_by(_Trial()):
        return bench(*args, **kwargs)


def _as_tritons_trial(bench: Any, /, *args: Any, **kwargs: Any) -> Any:
    """On the CPU device, make all configs that build tie, even under the program's own timer."""
    times = _as_trial(bench, *args, **kwargs)
    if os.environ.get(EXECUTE_VARIABLE) and isinstance(times, list | tuple):
        return [each if math.isinf(each) else 1.0 for each in times]
    return times


def _note_work(work: events.Work) -> None:
    records.write(recorder().folder, records.Compile(*work, time.time()))


def _timed_compile(compile: Any, src: Any, *args: Any, **kwargs: Any) -> Any:
    began_seconds, kernel = time.time(), None
    try:
        kernel = compile(src, *args, **kwargs)
        return kernel
    finally:
        _note_work(events.Work(getattr(kernel or src, "name", ""), began_seconds))


def _watch_launcher(kernel: Any) -> None:
    state = vars(kernel)
    slot = "_run" if "_run" in state else "run"
    if not isinstance(state[slot], _Watched):
        describe = functools.partial(binaries.of_compiled, kernel)
        state[slot] = _Watched(state[slot], describe, _TRITON_VALUES)


def _watch_static(make_launcher: Any, result: Any) -> Any:
    launcher = make_launcher(result)
    scope, describe = launcher.__globals__, functools.partial(binaries.of_static, result.kernel)
    scope["runner"] = _Watched(scope["runner"], describe, _STATIC_VALUES)
    return launcher


_CALL = "a launch is known by the program's own arguments, whatever config is chosen"
_TRIAL = "an autotuner's trials are not the program's launches"
TABLE = PatchTable(
    "Compiles and launches, in a program under `compare`",
    (
        *(
            Patch(f"{module}:compile", around(_timed_compile), "times the compile", takes="src")
            for module in ("triton", "triton.compiler")
        ),
        Patch("triton.runtime.jit:JITFunction.run", around(_note_call), _CALL, takes="self"),
        Patch("triton.runtime.autotuner:Autotuner.run", around(_note_call), _CALL, takes="self"),
        Patch("triton.runtime.autotuner:Autotuner._bench", around(_as_tritons_trial), _TRIAL),
        Patch(f"{_HEURISTICS}:CachingAutotuner.run", around(_note_call), _CALL, takes="self"),
        Patch(f"{_HEURISTICS}:CachingAutotuner.bench", around(_as_trial), _TRIAL),
        Patch(
            f"{_HEURISTICS}:StaticTritonCompileResult.make_launcher",
            around(_watch_static),
            "wraps the static launcher, which goes round Triton's",
            optional=True,
            takes="self",
        ),
        Patch(
            "torch._inductor.codegen.multi_kernel:MultiKernelCall.benchmark_sub_kernels",
            around(_as_trial),
            _TRIAL,
            optional=True,
        ),
        Patch(
            "torch._inductor.config:autotune_local_cache",
            replaced_by(False),
            "each run tunes again, so that a lucky choice shows as noise and not as a gain",
            optional=True,
        ),
    ),
)


def _warn(error: Exception) -> None:
    warn_once(f"some kernels cannot be compared on this Triton or torch ({error})")


def install(package: str) -> None:
    """Call with "torch" and with "triton", each once that package has been imported."""
    if package == "triton":
        emit_load_events()
        events.kernel_loaded.listeners.append(_watch_launcher)
        events.work_ended.listeners.append(_note_work)
    apply_on_import((patch for patch in TABLE.patches if patch.module.startswith(package)), _warn)
