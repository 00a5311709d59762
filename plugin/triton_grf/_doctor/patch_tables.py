"""Renders the tables of patches as text and as JSON, for `doctor --patches`."""

from __future__ import annotations

import json

from .._core.record import SCHEMA
from .._patching.patches import PatchTable


def as_json(tables: list[PatchTable]) -> str:
    fields = ("target", "reason", "optional")
    listed = [
        {
            "title": table.title,
            "patches": [{name: getattr(patch, name) for name in fields} for patch in table.patches],
        }
        for table in tables
    ]
    return json.dumps({"schema": SCHEMA, "layers": listed}, indent=1)


def as_text(tables: list[PatchTable]) -> str:
    lines = []
    for table in tables:
        lines.append(f"\n{table.title} ({len(table.patches)})")
        for patch in table.patches:
            lines.append(f"  {patch.target}{' (where it exists)' * patch.optional}")
            lines.append(f"      {patch.reason}")
    return "\n".join(lines).lstrip()
