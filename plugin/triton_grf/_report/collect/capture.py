"""Turns each compile that a program asks for into a job on disk, and lets the program go on.

Only Triton's front end runs here, unless the kernels are to execute. The report's workers do the
rest, on all cores.
"""

from __future__ import annotations

import atexit
import functools
import hashlib
import itertools
import os
import sys
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ..._compat.offline.driver import OfflineDriver
from ..._compat.offline.inductor.notes import notes_for
from ..._compat.triton import release
from ..._compat.triton.fit import warp_queries
from ..._core.vendors import require_any
from ..._patching.patches import Layer, Patch, apply, around
from .. import ir_files
from ..model.details import InductorNotes
from ..model.job import Job, config_text
from ..model.row import Labels
from . import configs
from .labels import labels_of

_NEEDS_BINARY = ("asm", "kernel", "metadata", "n_max_threads", "n_regs", "n_spills")
_thread = threading.local()
# The one of this process, once it is installed.
_captures: list[_Capture] = []


class _Lowered(BaseException):
    """Ends a compile after its first stage, with that stage's name and IR."""


def _nothing(*args: object, **kwargs: object) -> None:
    return None


class _PendingKernel:
    """What a launch needs of a `CompiledKernel`. Asking it for more compiles the real one."""

    function = module = packed_metadata = launch_enter_hook = launch_exit_hook = None
    run = launch_metadata = _init_handles = staticmethod(_nothing)

    def __init__(self, source: Any, job: Job, compile_fully: Callable[[], Any]) -> None:
        self.src, self.name = source, job.name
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


def _first_stage(compile_fully: Callable[[], Any]) -> tuple[Any, str]:
    _thread.stops_early = True
    try:
        assembly = compile_fully().asm
    except _Lowered as lowered:
        return lowered.args[0], lowered.args[1]
    finally:
        _thread.stops_early = False
    kind = "ttir" if "ttir" in assembly else "ttgir"
    return kind, assembly[kind]


def _labelled(job: Job, **labels: Any) -> Job:
    return replace(job, labels=replace(job.labels, **labels))


class _Capture:
    def __init__(self, device: str, folder: Path) -> None:
        self._device, self._folder = device, folder
        self.executes = not device
        self._numbers = itertools.count()
        self._seen: set[bytes] = set()
        self._awaiting_notes: list[tuple[Any, Job]] = []

    def count(self) -> int:
        return len(self._seen)

    def _job(
        self, source: Any, target: Any, given: dict[str, Any], compile_fully: Callable[[], Any]
    ) -> Job | None:
        """None if the very same compile has been asked for before."""
        from triton.compiler import make_backend

        path = self._folder / f"{next(self._numbers):08}-{os.getpid()}"
        job = Job(getattr(source, "name", str(source)), self._device, "ttir", str(path))
        kind: Any
        text = ""
        try:
            if isinstance(source, str):
                job = replace(job, labels=Labels(source=source))
                kind, text = Path(source).suffix[1:], ir_files.read(Path(source))
            else:
                job = replace(job, labels=labels_of(source, given))
            options = ir_files.portable_options(vars(make_backend(target).parse_options(given)))
            job = _labelled(replace(job, options=options), config=config_text(options))
            if not isinstance(source, str):
                kind, text = _first_stage(compile_fully)
            job = replace(job, kind=kind, path=f"{path}.{kind}")
        except Exception as error:  # one kernel's failure is a row of the report
            job = replace(job, error=ir_files.describe(error))
        identity = hashlib.sha256(repr((replace(job, path=""), text)).encode()).digest()
        if identity in self._seen:
            return None
        self._seen.add(identity)
        if (tuned := getattr(_thread, "tuned", None)) is not None:
            job = _labelled(job, autotuned=True, tuned=tuned)
        if job.error is None:
            Path(job.path).write_text(text, encoding="utf-8")
        return job

    def _submit(self, job: Job) -> None:
        partial = Path(job.path).with_suffix(".partial")
        partial.write_bytes(job.to_bytes())
        partial.rename(partial.with_suffix(".job"))

    def flush(self) -> None:
        while self._awaiting_notes:
            kernel, job = self._awaiting_notes.pop(0)
            notes = notes_for(kernel)
            self._submit(_labelled(job, inductor=InductorNotes(**notes) if notes else None))

    def compile(
        self,
        original: Callable[..., Any],
        caller: str,
        src: Any,
        target: Any = None,
        options: Any = None,
        **rest: Any,
    ) -> Any:
        from triton.runtime import driver

        self.flush()
        # A program written for CUDA may name its target; the report is for this device.
        if target is None or not self.executes:
            target = driver.active.get_current_target()
        given = dict(options or {})
        compile_fully = functools.partial(original, src, target, given, **rest)
        job = self._job(src, target, given, compile_fully)
        kernel, is_inductors = None, caller.startswith("torch._inductor")
        try:
            if self.executes:
                return (kernel := compile_fully())
            described = job or Job(getattr(src, "name", str(src)), self._device, "ttir", "")
            kernel = _PendingKernel(src, described, compile_fully)
            if is_inductors:
                # Inductor reads these to write a launcher that will never launch.
                shape = SimpleNamespace(
                    num_warps=given.get("num_warps"), shared=0, name=kernel.name
                )
                vars(kernel).update(metadata=shape, n_regs=None, n_spills=0, asm={})
            return kernel
        finally:
            # Inductor adds its notes to the kernel once it has it.
            if job and is_inductors and kernel is not None:
                self._awaiting_notes.append((kernel, job))
            elif job:
                self._submit(job)


