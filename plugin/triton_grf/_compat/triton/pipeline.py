"""Runs Triton's front end and stages one by one, as `triton.compile` would, but with no cache."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable
from typing import Any

from ..._core import context
from .fit import warp_queries
from .modules import new_context
from .release import intel_backend


def has_stock_stages() -> bool:
    """False while the user has a hook or overriding files among Triton's stages."""
    import triton

    runtime = getattr(getattr(triton, "knobs", None), "runtime", None)
    return not (
        getattr(runtime, "add_stages_inspection_hook", None)
        or getattr(intel_backend(), "instrumentation", None)
        or os.environ.get("TRITON_KERNEL_OVERRIDE", "0") not in ("", "0")
    )


class Pipeline:
    """Takes the arguments of `triton.compile`. The source is a function, not a file of IR."""

    def __init__(self, source: Any, target: Any, options: dict[str, Any]) -> None:
        from triton._C.libtriton import get_cache_invalidating_env_vars
        from triton.compiler import make_backend

        self.source, self.backend = source, make_backend(target)
        self.options = self.backend.parse_options({**options, **source.parse_options()})
        self.variables = get_cache_invalidating_env_vars()
        # Those that have not run yet, by the name of the IR that each gives.
        self.stages: dict[str, Callable[..., Any]] = {}
        # The output of the last stage that has run, and in the end the binary.
        self.output: Any = None
        self.metadata: dict[str, Any] = {}

    def run_front_end(self) -> None:
        """This runs the user's Python, so call it on the user's thread."""
        import triton

        source, backend, options = self.source, self.backend, self.options
        self.stages = {}
        language = [source.language] if hasattr(source, "language") else []
        backend.add_stages(self.stages, options, *language)
        self.metadata = {"target": backend.target, **vars(options), **self.variables}
        self.metadata["triton_version"] = triton.__version__
        mlir_context = new_context(backend)
        arguments = [options, backend.get_codegen_implementation(options), backend.get_module_map()]
        if "target" in inspect.signature(source.make_ir).parameters:
            arguments.insert(0, backend.target)
        with context.scope(reads_warp_count=False):
            self.output = source.make_ir(*arguments, mlir_context)
            self.output.context = mlir_context
            warp_queries.mark(self.output)

    def run_next_stage(self) -> str:
        """Returns the stage's name."""
        name = next(iter(self.stages))
        self.output = self.stages.pop(name)(self.output, self.metadata)
        return name
