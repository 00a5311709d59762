"""Finds the loads of which some warps get a copy that nothing uses.

A tensor that is too small for its warps is loaded by all of them and stored by the first. So an
update in place races on paper, and matters only if a copy reaches another warp's own results.
"""

from __future__ import annotations

import re
from collections import defaultdict

from triton_grf_passes import IRError, Module, Op, Value, parse

from .state import MOST_WARPS

_SPREADING = frozenset("tt.splat tt.broadcast tt.call scf.if scf.condition cf.cond_br".split())
_ACCUMULATOR = 2
_LOOP_BOUNDS = 3


def _numbers(layout: str, field: str) -> list[int]:
    found = re.search(rf"{field} = \[([\d, ]*)\]", layout)
    return [int(number) for number in found[1].split(",")] if found else []


def _copying_warps(module: Module, layout: str, shape: tuple[int, ...]) -> int:
    """The bits of a warp's number that do not change which elements it holds; all, if unknown."""
    layout = module.aliases.get(layout, layout)
    if sliced := re.fullmatch(r"#\w+\.slice<\{dim = (\d+), parent = (.*)\}>", layout):
        dim = int(sliced[1])
        return _copying_warps(module, sliced[2], (*shape[:dim], 1, *shape[dim:]))
    if not re.match(r"#\w+\.blocked<", layout):
        return MOST_WARPS
    sizes, lanes, warps = (
        _numbers(layout, field) for field in ("sizePerThread", "threadsPerWarp", "warpsPerCTA")
    )
    bits, below = 0, 1
    for dim in _numbers(layout, "order"):
        needed = min(warps[dim], max(1, shape[dim] // (sizes[dim] * lanes[dim])))
        bits |= (warps[dim] - needed) * below
        below *= warps[dim]
    return bits


def _carried(owner: Op, from_end: int) -> list[Value]:
    """The result and block arguments that stand for one loop-carried or yielded value."""
    groups = [owner.results, *(block.arguments for block in owner.blocks())]
    return [group[from_end] for group in groups if len(group) >= -from_end]


def _spreading_values(module: Module) -> set[Value]:
    """Values that decide control flow, or reach elements that other warps own."""
    spreading: list[Value] = []
    made_from: dict[Value, list[Value]] = defaultdict(list)
    for owner in module.walk():
        for op in (inner for block in owner.blocks() for inner in block.ops):
            for index, operand in enumerate(op.operands):
                is_bound = op.name == "scf.for" and index < _LOOP_BOUNDS
                is_factor = op.name == "tt.dot" and index != _ACCUMULATOR
                results = op.results
                if op.name in _SPREADING or is_bound or is_factor:
                    spreading.append(operand)
                elif op.name in ("scf.yield", "scf.for", "scf.while"):
                    loop = owner if op.name == "scf.yield" else op
                    results = _carried(loop, index - len(op.operands))
                for result in results:
                    made_from[result].append(operand)
    found = set(spreading)
    while spreading:
        new = set(made_from[spreading.pop()]) - found
        found |= new
        spreading += new
    return found


def spare_warps(ttgir: str) -> dict[tuple[str, int], int]:
    """`Site.spare_warps` for each file and line that has a load."""
    try:
        module = parse(ttgir)
    except IRError:
        return {}
    spreading, spare = _spreading_values(module), defaultdict[tuple[str, int], int](int)
    for op in module.walk():
        if re.fullmatch(r"tt\.\w*load", op.name) and (place := module.source_of(op)):
            value = op.results[0]
            copying = _copying_warps(module, value.type.layout, value.type.shape)
            spare[place] |= 0 if value in spreading else copying
    return dict(spare)
