"""Replaces calls by the bodies of their functions."""

from __future__ import annotations

from .calls import operands
from .function import CALLEE, Block, Function, Phi, callee_of, definition, renamed


def _inline(caller: Function, label: str, index: int, callee: Function) -> None:
    call = caller.blocks[label].lines[index]
    after = caller.split_block(label, index + 1)
    opening = CALLEE.search(call)
    assert opening
    passed = operands(call[opening.end() : call.rindex(")")])
    names = {name: caller.fresh_name() for name in (*callee.blocks, *callee.sources(callee.blocks))}
    names |= {own.name: given.name for own, given in zip(callee.parameters, passed, strict=True)}
    caller.blocks[label].lines[index:] = [f"  br label {names[callee.entry]}"]
    for own_label, block in callee.blocks.items():
        lines = [renamed(line, names) for line in block.lines]
        phis = [
            Phi(
                names[phi.name],
                phi.kind,
                {names[source]: renamed(value, names) for source, value in phi.incoming.items()},
            )
            for phi in block.phis
        ]
        caller.blocks[names[own_label]] = Block(phis, lines)
    last = caller.blocks[names[next(reversed(callee.blocks))]]
    last.lines = [f"  br label {after}"]
    if result := definition(call)[0]:
        last.phis[0].name = result


def inline(caller: Function, callees: dict[str, Function]) -> None:
    """At any depth. The lines keep their own function's debug locations, which LLVM refuses."""
    for callee in callees.values():
        callee.join_returns()
    while calls := [
        (label, index, callees[name])
        for label, block in caller.blocks.items()
        for index, name in enumerate(map(callee_of, block.lines))
        if name in callees
    ]:
        for call in reversed(calls):
            _inline(caller, *call)
