"""Replaces calls by the bodies of their functions."""

from __future__ import annotations

from .function import Block, Function, Phi
from .instruction import rename


def _inline(caller: Function, label: str, index: int, callee: Function) -> None:
    call = caller.blocks[label].instructions[index]
    after = caller.split_block(label, index + 1)
    names = {name: caller.fresh_name() for name in (*callee.blocks, *callee.sources())}
    names |= {
        own.name: each.name for own, each in zip(callee.parameters, call.operands, strict=True)
    }
    del caller.blocks[label].instructions[index]
    caller.blocks[label].terminate(f"br label {names[callee.entry]}")
    for own_label, block in callee.blocks.items():
        copy = caller.blocks[names[own_label]] = Block([], [])
        copy.instructions += (each.renamed(names) for each in block.instructions)
        for phi in block.phis:
            incoming = {
                names[source]: rename(value, names) for source, value in phi.incoming.items()
            }
            copy.phis.append(Phi(names[phi.name], phi.type, incoming))
    # The last block has the callee's one return.
    copy.terminate(f"br label {after}")
    if call.result:
        copy.phis[0].name = call.result


def inline(caller: Function, callees: dict[str, Function]) -> None:
    """Inline at any depth. The copies keep the callee's debug locations, which LLVM refuses."""
    for callee in callees.values():
        callee.join_returns()
    while calls := [
        (label, index, callees[each.callee])
        for label, block in caller.blocks.items()
        for index, each in enumerate(block.instructions)
        if each.callee in callees
    ]:
        for call in reversed(calls):
            _inline(caller, *call)
