"""A compile made ahead of the launch that needs it. Its only effect is on the search's cache.

The front end runs the user's Python, so it runs on the user's thread. The later stages are
functions of its IR, and may run on any thread. Triton's cache is only read: its key does not cover
what a hook can change, so only a real compile may fill it.
"""

from __future__ import annotations

import functools
import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ...._core import context
from ...._patching.patches import Patch, PatchTable, apply
from .. import refusals
from ..architecture import device_of
from ..cache_records import is_bypassed
from ..load import ahead as driver_ahead
from ..metadata import DECISION_KEY, DEFERRED_KEY, builds_in, was_interrupted
from ..pipeline import Pipeline, has_stock_stages
from . import screen


def _print_in_real_compiles(functions: dict[Any, Callable[..., Any]]) -> dict[Any, Any]:
    def unless_ahead(run: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return None if context.current().is_ahead else run(*args, **kwargs)

    printing = (each for each in functions if getattr(each, "__name__", "") == "static_print")
    return functions | {each: functools.partial(unless_ahead, functions[each]) for each in printing}


TABLE = PatchTable(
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

    apply(TABLE.patches)


def is_possible() -> bool:
    """The user's hooks and overriding files must see only real compiles."""
    return has_stock_stages()


def _tritons_key(source: Any, backend: Any, options: Any, variables: dict[str, str]) -> str:
    """The key of this compile in Triton's cache. A wrong key would only cost a needless compile."""
    from triton.compiler import compiler
    from triton.runtime import cache

    if hasattr(cache, "get_cache_key"):
        key = cache.get_cache_key(source, backend, options, variables)
    else:
        parts = source.hash(), backend.hash(), options.hash(), str(sorted(variables.items()))
        key = "-".join((compiler.triton_key(), *parts))
    return hashlib.sha256(key.encode()).hexdigest()


class AheadCompile(Pipeline):
    """Only `estimate` and `finish` may be called on another thread than the user's."""

    def __init__(self, source: Any, target: Any, options: dict[str, Any]) -> None:
        super().__init__(source, target, options)
        self.key = _tritons_key(source, self.backend, self.options, self.variables)
        self.is_overridden = bool(getattr(self.options, "ir_override", None))
        _quieten_front_end()

    def _cached_files(self) -> dict[str, str]:
        from triton.runtime.cache import get_cache_manager

        name = f"{self.source.name[:150]}.json"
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

    def estimate(self) -> int:
        """Lower the kernel to TTGIR, and estimate the fewest bytes that it will spill."""
        while next(iter(self.stages)) != "llir":
            self.run_next_stage()
        return screen.least_spill_bytes(self.output, self.backend, self.options)

    def finish(self, gpu: str | None) -> None:
        """Run the remaining stages, and the driver's builds for the GPU with that identity."""
        while self.stages:
            self.run_next_stage()
        if gpu and DEFERRED_KEY in self.metadata and self._fits_shared_memory():
            driver_ahead.build(SimpleNamespace(**self.metadata), self.output, gpu)

    def _fits_shared_memory(self) -> bool:
        device, _ = device_of(self.backend)
        return device is not None and self.metadata["shared"] <= device.shared_memory_bytes

    def spill_bytes(self, device_index: int | None) -> int | None:
        """The spill of the build that the policy keeps. None if it is unknown or cannot launch."""
        from ..load.driver_builds import measure

        if not self._fits_shared_memory() or was_interrupted(builds_in(self.metadata)):
            return None
        if DEFERRED_KEY in self.metadata and device_index is not None:
            return measure(SimpleNamespace(**self.metadata), self.output, device_index)
        return self.metadata.get(DECISION_KEY, {}).get("spill_bytes")
