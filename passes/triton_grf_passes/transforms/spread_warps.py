"""`spread-warps`: give columns to the warps that have no rows left.

Where a kernel has several dots, Intel's backend up to 3.8 lines all its warps up along the rows. A
DPAS instruction takes 8 rows, so beyond one warp for every 8 the rest only repeat the others' work,
and each still holds all the columns. The DPAS layouts are redefined, and the accesses ordered.
Later backends share a dot's columns out by the same rule. In a kernel with no dot, the blocked
layouts whose lanes repeat rows are redefined instead.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import ClassVar

from ..ir.effects import LOADS, is_elementwise
from ..ir.model import Module
from ..ir.types import Type
from .base import Pass
from .order_accesses import OrderAccesses
from .repeated_rows import spread_blocked_layouts
from .transposed import spread_bases, transposed_layouts

_DPAS = re.compile(
    r"(?P<head>#\w+\.dpas<\{repeatCount = (?P<rows>[1-9]\d?), "
    r".*executionSize = (?P<columns>[1-9]\d?), .*)"
    r"warpsPerCTA = \[(?P<warps>[1-9]\d{0,3}), (?P<across>[1-9]\d{0,3})\], "
    r"repCluster = \[(?P<stacked>\d+), \d+\]"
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
    """Share the columns among the warps that would only repeat other warps' rows."""

    name: ClassVar[str] = "spread-warps"

    def run(self, module: Module) -> None:
        if isinstance(changes := _changes(module), Unspread):
            module.remarks.append(f"{self.name} changed nothing: {changes.reason}")
            return
        top = module.top()
        for alias, text in changes.items():
            old = f"{alias} = {module.aliases[alias]}"
            top.text[0] = top.text[0].replace(old, f"{alias} = {text}")
            module.aliases[alias] = text
        OrderAccesses().run(module)


@dataclass(frozen=True)
class Unspread:
    """Why the pass leaves a module as it is."""

    reason: str
    # Whether warps may be left repeating each other's work.
    is_obstacle: bool = True


def why_unspread(module: Module) -> Unspread | None:
    """None if the pass would change the module."""
    changes = _changes(module)
    return changes if isinstance(changes, Unspread) else None


def _changes(module: Module) -> dict[str, str] | Unspread:
    """The new text of each layout that changes, by its alias."""
    results = [op.results[0].type for op in module.kernel().walk() if op.name == "tt.dot"]
    return _dpas_changes(module, results) if results else _blocked_changes(module)


def _blocked_changes(module: Module) -> dict[str, str] | Unspread:
    if not (changes := spread_blocked_layouts(module)):
        return Unspread("no lane repeats another's row", is_obstacle=False)
    # The two sides of a transpose mirror each other.
    following = _FOLLOW_THE_LAYOUT - {"tt.trans"} | {"tt.assert"}
    if obstacle := _cannot_follow(module, set(changes), set(), following):
        return Unspread(f"{obstacle} may depend on the rows' layout")
    return changes


def _dpas_changes(module: Module, results: list[Type]) -> dict[str, str] | Unspread:
    layouts = {
        alias: found for alias, text in module.aliases.items() if (found := _DPAS.fullmatch(text))
    }
    if all(_kind_of(module, each.layout) == ["blocked"] for each in results):
        return Unspread("no dot uses DPAS", is_obstacle=False)
    if any(len(each.shape) != 2 for each in results):
        return Unspread("a dot is batched")
    if any(each.layout not in layouts for each in results):
        return Unspread("a dot's layout is not a DPAS layout of a known form")
    rows = max(result.shape[0] for result in results)
    layouts = {alias: layout for alias, layout in layouts.items() if layout["across"] == "1"}
    busy = {alias: max(1, rows // int(layout["rows"])) for alias, layout in layouts.items()}
    spare = [alias for alias, layout in layouts.items() if int(layout["warps"]) > busy[alias]]
    if any(each.layout not in layouts for each in results):
        return Unspread("Triton has already shared out a dot's columns", is_obstacle=bool(spare))
    if not spare:
        return Unspread("every warp has rows of its own", is_obstacle=False)
    transposed = transposed_layouts(module, layouts)
    if transposed is None or any(
        layouts[use.dpas]["stacked"] != "1" for use in transposed.values()
    ):
        return Unspread("a transpose could not follow the new layout")
    if obstacle := _cannot_follow(module, set(layouts), set(transposed), _FOLLOW_THE_LAYOUT):
        return Unspread(f"{obstacle} may depend on the dots' layout")
    changes = {}
    for alias in spare:
        layout, down = layouts[alias], busy[alias]
        across = int(layout["warps"]) // down
        # Triton works the remaining fields out from these.
        changes[alias] = f"{layout['head']}warpsPerCTA = [{down}, {across}], repCluster = [1, 1]}}>"
        shape = {"down": down, "across": across, "tile_columns": int(layout["columns"])}
        for linear, use in transposed.items():
            if use.dpas == alias:
                changes[linear] = spread_bases(module.aliases[linear], use, **shape)
    return changes


def _kind_of(module: Module, layout: str | None) -> list[str]:
    return _KIND.findall(module.aliases.get(layout or "", layout or ""))[:1]


def _cannot_follow(
    module: Module, changed: set[str], transposed: set[str], following: frozenset[str]
) -> str | None:
    """The first layout or op that might mind a change of these layouts."""
    derived = changed | transposed
    for alias, text in module.aliases.items():
        if derived.intersection(_ALIAS.findall(text)):
            derived.add(alias)
    ops = list(module.walk())
    written = [text for alias, text in module.aliases.items() if alias not in transposed]
    written += [op.code for op in ops]
    for kind in (kind for text in written for kind in _KIND.findall(text)):
        if kind not in _INDEPENDENT_KINDS:
            return f"a `{kind}` layout"
    for op in ops:
        follows = op.name in following or op.name in LOADS or is_elementwise(op)
        if not follows and derived.intersection(_ALIAS.findall(op.code)):
            return f"`{op.name}`"
    return None
