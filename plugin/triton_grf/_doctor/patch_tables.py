"""Renders the tables of patches as text and as JSON, for `doctor --patches`."""

from __future__ import annotations

import json

from .._core.record import SCHEMA
from .._patching.patches import Layer


def as_json(layers: list[Layer]) -> str:
    fields = ("target", "reason", "optional")
    tables = [
        {
            "title": layer.title,
            "patches": [{name: getattr(patch, name) for name in fields} for patch in layer.patches],
        }
        for layer in layers
    ]
    return json.dumps({"schema": SCHEMA, "layers": tables}, indent=1)


def as_text(layers: list[Layer]) -> str:
    lines = []
    for layer in layers:
        lines.append(f"\n{layer.title} ({len(layer.patches)})")
        for patch in layer.patches:
            lines.append(f"  {patch.target}{' (where it exists)' * patch.optional}")
            lines.append(f"      {patch.reason}")
    return "\n".join(lines).lstrip()
