"""Names `--any-device` in the errors with which code for another vendor's GPU fails."""

from __future__ import annotations

from typing import Any

from ..._core.simulation import ANY_DEVICE_HINT
from ..._patching.patches import Patch, PatchTable, around


def _with_hint(function: Any, *args: Any, **kwargs: Any) -> Any:
    try:
        return function(*args, **kwargs)
    except (AssertionError, RuntimeError, ValueError) as error:
        if ANY_DEVICE_HINT in str(error):
            raise
        raise type(error)(f"{error}. {ANY_DEVICE_HINT}") from None


def table(absent: str = "cuda") -> PatchTable:
    patches = (
        Patch(f"torch.{absent}:{name}", around(_with_hint), "its error names `--any-device`")
        for name in ("_lazy_init", "_get_device_index", "Event.__new__", "Stream.__new__")
    )
    return PatchTable(
        "Torch's module for the other vendor's GPUs, without `--any-device`", tuple(patches)
    )
