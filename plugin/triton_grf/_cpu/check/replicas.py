"""Finds the loads of which some warps get a copy that nothing uses.

A tensor that is too small for its warps is loaded by all of them and stored by the first. So an
update in place races on paper, and matters only if a copy reaches another warp's own results.
"""

from __future__ import annotations

import re
from collections import defaultdict

from triton_grf_passes import IRError, Module, Op, Value, parse

from .state import MOST_WARPS

_ACCUMULATOR = 2
# How many of an op's first operands decide control flow.
_DECIDING_OPERANDS = {"scf.for": 3, "scf.if": 1, "scf.condition": 1, "cf.cond_br": 1}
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


def _symbol(op: Op) -> str:
    """The function that `op` defines or calls, in custom or generic form."""
    return str(_SYMBOL.findall(op.code)[0].strip('"'))


def _receivers(owner: Op, op: Op, functions: dict[str, Op]) -> list[list[Value]] | None:
    """The lists of values that take over the last operands of `op`, if it only passes them on."""
    if op.name == "tt.call":
        callee = functions.get(_symbol(op))
        return [callee.regions[0][0].arguments] if callee else None
    if op.name == "tt.return" and owner.name == "tt.func":
        calls = (each for function in functions.values() for each in function.walk())
        name = _symbol(owner)
        return [each.results for each in calls if each.name == "tt.call" and _symbol(each) == name]
    if op.name in ("cf.br", "cf.cond_br"):
        region = next(each for each in owner.regions if any(op in block.ops for block in each))
        blocks = {name: block for block in region for name in _LABEL.findall(block.label)}
        return [[each for name in _TARGET.findall(op.code) for each in blocks[name].arguments]]
    if op.name == "scf.condition":
        return [owner.results, owner.regions[1][0].arguments]
    if op.name in ("scf.yield", "scf.for", "scf.while"):
        loop = owner if op.name == "scf.yield" else op
        entry = loop.regions[0][0].arguments
        return [entry] if loop.name == "scf.while" else [entry, loop.results]
    return None


def _copies(module: Module, value: Value) -> int | None:
    return _copying_warps(module, value.type.layout, value.type.shape)


def _spread_over(op: Op, operand: Value) -> Value | None:
    """The tensor to whose every part `op` applies the operand: a block's offset is one such."""
    if op.name != "tt.broadcast" and operand.type.shape:
        return None
    return next((each for each in (*op.results, *op.operands) if each.type.shape), None)


def _needed_warps(module: Module) -> dict[Value, int]:
    """For each value, the bits of a warp's number for which its copy matters.

    That is all if it decides control flow, and else those that own a part of what it spreads to.
    """
    needed: dict[Value, int] = defaultdict(int)
    made_from: dict[Value, list[Value]] = defaultdict(list)
    functions = {_symbol(op): op for op in module.walk() if op.name == "tt.func" and op.regions}
    for owner in module.walk():
        for op in (inner for block in owner.blocks() for inner in block.ops):
            receivers = _receivers(owner, op, functions)
            for index, operand in enumerate(op.operands):
                is_factor = op.name == "tt.dot" and index != _ACCUMULATOR
                results, from_end = op.results, index - len(op.operands)
                if is_factor or index < _DECIDING_OPERANDS.get(op.name, 0):
                    needed[operand] = MOST_WARPS
                elif receivers is not None:
                    results = [each[from_end] for each in receivers if len(each) >= -from_end]
                elif tensor := _spread_over(op, operand):
                    needed[operand] |= MOST_WARPS & ~(_copies(module, tensor) or 0)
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
