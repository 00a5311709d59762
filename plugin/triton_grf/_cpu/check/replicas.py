"""Finds the loads of which some warps get a copy that nothing uses.

A tensor that is too small for its warps is loaded by all of them and stored by the first. So an
update in place races on paper, and matters only if a copy reaches another warp's own results.
"""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator

from triton_grf_passes import IRError, Module, Op, Value, parse

from .state import MOST_WARPS

_SPREADING = ("tt.splat", "tt.broadcast")
_DECIDING = ("scf.if", "scf.condition")
_ACCUMULATOR = 2
# How many of an op's first operands decide control flow, where not all do.
_DECIDING_OPERANDS = {"scf.for": 3, "cf.cond_br": 1}
_SYMBOL = re.compile(r'(?:@|sym_name = )("[^"]*"|[\w$.]+)')
_TARGET = re.compile(r"\^[\w$.-]+")
_LABEL = re.compile(rf"^\s*({_TARGET.pattern})", re.MULTILINE)


def _numbers(layout: str, field: str) -> list[int]:
    found = re.search(rf"{field} = \[([\d, ]*)\]", layout)
    return [int(number) for number in found[1].split(",")] if found else []


def _copying_warps(module: Module, layout: str, shape: tuple[int, ...]) -> int | None:
    """The bits of a warp's number that do not change which elements it holds, if that is known."""
    layout = module.aliases.get(layout, layout)
    if sliced := re.fullmatch(r"#\w+\.slice<\{dim = (\d+), parent = (.*)\}>", layout):
        dim = int(sliced[1])
        return _copying_warps(module, sliced[2], (*shape[:dim], 1, *shape[dim:]))
    if not re.match(r"#\w+\.blocked<", layout):
        return None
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


def _symbol(op: Op) -> str:
    """The function that `op` defines or calls, in custom or generic form."""
    return str(_SYMBOL.findall(op.code)[0].strip('"'))


def _handed_over(module: Module) -> Iterator[tuple[Value, Value]]:
    """Each value that a call, a return or a jump passes on, with the one that receives it."""
    functions = {_symbol(op): op for op in module.walk() if op.name == "tt.func" and op.regions}
    for region in (region for owner in module.walk() for region in owner.regions):
        labelled = {name: block for block in region for name in _LABEL.findall(block.label)}
        for op in (op for block in region for op in block.ops):
            if op.name == "tt.call" and (callee := functions.get(_symbol(op))):
                yield from zip(op.operands, next(callee.blocks()).arguments, strict=True)
                for leaving in (each for each in callee.walk() if each.name == "tt.return"):
                    yield from zip(leaving.operands, op.results, strict=True)
            elif op.name in ("cf.br", "cf.cond_br"):
                targets = (labelled[name].arguments for name in _TARGET.findall(op.code))
                passed = op.operands[_DECIDING_OPERANDS.get(op.name, 0) :]
                yield from zip(passed, itertools.chain(*targets), strict=True)


def _copies(module: Module, value: Value) -> int | None:
    return _copying_warps(module, value.type.layout, value.type.shape)


def _needed_warps(module: Module) -> dict[Value, int]:
    """For each value, the bits of a warp's number for which its copy matters.

    That is all if it decides control flow, and else those that own a part of what it spreads to.
    """
    needed: dict[Value, int] = defaultdict(int)
    made_from: dict[Value, list[Value]] = defaultdict(list)
    for source, receiver in _handed_over(module):
        made_from[receiver].append(source)
    for owner in module.walk():
        for op in (inner for block in owner.blocks() for inner in block.ops):
            for index, operand in enumerate(op.operands):
                decides = op.name in _DECIDING or index < _DECIDING_OPERANDS.get(op.name, 0)
                is_factor = op.name == "tt.dot" and index != _ACCUMULATOR
                results = [] if op.name == "tt.call" else op.results
                if decides or is_factor:
                    needed[operand] = MOST_WARPS
                elif op.name in _SPREADING:
                    copying = _copies(module, results[0]) or 0
                    needed[operand] |= MOST_WARPS & ~copying
                elif op.name in ("scf.yield", "scf.for", "scf.while"):
                    loop = owner if op.name == "scf.yield" else op
                    results = _carried(loop, index - len(op.operands))
                for result in results:
                    made_from[result].append(operand)
    pending = list(needed)
    while pending:
        value = pending.pop()
        grown = [source for source in made_from[value] if needed[value] & ~needed[source]]
        for source in grown:
            needed[source] |= needed[value]
        pending += grown
    return needed


def spare_warps(ttgir: str) -> dict[tuple[str, int], int]:
    """`Site.spare_warps` for each file and line that has a load."""
    try:
        module = parse(ttgir)
    except IRError:
        return {}
    needed, spare = _needed_warps(module), defaultdict[tuple[str, int], int](int)
    for op in module.walk():
        if re.fullmatch(r"tt\.\w*load", op.name) and (place := module.source_of(op)):
            value = op.results[0]
            copying = _copies(module, value)
            spare[place] |= (MOST_WARPS if copying is None else copying) & ~needed[value]
    return dict(spare)