def _compile_later(compile_fully: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    # Between the caller and this function is the wrapper that `around` makes.
    caller = sys._getframe(2).f_globals.get("__name__", "")
    return _captures[0].compile(compile_fully, caller, *args, **kwargs)


def _add_first_stage(add_stages: Any, backend: Any, stages: dict[str, Any], *rest: Any) -> None:
    add_stages(backend, stages, *rest)
    if getattr(_thread, "stops_early", False):
        name, stage = next(iter(stages.items()))
        warp_queries.forget()

        def lower_and_stop(module: Any, metadata: Any) -> None:
            warp_queries.mark(module)
            raise _Lowered(name, str(stage(module, metadata)))

        stages[name] = lower_and_stop


def _miss_the_cache(source_hash: Callable[[Any], str], source: Any) -> str:
    digest = source_hash(source)
    if getattr(_thread, "stops_early", False):
        return hashlib.sha256(f"{digest} front end".encode()).hexdigest()
    return digest


def _run_untimed(run: Any, autotuner: Any, *args: Any, **kwargs: Any) -> Any:
    from triton.runtime import driver

    autotuner.cache_results = False
    if not _captures[0].executes:
        vars(autotuner).update(do_bench=driver.active.get_benchmarker())
    try:
        if len(autotuner.configs) > 1:
            _thread.tuned = configs.tuned_constants(autotuner, args, kwargs)
            if autotuner.cache:
                configs.compile_all(autotuner, args, kwargs, _captures[0].count)
        return run(autotuner, *args, **kwargs)
    finally:
        _thread.tuned = None


LAYER = Layer(
    "Triton, in a program under `report`",
    (
        *(
            Patch(
                f"{module}:compile",
                around(_compile_later),
                "each compile becomes a job for the report's workers",
            )
            for module in ("triton", "triton.compiler", "triton.compiler.compiler")
        ),
        *(
            Patch(
                f"triton.backends:backends.{vendor}.compiler.add_stages",
                around(_add_first_stage),
                "a job is the front end's IR, so the compile ends there",
                optional=True,
            )
            for vendor in ("intel", "nvidia", "amd")
        ),
        Patch(
            "triton.compiler.compiler:ASTSource.hash",
            around(_miss_the_cache),
            "the cache may hold an equal kernel of another checkout, whose IR names other files",
        ),
        Patch(
            "triton.runtime.autotuner:Autotuner.run",
            around(_run_untimed),
            "every config is tried, whatever timer the program gave and whatever winner is stored",
        ),
    ),
)


def install(device_name: str, folder: str) -> None:
    """Call once Triton is imported. With no device, the program keeps the driver that it has."""
    if device_name:
        OfflineDriver(require_any(device_name)).activate()
    if release.intel_backend() is None:
        apply(warp_queries.PATCHES)
    _captures.append(_Capture(device_name, Path(folder)))
    apply(LAYER.patches)
    atexit.register(_captures[0].flush)
