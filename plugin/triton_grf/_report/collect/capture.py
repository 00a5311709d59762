"""Turns each compile that a program asks for into a job on disk, and lets the program go on.

Only Triton's front end runs here. The report's workers do the rest, on all cores.
"""

from __future__ import annotations

import atexit
import hashlib
import inspect
import itertools
import json
import os
import re
import sys
import threading
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ..._offline.driver import OfflineDriver
from ..._offline.inductor.notes import notes_for
from ..._offline.vendors import require_any
from ..._patching.patches import apply
from ..._triton import release
from ..._triton.fit import warp_queries
from .. import ir_files
from ..job import Job, config_text

_NEEDS_BINARY = ("asm", "kernel", "metadata", "n_max_threads", "n_regs", "n_spills")
_thread = threading.local()


class _Lowered(BaseException):
    """Ends a compile after its first stage, with that stage's name and IR."""


def _nothing(*args: object, **kwargs: object) -> None:
    return None


class _PendingKernel:
    """What a launch needs of a `CompiledKernel`. Asking it for more compiles the real one."""

    function = module = packed_metadata = launch_enter_hook = launch_exit_hook = None
    run = launch_metadata = _init_handles = staticmethod(_nothing)

    def __init__(self, source: Any, job: Job, compile_fully: Callable[[], Any]) -> None:
        self.src, self.name, self.job = source, job.name, job
        self.hash = hashlib.sha256(job.path.encode()).hexdigest()
        self._compile_fully = compile_fully

    def __getitem__(self, grid: object) -> Callable[..., None]:
        return _nothing

    def __getattr__(self, name: str) -> Any:
        if name not in _NEEDS_BINARY:
            raise AttributeError(name)
        kernel = self._compile_fully()
        kernel._init_handles()
        vars(self).update({key: getattr(kernel, key, None) for key in _NEEDS_BINARY})
        return vars(self)[name]


def _value_text(value: object) -> str:
    """The same text in every run: a function is named, not located."""
    value = getattr(value, "value", value)
    return re.sub(r" at 0x[0-9a-f]+", "", str(getattr(value, "__name__", value)))


def _labels(source: Any, options: dict[str, Any]) -> dict[str, Any]:
    function = inspect.unwrap(getattr(source.fn, "fn", source.fn))
    declared = {param.name for param in source.fn.params if param.is_constexpr}
    arguments, constants = [], []
    for index, name in enumerate(source.fn.arg_names):
        if (index,) in source.constants:
            text = f"{name}={_value_text(source.constants[index,])}"
            constants += [text] if name in declared else []
        else:
            hints = "".join(f":{value}" for _, value in source.attrs.get((index,), ()))
            inner = [_value_text(v) for path, v in source.constants.items() if path[0] == index]
            text = f"{name}: {source.signature.get(name)}{hints}{inner or ''}"
        arguments.append(text)
    code = function.__code__
    return {
        "specialization": ", ".join(arguments),
        "constants": ", ".join(constants),
        "config": config_text(options),
        "source": f"{code.co_filename}:{code.co_firstlineno}",
    }


