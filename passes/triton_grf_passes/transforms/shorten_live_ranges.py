"""`shorten-live-ranges`: compute and load each tensor where it is first needed.

No op leaves its block, so none runs more often than it did. No load passes an op that may write
memory, and an unknown op counts as one. If there may have been a barrier between a load and the
next write, one stays there: without it, a warp could load after another had written.
"""

from __future__ import annotations

from ..ir.effects import LOADS, REGROUPINGS, VIEWS, is_elementwise
from ..ir.model import Block, Module, Op, Value
from ..ir.passes import Pass

_PURE = VIEWS | REGROUPINGS
_CONTROL = frozenset("scf.for scf.if scf.yield tt.reduce.return tt.scan.return".split())
# These write no global memory, but their lowering may go through shared memory and a barrier.
_MAY_SYNCHRONISE = frozenset("tt.reduce tt.scan tt.dot ttg.convert_layout".split())
# A row this long is spread over all the warps, so its reduction surely has a barrier.
_CROSS_WARP_ELEMENTS = 1024


class ShortenLiveRanges(Pass):
    """Move loads and arithmetic down to where their results are first needed."""

    name = "shorten-live-ranges"

    def run(self, module: Module) -> None:
        for op in list(module.kernel().walk()):
            if op.name == "tt.func" or op.name.startswith("scf."):
                for block in op.blocks():
                    _reorder(block)


def _is_pure(op: Op) -> bool:
    return op.name in _PURE or is_elementwise(op)


def _is_plain_load(op: Op) -> bool:
    return op.name in LOADS and "isVolatile = true" not in op.code


def _contains_only(op: Op, names: frozenset[str]) -> bool:
    return all(_is_pure(part) or _is_plain_load(part) or part.name in names for part in op.walk())


def _surely_synchronises(op: Op) -> bool:
    shape = op.operands[0].type.shape if op.name == "tt.reduce" and op.operands else ()
    return len(shape) == 1 and shape[0] >= _CROSS_WARP_ELEMENTS


def _fences(block: Block) -> set[Op]:
    """The ops that no load may pass."""
    fences, barrier_follows = set(), False
    for op in reversed(block.ops):
        if not _contains_only(op, _CONTROL | _MAY_SYNCHRONISE):
            fences.add(op)
            barrier_follows = False
        elif not barrier_follows and not _contains_only(op, _CONTROL):
            fences.add(op)
            barrier_follows = _surely_synchronises(op)
    return fences


def _reorder(block: Block) -> None:
    """Delay each movable op until an op that cannot move needs its result."""
    waiting: dict[Value, Op] = {}
    loads: list[Op] = []
    placed: list[Op] = []
    fences = _fences(block)

    def place(root: Op) -> None:
        """Append `root` after the waiting ops that it needs, depth first."""
        pending = [(root, False)]
        while pending:
            op, is_ready = pending.pop()
            if is_ready:
                placed.append(op)
            elif op is root or op.results[0] in waiting:
                for result in op.results:
                    waiting.pop(result, None)
                needs = [waiting[v] for part in op.walk() for v in part.operands if v in waiting]
                pending += [(op, True), *((need, False) for need in reversed(needs))]

    def flush(ops: list[Op]) -> None:
        for op in ops:
            if op.results[0] in waiting:
                place(op)

    for op in block.ops:
        is_last = op is block.ops[-1]
        if op.results and not is_last and (_is_pure(op) or _is_plain_load(op)):
            waiting.update(dict.fromkeys(op.results, op))
            loads += [op] * _is_plain_load(op)
            continue
        place(op)
        if is_last or op in fences:
            placed.pop()
            flush(list(waiting.values()) if is_last else loads)
            loads.clear()
            placed.append(op)
    block.ops = placed
