"""The linear layouts that are transposes of DPAS layouts, and must follow them when those change.

After triton-xpu 3.3 the other side of a `tt.trans` is written out as bases: for each bit of a
register's, lane's or warp's number, the step that it makes in the tensor.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from dataclasses import dataclass

from ..ir.model import Module

_LINEAR = re.compile(
    r"#ttg\.linear<\{register = (?P<register>\[[][\d, ]*\]), lane = (?P<lane>\[[][\d, ]*\]), "
    r"warp = (?P<warp>\[[][\d, ]*\]), block = \[\]\}>"
)
_OPERAND = re.compile(r"#ttg\.dot_op<\{opIdx = (?P<index>[01]), parent = (?P<dpas>#\w+)\b.*")


@dataclass(frozen=True)
class Transposed:
    dpas: str
    # How many of the dot's columns it has, along its first axis. A left operand has none.
    columns: int


def transposed_layouts(module: Module, dpas: Collection[str]) -> dict[str, Transposed] | None:
    """By alias. None if a transpose has any other form, or two ask different things of one."""
    found: dict[str, Transposed] = {}
    for op in module.walk():
        if op.name != "tt.trans":
            continue
        sides = op.operands[0].type, op.results[0].type
        for own, other in (sides, sides[::-1]):
            operand = _OPERAND.fullmatch(module.aliases.get(own.layout or "", own.layout or ""))
            if (parent := operand["dpas"] if operand else own.layout) not in dpas:
                continue
            alias = other.layout or ""
            if len(own.shape) != 2 or not _LINEAR.fullmatch(module.aliases.get(alias, "")):
                return None
            is_left = operand is not None and operand["index"] == "0"
            use = Transposed(str(parent), 0 if is_left else own.shape[1])
            if found.setdefault(alias, use) != use:
                return None
    return found


def spread_bases(text: str, use: Transposed, *, down: int, across: int, tile_columns: int) -> str:
    """The layout once the warps are `down` by `across`, where they were all down the rows."""
    linear = _LINEAR.fullmatch(text)
    assert linear is not None, "`transposed_layouts` has matched it"
    registers, warps = json.loads(linear["register"]), json.loads(linear["warp"])
    tiles = sorted(base for base in registers if use.columns and base[0] >= tile_columns)
    bits = across.bit_length() - 1
    registers = [base for base in registers if base not in tiles] + tiles[bits:]
    warps = (tiles + [[0, 0]] * bits)[:bits] + warps[: down.bit_length() - 1]
    return (
        f"#ttg.linear<{{register = {registers}, lane = {linear['lane']}, warp = {warps}, "
        "block = []}>"
    )