class _Capture:
    def __init__(self, device: str, folder: Path, compile_fully: Callable[..., Any]) -> None:
        self._device, self._folder, self._compile_fully = device, folder, compile_fully
        self._numbers = itertools.count()
        self._seen: set[bytes] = set()
        self._awaiting_notes: list[_PendingKernel] = []

    def _first_stage(self, *arguments: Any) -> tuple[Any, str]:
        _thread.stops_early = True
        try:
            assembly = self._compile_fully(*arguments).asm
        except _Lowered as lowered:
            return lowered.args[0], lowered.args[1]
        finally:
            _thread.stops_early = False
        kind = "ttir" if "ttir" in assembly else "ttgir"
        return kind, assembly[kind]

    def _job(self, source: Any, target: Any, given: dict[str, Any]) -> Job | None:
        """None if the very same compile has been asked for before."""
        from triton.compiler import make_backend

        path = self._folder / f"{next(self._numbers):08}-{os.getpid()}"
        job = Job(getattr(source, "name", str(source)), self._device, "ttir", str(path))
        kind: Any
        text = ""
        try:
            if isinstance(source, str):
                job = replace(job, labels={"source": source})
                kind, text = Path(source).suffix[1:], Path(source).read_text()
            else:
                job = replace(job, labels=_labels(source, given))
            options = ir_files.portable_options(vars(make_backend(target).parse_options(given)))
            job = replace(
                job, options=options, labels={**job.labels, "config": config_text(options)}
            )
            if not isinstance(source, str):
                kind, text = self._first_stage(source, target, given)
            job = replace(job, kind=kind, path=f"{path}.{kind}")
        except Exception as error:  # one kernel's failure is a row of the report
            job = replace(job, error=ir_files.describe(error))
        identity = hashlib.sha256(repr((replace(job, path=""), text)).encode()).digest()
        if identity in self._seen:
            return None
        self._seen.add(identity)
        if getattr(_thread, "autotunes", False):
            job = replace(job, labels={**job.labels, "autotuned": True})
        if job.error is None:
            Path(job.path).write_text(text, encoding="utf-8")
        return job

    def _submit(self, job: Job) -> None:
        partial = Path(job.path).with_suffix(".partial")
        partial.write_text(json.dumps(asdict(job)))
        partial.rename(partial.with_suffix(".job"))

    def flush(self) -> None:
        while self._awaiting_notes:
            kernel = self._awaiting_notes.pop(0)
            labels = {**kernel.job.labels, "inductor": notes_for(kernel) or None}
            self._submit(replace(kernel.job, labels=labels))

    def compile(self, src: Any, target: Any = None, options: Any = None, **_: Any) -> Any:
        from triton.runtime import driver

        self.flush()
        # A program written for CUDA may name its target; the report is for this device.
        target, given = driver.active.get_current_target(), dict(options or {})
        job = self._job(src, target, given)
        described = job or Job(getattr(src, "name", str(src)), self._device, "ttir", "")
        kernel = _PendingKernel(src, described, lambda: self._compile_fully(src, target, given))
        if sys._getframe(1).f_globals.get("__name__", "").startswith("torch._inductor"):
            # Inductor reads these to write a launcher that will never launch, and then adds
            # its notes to the kernel.
            metadata = SimpleNamespace(num_warps=given.get("num_warps"), shared=0, name=kernel.name)
            vars(kernel).update(metadata=metadata, n_regs=None, n_spills=0, asm={})
            self._awaiting_notes += [kernel] if job else []
        elif job:
            self._submit(job)
        return kernel


def _stop_after_first_stage(backend: Any) -> None:
    add_stages = backend.add_stages

    def add_first_stage(self: Any, stages: dict[str, Any], *rest: Any) -> None:
        add_stages(self, stages, *rest)
        if getattr(_thread, "stops_early", False):
            name, stage = next(iter(stages.items()))
            warp_queries.forget()

            def lower_and_stop(module: Any, metadata: Any) -> None:
                warp_queries.mark(module)
                raise _Lowered(name, str(stage(module, metadata)))

            stages[name] = lower_and_stop

    backend.add_stages = add_first_stage


def _try_every_config(run_once: Callable[..., Any]) -> None:
    """Whatever timer the program gave its autotuner, and whatever winner is stored on disk."""
    from triton.runtime.autotuner import Autotuner

    run = Autotuner.run

    def run_untimed(self: Any, *args: Any, **kwargs: Any) -> Any:
        vars(self).update(do_bench=run_once, cache_results=False)
        _thread.autotunes = len(self.configs) > 1
        try:
            return run(self, *args, **kwargs)
        finally:
            _thread.autotunes = False

    Autotuner.run = run_untimed


def install(device_name: str, folder: str) -> None:
    """Call once Triton is imported."""
    import triton
    from triton.compiler import compiler, make_backend

    driver = OfflineDriver(require_any(device_name))
    driver.activate()
    if release.intel_backend() is None:
        apply(warp_queries.PATCHES)
    _stop_after_first_stage(type(make_backend(driver.get_current_target())))
    _try_every_config(driver.get_benchmarker())
    capture = _Capture(device_name, Path(folder), compiler.compile)
    triton.compile = triton.compiler.compile = compiler.compile = capture.compile
    atexit.register(capture.flush)
