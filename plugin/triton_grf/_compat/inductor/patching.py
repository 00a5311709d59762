"""Patches torch's modules as the program imports them, or warns that this torch is unknown."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..._core import log, simulation
from ..._patching.imports import when_imported
from ..._patching.patches import PatchTable, apply_on_import
from ..packages import has_intel_backend


def _warn(error: Exception) -> None:
    if has_intel_backend() or simulation.of_this_process():
        log.warn_once(
            f"this torch differs from those that the plugin knows ({error}), so its support for "
            "torch.compile is partial; upgrade triton-grf"
        )


def patch_on_import(table: PatchTable) -> None:
    """Apply each module's patches when it is imported, since importing Inductor takes seconds."""
    apply_on_import(table.patches, _warn)


def configure(name: str, action: Callable[[Any], object]) -> None:
    """Use one of torch's own settings or registries, once the module `name` is imported."""

    def attempt(module: Any) -> None:
        try:
            action(module)
        except AttributeError as error:
            _warn(error)

    when_imported(name, attempt)
