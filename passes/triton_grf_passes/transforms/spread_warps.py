"""`spread-warps`: give columns to the warps that have no rows left.

Where a kernel has several dots, Intel's backend up to 3.8 lines all its warps up along the rows. A
DPAS instruction takes 8 rows, so beyond one warp for every 8 the rest only repeat the others' work,
and each still holds all the columns. This pass redefines the DPAS layouts, as later backends do
themselves, and then orders the memory accesses. In a kernel with no dot, it redefines the blocked
layouts whose lanes repeat rows.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..ir.edit import set_layout
from ..ir.effects import LOADS, is_elementwise
from ..ir.layouts import Layout, LayoutError, layout_of
from ..ir.model import Module
from ..ir.passes import Pass
from ..ir.types import Type
from .barriers import OrderAccesses
from .repeated_rows import spread_blocked_layouts
from .transposed import spread_bases, transposed_layouts

_ALIAS = re.compile(r"#\w+\b(?!\.)")
_KIND = re.compile(r"#\w+\.(\w+)")
# The fields of these layouts are never derived from those of a DPAS layout.
_INDEPENDENT_KINDS = frozenset("blocked slice dot_op dpas swizzled_shared shared_memory".split())
# These ops are valid with any DPAS layout.
_LAYOUT_AGNOSTIC = frozenset(
    """tt.splat tt.broadcast tt.expand_dims tt.bitcast tt.dot tt.reduce tt.store ttg.convert_layout
    ttg.local_alloc ttg.local_load ttg.local_store triton_intel_gpu.prefetch ttig.prefetch
    tt.descriptor_store tt.trans tt.make_range tt.func scf.for scf.if scf.yield""".split()
)


class SpreadWarps(Pass):
    """Divide the columns among the warps that would only repeat other warps' rows."""

    name = "spread-warps"

    def run(self, module: Module) -> None:
        if isinstance(changes := new_layouts(module), SkipReason):
            module.remarks.append(f"{self.name} changed nothing: {changes.text}")
            return
        for alias, layout in changes.items():
            set_layout(module, alias, layout)
        OrderAccesses().run(module)


@dataclass(frozen=True)
class SkipReason:
    """Why the pass leaves a module as it is."""

    text: str
    # True if warps may be left repeating each other's work.
    is_obstacle: bool = True


def new_layouts(module: Module) -> dict[str, Layout] | SkipReason:
    """Each layout that the pass would change, by its alias."""
    dots = [v.type for op in module.kernel().walk() if op.name == "tt.dot" for v in op.results]
    try:
        return _new_dpas_layouts(module, dots) if dots else _new_blocked_layouts(module)
    except LayoutError as error:
        return SkipReason(str(error))


def _new_blocked_layouts(module: Module) -> dict[str, Layout] | SkipReason:
    if not (changes := spread_blocked_layouts(module)):
        return SkipReason("no lane repeats another's row", is_obstacle=False)
    # The layouts on the two sides of a transpose mirror each other.
    safe_ops = _LAYOUT_AGNOSTIC - {"tt.trans"} | {"tt.assert"}
    if obstacle := _first_obstacle(module, set(changes), set(), safe_ops):
        return SkipReason(f"{obstacle} may depend on the rows' layout")
    return changes


def _new_dpas_layouts(module: Module, dots: list[Type]) -> dict[str, Layout] | SkipReason:
    if all(layout_of(dot.layout, module.aliases).kind == "blocked" for dot in dots):
        return SkipReason("no dot uses DPAS", is_obstacle=False)
    if any(len(dot.shape) != 2 for dot in dots):
        return SkipReason("a dot is batched")
    layouts = module.layouts("dpas")
    if any(dot.layout not in layouts for dot in dots):
        return SkipReason("a dot's layout is not a DPAS layout")
    warps = {alias: layout.numbers("warpsPerCTA", 2) for alias, layout in layouts.items()}
    stacked = {alias: layout.numbers("repCluster", 2)[0] for alias, layout in layouts.items()}
    rows = max(dot.shape[0] for dot in dots)
    # For each layout that has all its warps down the rows, how many have rows of their own.
    busy = {
        alias: max(1, rows // layout.numbers("repeatCount", 1)[0])
        for alias, layout in layouts.items()
        if warps[alias][1] == 1
    }
    spare = [alias for alias in busy if warps[alias][0] > busy[alias]]
    if any(dot.layout not in busy for dot in dots):
        return SkipReason("Triton has already shared out a dot's columns", is_obstacle=bool(spare))
    if not spare:
        return SkipReason("every warp has rows of its own", is_obstacle=False)
    transposed = transposed_layouts(module, busy)
    if transposed is None or any(stacked[use.dpas] != 1 for use in transposed.values()):
        return SkipReason("a transpose could not follow the new layout")
    if obstacle := _first_obstacle(module, set(busy), set(transposed), _LAYOUT_AGNOSTIC):
        return SkipReason(f"{obstacle} may depend on the dots' layout")
    changes = {}
    for alias in spare:
        grid = [busy[alias], warps[alias][0] // busy[alias]]
        # Triton derives the shapes of A, B and C from the other fields.
        derived = dict.fromkeys("ABC")
        changes[alias] = layouts[alias].replace(warpsPerCTA=grid, repCluster=[1, 1], **derived)
        (columns,) = layouts[alias].numbers("executionSize", 1)
        for name, use in transposed.items():
            if use.dpas == alias:
                linear = layout_of(name, module.aliases)
                changes[name] = spread_bases(linear, use, grid[0], grid[1], columns)
    return changes


def _first_obstacle(
    module: Module, changed: set[str], transposed: set[str], safe_ops: frozenset[str]
) -> str | None:
    """The first layout or op that a change of these layouts might make invalid."""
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
        is_safe = op.name in safe_ops or op.name in LOADS or is_elementwise(op)
        if not is_safe and derived.intersection(_ALIAS.findall(op.code)):
            return f"`{op.name}`"
    return None
