"""Turns each compile that a program asks for into a record, and lets the program go on.

Only Triton's front end runs here, unless the kernels are to execute.
"""

from __future__ import annotations

import functools
import hashlib
import threading
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from ..._patching.patches import Layer, Patch, apply, around
from ..inductor.adapting import adapt
from ..triton import release
from ..triton.fit import warp_queries
from . import configs, notes
from .labels import Specialization, specialization_of

_NEEDS_BINARY = ("asm", "kernel", "metadata", "n_max_threads", "n_regs", "n_spills")
_thread = threading.local()


@dataclass
class Compile:
    """One that the program has asked for, as far as Triton's front end took it."""

    name: str
    # As they were given, and then as the backend completed them.
    given_options: dict[str, Any]
    options: dict[str, Any] | None = None
    # Either the source is a file of IR, or it is a function, of which this is the first IR.
    ir_file: str | None = None
    specialization: Specialization | None = None
    ir_kind: str = "ttir"
    ir: str = ""
    error: Exception | None = None
    # If the kernel has an autotuner.
    tuned: configs.Tuned | None = None
    inductor: notes.Notes | None = None


@dataclass
class _Listening:
    # It returns whether that compile is new to it.
    take: Callable[[Compile], bool] = bool
    executes: bool = True
    new_compiles: int = 0


_listening = _Listening()


class _Lowered(BaseException):
    """Ends a compile after its first stage, with that stage's name and IR."""


def _nothing(*args: object, **kwargs: object) -> None:
    return None


class _PendingKernel:
    """What a launch needs of a `CompiledKernel`. Asking it for more compiles the real one."""

    function = module = packed_metadata = launch_enter_hook = launch_exit_hook = None
    run = launch_metadata = _init_handles = staticmethod(_nothing)

    def __init__(self, source: Any, asked: Compile, compile_fully: Callable[[], Any]) -> None:
        self.src, self.name = source, asked.name
        self.hash = hashlib.sha256(repr(asked).encode(errors="replace")).hexdigest()
        self._compile_fully = compile_fully
        if asked.inductor:
            # Inductor reads these to write a launcher that will never launch.
            warps = asked.given_options.get("num_warps")
            shape = SimpleNamespace(num_warps=warps, shared=0, name=self.name)
            vars(self).update(metadata=shape, n_regs=None, n_spills=0, asm={})

    def __getitem__(self, grid: object) -> Callable[..., None]:
        return _nothing

    def __getattr__(self, name: str) -> Any:
        if name not in _NEEDS_BINARY:
            raise AttributeError(name)
        kernel = self._compile_fully()
        kernel._init_handles()
        vars(self).update({key: getattr(kernel, key, None) for key in _NEEDS_BINARY})
        return vars(self)[name]


def _first_stage(compile_fully: Callable[[], Any]) -> tuple[str, str]:
    _thread.stops_early = True
    try:
        assembly = compile_fully().asm
    except _Lowered as lowered:
        return lowered.args[0], lowered.args[1]
    finally:
        _thread.stops_early = False
    kind = "ttir" if "ttir" in assembly else "ttgir"
    return kind, assembly[kind]


def _describe(
    source: Any, target: Any, given: dict[str, Any], compile_fully: Callable[[], Any]
) -> Compile:
    from triton.compiler import make_backend

    asked = Compile(getattr(source, "name", str(source)), given)
    asked.tuned, asked.inductor = getattr(_thread, "tuned", None), notes.of_this_compile()
    try:
        if isinstance(source, str):
            asked.ir_file = source
        else:
            asked.specialization = specialization_of(source)
        asked.options = vars(make_backend(target).parse_options(given))
        if asked.ir_file is None:
            asked.ir_kind, asked.ir = _first_stage(compile_fully)
    except Exception as error:  # one kernel's failure is a row of the report
        asked.error = error
    return asked


def _compile_later(
    compile_now: Callable[..., Any],
    src: Any,
    target: Any = None,
    options: Any = None,
    *rest: Any,
    **named: Any,
) -> Any:
    from triton.runtime import driver

    # A program written for CUDA may name its target; the report is for this device.
    if target is None or not _listening.executes:
        target = driver.active.get_current_target()
    given = dict(options or {})
    compile_fully = functools.partial(compile_now, src, target, given, *rest, **named)
    asked = _describe(src, target, given, compile_fully)
    _listening.new_compiles += _listening.take(asked)
    return compile_fully() if _listening.executes else _PendingKernel(src, asked, compile_fully)


def _add_first_stage(
    add_stages: Any, backend: Any, stages: dict[str, Any], *rest: Any, **named: Any
) -> None:
    add_stages(backend, stages, *rest, **named)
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
    if not _listening.executes:
        vars(autotuner).update(do_bench=driver.active.get_benchmarker())
    try:
        if len(autotuner.configs) > 1:
            _thread.tuned = configs.tuned_constants(autotuner, args, kwargs)
            if autotuner.cache:
                configs.compile_all(autotuner, args, kwargs, lambda: _listening.new_compiles)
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
                takes="src target options",
            )
            for module in ("triton", "triton.compiler", "triton.compiler.compiler")
        ),
        *(
            Patch(
                f"triton.backends:backends.{vendor}.compiler.add_stages",
                around(_add_first_stage),
                "a job is the front end's IR, so the compile ends there",
                optional=True,
                takes="self stages",
            )
            for vendor in ("intel", "nvidia", "amd")
        ),
        Patch(
            "triton.compiler.compiler:ASTSource.hash",
            around(_miss_the_cache),
            "the cache may hold an equal kernel of another checkout, whose IR names other files",
            takes="self",
        ),
        Patch(
            "triton.runtime.autotuner:Autotuner.run",
            around(_run_untimed),
            "every config is tried, whatever timer the program gave and whatever winner is stored",
            takes="self",
        ),
    ),
)


def listen(take: Callable[[Compile], bool], *, executes: bool) -> None:
    """Call once Triton is imported. Unless the kernels execute, none is compiled in full."""
    if release.intel_backend() is None:
        apply(warp_queries.PATCHES)
    _listening.take, _listening.executes = take, executes
    apply(LAYER.patches)


def listen_to_inductor() -> None:
    """Call once torch is imported."""
    adapt(notes.LAYER)
