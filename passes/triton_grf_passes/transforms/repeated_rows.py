"""Redefines the blocked layouts that have more lanes down the rows than their tensors have rows.

After 3.8, Intel's backend can give a whole row reduction the layout of its one-column result. Every
lane of the work-group then holds, and computes, the whole row.
"""

from __future__ import annotations

from ..ir.layouts import Layout
from ..ir.model import Module


def spread_blocked_layouts(module: Module) -> dict[str, Layout]:
    """By alias, each such layout with its spare lanes, and then its spare warps, on the columns."""
    layouts, shapes = module.layouts("blocked"), dict[str, tuple[int, ...]]()
    for each in (result.type for op in module.walk() for result in op.results):
        if len(each.shape) == 2 and each.layout in layouts:
            shapes[each.layout] = tuple(map(max, shapes.get(each.layout, (1, 1)), each.shape))
    changes = {}
    for alias, (rows, columns) in shapes.items():
        fields = ("sizePerThread", "threadsPerWarp", "warpsPerCTA")
        (height, width), lanes, warps = (layouts[alias].numbers(name, 2) for name in fields)
        rows_left, columns_left = max(1, rows // height), columns // (width * lanes[1] * warps[1])
        for pair in (lanes, warps):
            moved = max(1, min(pair[0] // rows_left, columns_left))
            pair[:] = pair[0] // moved, pair[1] * moved
            rows_left, columns_left = max(1, rows_left // pair[0]), columns_left // moved
        changes[alias] = layouts[alias].replace(threadsPerWarp=lanes, warpsPerCTA=warps)
    return {alias: layout for alias, layout in changes.items() if layout != layouts[alias]}
