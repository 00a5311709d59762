"""Redefines the linear layouts that are transposes of DPAS layouts, when those change.

After triton-xpu 3.3, the other side of a `tt.trans` of a DPAS layout is written as a linear layout.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from ..ir.layouts import Layout, layout_of
from ..ir.model import Module


@dataclass(frozen=True)
class Transposed:
    # The alias of the DPAS layout.
    dpas: str
    # How many of the dot's columns lie along its first axis. A left operand has none.
    columns: int


def transposed_layouts(module: Module, dpas: Collection[str]) -> dict[str, Transposed] | None:
    """By alias. None if a transpose has another form, or two need different things of a layout."""
    linear, found = module.layouts("linear"), dict[str, Transposed]()
    for op in (op for op in module.walk() if op.name == "tt.trans"):
        sides = op.operands[0].type, op.results[0].type
        for own, other in (sides, sides[::-1]):
            layout = layout_of(own.layout, module.aliases)
            parent = layout.field("parent") if layout.kind == "dot_op" else own.layout
            if parent not in dpas:
                continue
            if len(own.shape) != 2 or other.layout not in linear:
                return None
            use = Transposed(parent, 0 if layout.fields.get("opIdx") == "0" else own.shape[1])
            if found.setdefault(other.layout, use) != use:
                return None
    return found


def spread_bases(
    linear: Layout, use: Transposed, down: int, across: int, tile_columns: int
) -> Layout:
    """The layout once the warps are `down` by `across`, where they were all down the rows."""
    registers, warps = linear.bases("register", 2), linear.bases("warp", 2)
    tiles = sorted(base for base in registers if use.columns and base[0] >= tile_columns)
    bits = across.bit_length() - 1
    return linear.replace(
        register=[base for base in registers if base not in tiles] + tiles[bits:],
        warp=(tiles + [[0, 0]] * bits)[:bits] + warps[: down.bit_length() - 1],
    )
