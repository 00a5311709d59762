"""A compile made ahead of the launch that needs it. All that it leaves is in the search's cache.

The front end runs the program's Python, so it runs on the program's thread. What follows is a
function of its IR, and may run on any. Triton's cache is only read: its key does not cover what a
hook can change, so only a real compile may fill it.
"""

from __future__ import annotations

import functools
import hashlib
import inspect
import json
import os
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ...._core import once
from ...._patching.patches import Layer, Patch, apply
from .. import refusals
from ..architecture import device_of
from ..fit import warp_queries
from ..load import ahead as driver_ahead
from ..metadata import DECISION_KEY, PLAN_KEY
from ..modules import new_context
from ..notes import is_bypassed
from . import screen


def _print_in_real_compiles(functions: dict[Any, Callable[..., Any]]) -> dict[Any, Any]:
    def unless_ahead(run: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return None if once.is_ahead() else run(*args, **kwargs)

    printing = (each for each in functions if getattr(each, "__name__", "") == "static_print")
    return functions | {each: functools.partial(unless_ahead, functions[each]) for each in printing}


LAYER = Layer(
    "Triton's front end, at the first compile ahead",
    (
        Patch(
            "triton.compiler.code_generator:CodeGenerator.statically_implemented_functions",
            _print_in_real_compiles,
            "`tl.static_print` prints once, in the real compile",
            optional=True,
        ),
    ),
)


@functools.cache
def _quieten_front_end() -> None:
    import triton.compiler.code_generator  # noqa: F401

    apply(LAYER.patches)


def is_possible() -> bool:
    """False while the program has code or files of its own among Triton's stages."""
    import triton

    from ..release import intel_backend

    runtime = getattr(getattr(triton, "knobs", None), "runtime", None)
    return not (
        getattr(runtime, "add_stages_inspection_hook", None)
        or getattr(intel_backend(), "instrumentation", None)
        or os.environ.get("TRITON_KERNEL_OVERRIDE", "0") not in ("", "0")
    )


def _tritons_key(source: Any, backend: Any, options: Any, variables: dict[str, str]) -> str:
    """A wrong one would cost a needless compile, and nothing else."""
    from triton.compiler import compiler
    from triton.runtime import cache

    if hasattr(cache, "get_cache_key"):
        key = cache.get_cache_key(source, backend, options, variables)
    else:
        parts = source.hash(), backend.hash(), options.hash(), str(sorted(variables.items()))
        key = "-".join((compiler.triton_key(), *parts))
    return hashlib.sha256(key.encode()).hexdigest()


class Compile:
    """Takes the arguments of `triton.compile`. But for `finish`, it is for the program's thread."""

    def __init__(self, source: Any, target: Any, options: dict[str, Any]) -> None:
        from triton._C.libtriton import get_cache_invalidating_env_vars
        from triton.compiler import make_backend

        self._source, self.backend = source, make_backend(target)
        self._options = self.backend.parse_options({**options, **source.parse_options()})
        self._variables = get_cache_invalidating_env_vars()
        self.key = _tritons_key(source, self.backend, self._options, self._variables)
        self.is_overridden = bool(getattr(self._options, "ir_override", None))
        self._stages: list[tuple[str, Callable[..., Any]]] = []
        # The output of the last stage that has run, and in the end the binary.
        self.output: Any = None
        self.metadata: dict[str, Any] = {}

    def _cached_files(self) -> dict[str, str]:
        from triton.runtime.cache import get_cache_manager

        name = f"{self._source.name[:150]}.json"
        return ({} if is_bypassed() else get_cache_manager(self.key).get_group(name)) or {}

    def is_refused(self) -> bool:
        return refusals.is_remembered(self.key)

    def is_cached(self) -> bool:
        return bool(self._cached_files())

    def read_cached(self) -> bool:
        """Take the result from Triton's cache, if it is there."""
        files = {Path(name).suffix: Path(path) for name, path in self._cached_files().items()}
        if files:
            stored = json.loads(files[".json"].read_bytes())
            self.metadata = {**stored, "target": self.backend.target}
            self.output = files[".spv"].read_bytes()
        return bool(files)

    def run_front_end(self) -> None:
        import triton

        _quieten_front_end()
        source, backend, options = self._source, self.backend, self._options
        stages: dict[str, Callable[..., Any]] = {}
        backend.add_stages(
            stages, options, *([source.language] if hasattr(source, "language") else [])
        )
        self._stages = list(stages.items())
        self.metadata = {"target": backend.target, **vars(options), **self._variables}
        self.metadata["triton_version"] = triton.__version__
        context = new_context(backend)
        given = options, backend.get_codegen_implementation(options), backend.get_module_map()
        takes_target = "target" in inspect.signature(source.make_ir).parameters
        self.output = source.make_ir(*([backend.target] if takes_target else []), *given, context)
        self.output.context = context
        warp_queries.mark(self.output)
        warp_queries.forget()

    def estimate(self) -> int:
        """Lower it to TTGIR. Returns the least that it will spill."""
        self._run_stages(until="llir")
        return screen.least_spill_bytes(self.output, self.backend, self._options)

    def _run_stages(self, until: str | None = None) -> None:
        while self._stages and self._stages[0][0] != until:
            self.output = self._stages.pop(0)[1](self.output, self.metadata)

    def finish(self, gpu: str | None) -> None:
        """Run the remaining stages, and the driver's builds for the GPU with that identity."""
        self._run_stages()
        if gpu and PLAN_KEY in self.metadata and self._fits_shared_memory():
            driver_ahead.build(SimpleNamespace(**self.metadata), self.output, gpu)

    def _fits_shared_memory(self) -> bool:
        device, _ = device_of(self.backend)
        return device is not None and self.metadata["shared"] <= device.shared_memory_bytes

    def spill_bytes(self, device_index: int | None) -> int | None:
        """Of the build that the policy keeps. None if that cannot be launched, or is not known."""
        from ..load.driver_builds import measure

        if not self._fits_shared_memory():
            return None
        if PLAN_KEY in self.metadata and device_index is not None:
            return measure(SimpleNamespace(**self.metadata), self.output, device_index)
        return self.metadata.get(DECISION_KEY, {}).get("spill_bytes")
