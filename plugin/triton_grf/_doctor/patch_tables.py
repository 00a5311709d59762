"""Every attribute of another package that the plugin replaces, and why."""

from __future__ import annotations

import importlib
import json
import pkgutil
from collections.abc import Iterator
from typing import Any

from .._core.devices import require_device
from .._core.errors import ToolError
from .._core.record import SCHEMA
from .._patching.patches import Layer

_ROOT = __name__.partition(".")[0]
_OWNERS_ROOMS = ("_compat.triton", "_compat.inductor")
_TOOLS_ROOMS = ("_compat.offline", "_compat.probe", "_cpu", "_report")


def _layers_in(rooms: tuple[str, ...]) -> Iterator[Layer]:
    for room in (importlib.import_module(f"{_ROOT}.{name}") for name in rooms):
        for found in pkgutil.walk_packages(room.__path__, f"{room.__name__}."):
            if layer := getattr(importlib.import_module(found.name), "LAYER", None):
                yield layer


def _tools_layers() -> Iterator[Layer]:
    """Two of them are made for a device. Unlike the owner's, these import torch and Triton."""
    try:
        from .._compat.offline.inductor import attach
        from .._compat.offline.torch import runtime

        yield from _layers_in(_TOOLS_ROOMS)
    except ImportError as error:
        raise ToolError(f"the tools' patches cannot be listed ({error}): install it") from None
    yield runtime.layer(require_device("bmg"))
    yield attach.layer(require_device("bmg"), executes=True)


def tables(*, of_tools: bool) -> list[dict[str, Any]]:
    """The layers of a GPU owner's process, or those that `run`, `report` and `compare` add."""
    layers = _tools_layers() if of_tools else _layers_in(_OWNERS_ROOMS)
    return [
        {
            "title": layer.title,
            "patches": [
                {"target": patch.target, "reason": patch.reason, "optional": patch.optional}
                for patch in layer.patches
            ],
        }
        for layer in {layer.title: layer for layer in layers}.values()
    ]


def as_json(layers: list[dict[str, Any]]) -> str:
    return json.dumps({"schema": SCHEMA, "layers": layers}, indent=1)


def as_text(layers: list[dict[str, Any]]) -> str:
    lines = []
    for layer in layers:
        lines.append(f"\n{layer['title']} ({len(layer['patches'])})")
        for patch in layer["patches"]:
            lines.append(f"  {patch['target']}{' (where it exists)' * patch['optional']}")
            lines.append(f"      {patch['reason']}")
    return "\n".join(lines).lstrip()
