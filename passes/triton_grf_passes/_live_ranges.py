"""`shorten-live-ranges`: compute and load each tensor where it is first needed.

Nothing leaves its block, so nothing runs more often than it did. A load stays on its side of
every op that may write memory or synchronise, and an unknown op counts as one.
"""

from __future__ import annotations

from ._effects import LOADS, REGROUPINGS, VIEWS, is_elementwise
from ._ir import Block, Module, Op, Value

_PURE = VIEWS | REGROUPINGS | {"ttg.convert_layout"}
_READ_ONLY = frozenset(
    "tt.reduce tt.reduce.return tt.scan tt.scan.return tt.dot scf.for scf.if scf.yield".split()
)


def shorten(module: Module) -> None:
    for op in list(module.kernel().walk()):
        if op.name == "tt.func" or op.name.startswith("scf."):
            for block in op.blocks():
                _reorder(block)


def _is_pure(op: Op) -> bool:
    return op.name in _PURE or is_elementwise(op)


def _is_plain_load(op: Op) -> bool:
    return op.name in LOADS and "isVolatile = true" not in op.code


def _leaves_memory_alone(op: Op) -> bool:
    return all(
        _is_pure(part) or _is_plain_load(part) or part.name in _READ_ONLY for part in op.walk()
    )


def _reorder(block: Block) -> None:
    """Hold each movable op back until an op that stays put needs it."""
    waiting: dict[Value, Op] = {}
    loads: list[Op] = []
    placed: list[Op] = []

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
        if is_last or not _leaves_memory_alone(op):
            placed.pop()
            flush(list(waiting.values()) if is_last else loads)
            loads.clear()
            placed.append(op)
    block.ops = placed
