"""`spread-warps`: give a dot's columns to the warps that have no rows left.

Where a kernel has several dots, Intel's backend lines all its warps up along the rows. A DPAS
instruction takes 8 rows, so beyond one warp for every 8 the rest only repeat the others' work, and
each still holds all the columns. The DPAS layouts are redefined, and the accesses ordered.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import ClassVar

from ..ir.effects import LOADS, is_elementwise
from ..ir.model import Module
from .base import Pass
from .order_accesses import OrderAccesses
from .transposed import spread_bases, transposed_layouts

_DPAS = re.compile(
    r"(?P<head>#\w+\.dpas<\{repeatCount = (?P<rows>[1-9]\d?), "
    r".*executionSize = (?P<columns>[1-9]\d?), .*)"
    r"warpsPerCTA = \[(?P<warps>[1-9]\d{0,3}), 1\], repCluster = \[(?P<stacked>\d+), \d+\]"
    r"(?:, [ABC] = \[\d+, \d+\])*\}>"
)
_ALIAS = re.compile(r"#\w+\b(?!\.)")
_KIND = re.compile(r"#\w+\.(\w+)")
# No other layout's fields are worked out from those of a DPAS layout.
_INDEPENDENT_KINDS = frozenset("blocked slice dot_op dpas swizzled_shared shared_memory".split())
# With any DPAS layout these need nothing of their neighbours' layouts, or say so in their types.
_FOLLOW_THE_LAYOUT = frozenset(
    """tt.splat tt.broadcast tt.expand_dims tt.bitcast tt.dot tt.reduce tt.store ttg.convert_layout
    ttg.local_alloc ttg.local_load ttg.local_store triton_intel_gpu.prefetch ttig.prefetch
    tt.descriptor_store tt.trans tt.make_range tt.func scf.for scf.if scf.yield""".split()
)


@dataclass(frozen=True)
class SpreadWarps(Pass):
    """Share a dot's columns among the warps that would only repeat other warps' rows."""

    name: ClassVar[str] = "spread-warps"

    def run(self, module: Module) -> None:
        if _spread(module):
            OrderAccesses().run(module)


def _spread(module: Module) -> bool:
    """Leaves the module as it is if every warp has rows of its own, or an op might mind."""
    layouts = {
        alias: found for alias, text in module.aliases.items() if (found := _DPAS.fullmatch(text))
    }
    results = [op.results[0].type for op in module.kernel().walk() if op.name == "tt.dot"]
    if not results or any(each.layout not in layouts or len(each.shape) != 2 for each in results):
        return False
    rows = max(result.shape[0] for result in results)
    transposed = transposed_layouts(module, layouts)
    if transposed is None or not _can_follow(module, set(layouts), set(transposed)):
        return False
    if any(layouts[use.dpas]["stacked"] != "1" for use in transposed.values()):
        return False
    changes = {}
    for alias, layout in layouts.items():
        warps, down = int(layout["warps"]), max(1, rows // int(layout["rows"]))
        if warps <= down:
            continue
        # Triton works the remaining fields out from these.
        tiling = f"warpsPerCTA = [{down}, {warps // down}], repCluster = [1, 1]"
        changes[alias] = f"{layout['head']}{tiling}}}>"
        shape = {"down": down, "across": warps // down, "tile_columns": int(layout["columns"])}
        for linear, use in transposed.items():
            if use.dpas == alias:
                changes[linear] = spread_bases(module.aliases[linear], use, **shape)
    top = module.top()
    for alias, text in changes.items():
        top.text[0] = top.text[0].replace(f"{alias} = {module.aliases[alias]}", f"{alias} = {text}")
        module.aliases[alias] = text
    return bool(changes)


def _can_follow(module: Module, dpas: set[str], transposed: set[str]) -> bool:
    derived = dpas | transposed
    for alias, text in module.aliases.items():
        if derived.intersection(_ALIAS.findall(text)):
            derived.add(alias)
    ops = list(module.walk())
    written = [text for alias, text in module.aliases.items() if alias not in transposed]
    written += [op.code for op in ops]
    if any(kind not in _INDEPENDENT_KINDS for text in written for kind in _KIND.findall(text)):
        return False
    return all(
        op.name in _FOLLOW_THE_LAYOUT or op.name in LOADS or is_elementwise(op)
        for op in ops
        if derived.intersection(_ALIAS.findall(op.code))
    )
