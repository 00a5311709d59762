"""The blocked layouts that have more lanes down the rows than their tensors have rows.

After 3.8 Intel's backend can give a whole row reduction the layout of its one-column result. Every
lane of the work-group then holds, and computes, the whole row.
"""

from __future__ import annotations

import re

from ..ir.model import Module

_PAIR = r"\[([1-9]\d{0,3}), ([1-9]\d{0,3})\]"
_BLOCKED = re.compile(
    rf"#ttg\.blocked<\{{sizePerThread = {_PAIR}, threadsPerWarp = {_PAIR}, "
    rf"warpsPerCTA = {_PAIR}, (order = \[\d, \d\])\}}>"
)


def spread_blocked_layouts(module: Module) -> dict[str, str]:
    """By alias, each such layout with its spare lanes, and then its spare warps, on the columns."""
    shapes: dict[str, tuple[int, ...]] = {}
    for op in module.walk():
        for each in (result.type for result in op.results):
            if len(each.shape) == 2 and each.layout:
                shapes[each.layout] = tuple(map(max, shapes.get(each.layout, (1, 1)), each.shape))
    changes = {}
    for alias, (rows, columns) in shapes.items():
        if found := _BLOCKED.fullmatch(module.aliases.get(alias, "")):
            height, width, *counts = map(int, found.groups()[:6])
            lanes, warps = counts[:2], counts[2:]
            rows_left, columns_left = (
                max(1, rows // height),
                columns // (width * lanes[1] * warps[1]),
            )
            for pair in (lanes, warps):
                moved = max(1, min(pair[0] // rows_left, columns_left))
                pair[:] = pair[0] // moved, pair[1] * moved
                rows_left, columns_left = max(1, rows_left // pair[0]), columns_left // moved
            if lanes + warps != counts:
                changes[alias] = (
                    f"#ttg.blocked<{{sizePerThread = {[height, width]}, threadsPerWarp = {lanes}, "
                    f"warpsPerCTA = {warps}, {found[7]}}}>"
                )
    return changes
