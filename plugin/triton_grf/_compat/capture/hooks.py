"""Turns each compile that a program asks for into a record, and lets the program go on.

Only Triton's front end runs here, unless the kernels are to execute.
"""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

from ..._core import context, signals
from ..._core.stderr import captured_stderr
from ..._patching.patches import Patch, PatchTable, apply, around
from ..inductor.patching import patch_on_import
from ..triton import release
from ..triton.compile_patches import around_compile
from ..triton.fit import warp_queries
from ..triton.metadata import DECISION_KEY, pass_details
from ..triton.passes.diagnostics import diagnosis
from ..triton.pipeline import Pipeline
from . import calls, configs, inductor
from .calls import Call
from .inductor import InductorLabels
from .labels import Specialization, specialization_of

_NEEDS_BINARY = ("asm", "kernel", "metadata", "n_max_threads", "n_regs", "n_spills")


@dataclass
class Compile:
    """A compile that the program has asked for, and the IR that Triton's first stage gave."""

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
    # What Triton's C++ printed of that error.
    causes: Sequence[str] = ()
    # The fields of a decision that say how the first stage's passes were run.
    pass_details: dict[str, Any] = field(default_factory=dict)
    # If the kernel has an autotuner.
    tuned: configs.Tuned | None = None
    inductor: InductorLabels | None = None
    # The `ASTSource`, and the launch that asked for it if one did.
    source: Any = field(default=None, repr=False)
    call: Call | None = field(default=None, repr=False)
    config: configs.ConfigText | None = field(default=None, repr=False)
    # Tells the launches of an autotuner apart.
    search: int | None = field(default=None, repr=False)


@dataclass
class _Listening:
    # Records a compile, and returns True if it had not been asked for before.
    take: Callable[[Compile], bool] = bool
    # Is told of the kernel's spill before its first launch, or of None if there will be none.
    built: Callable[[Compile, int | None], object] = lambda asked, spill_bytes: None
    # Takes the arguments of `triton.compile`.
    describe: Callable[[Any, Any, dict[str, Any]], Compile] | None = None
    executes: bool = True
    new_compiles: int = 0


_listening = _Listening()


def _nothing(*args: object, **kwargs: object) -> None:
    return None


class _PendingKernel:
    """Serves as a `CompiledKernel` whose launches do nothing. Reading its binary compiles it."""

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


def _describe(source: Any, target: Any, given: dict[str, Any]) -> Compile:
    """Triton's cache is not read: an equal kernel there may be another checkout's."""
    from triton.compiler import make_backend

    asked, caller = Compile(getattr(source, "name", str(source)), given), context.current().caller
    launch, asked.inductor = caller(configs.TunedLaunch), caller(InductorLabels)
    asked.tuned, asked.search = (launch.constants, launch.number) if launch else (None, None)
    if (call := caller(Call)) and call.function is getattr(source, "fn", None):
        asked.call, asked.config = call, launch.config_text(call.kwargs) if launch else None
    printed: list[str] = []
    try:
        if isinstance(source, str):
            asked.ir_file = source
        else:
            asked.source, asked.specialization = source, specialization_of(source)
        asked.options = vars(make_backend(target).parse_options(given))
        if asked.ir_file is None:
            pipeline = Pipeline(source, target, given)
            pipeline.run_front_end()
            with captured_stderr() as printed:
                asked.ir_kind, asked.ir = pipeline.run_next_stage(), str(pipeline.output)
            asked.pass_details = pass_details(pipeline.metadata)
    except Exception as error:  # one kernel's failure is a row of the report
        signals.reraise(error)
        asked.error, asked.causes = error, diagnosis("".join(printed))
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
    asked = (_listening.describe or _describe)(src, target, given)
    _listening.new_compiles += _listening.take(asked)
    if not _listening.executes:
        return _PendingKernel(src, asked, compile_fully)
    decision = None
    try:
        decision = getattr((kernel := compile_fully()).metadata, DECISION_KEY, None)
    finally:
        _listening.built(asked, decision and decision["spill_bytes"])
    return kernel


def _run_untimed(run: Any, autotuner: Any, *args: Any, **kwargs: Any) -> Any:
    from triton.runtime import driver

    autotuner.cache_results = False
    if not _listening.executes:
        vars(autotuner).update(do_bench=driver.active.get_benchmarker())
    if len(autotuner.configs) < 2:
        return run(autotuner, *args, **kwargs)
    compiles, searches = _listening.new_compiles, len(autotuner.cache)
    with context.called_by(launch := configs.TunedLaunch(autotuner, args, kwargs)):
        kernel = run(autotuner, *args, **kwargs)
        if _listening.new_compiles > compiles and len(autotuner.cache) == searches:
            launch.compile_all()
    return kernel


TABLE = PatchTable(
    "Triton, in a program under `report`",
    (
        *around_compile(_compile_later, "each compile becomes a job for the report's workers"),
        *calls.PATCHES,
        Patch(
            "triton.runtime.autotuner:Autotuner.run",
            around(_run_untimed),
            "every config is tried, whatever timer the program gave and whatever winner is stored",
            takes="self",
        ),
    ),
)


def listen(
    take: Callable[[Compile], bool],
    built: Callable[[Compile, int | None], object],
    *,
    executes: bool,
    describe: Callable[[Any, Any, dict[str, Any]], Compile] | None = None,
) -> None:
    """Call once Triton is imported. Unless the kernels execute, none is compiled in full."""
    if release.intel_backend() is None:
        apply(warp_queries.PATCHES)
    _listening.take, _listening.built, _listening.executes = take, built, executes
    _listening.describe = describe
    apply(TABLE.patches)


def listen_to_inductor() -> None:
    """Call once torch is imported."""
    patch_on_import(inductor.TABLE)
