"""Decides whether a kernel gives the same results at another warp count.

Triton's language describes one program that works on whole tensors, one op after another. The
warps only divide that work among them, and the results do not depend on how they do if:

1. No value reveals the division. Every op is known to give a result that follows from its
   operands, and from memory as the whole work-group sees it. Each warp loads for itself, so
   no branch may depend on memory that another program of the same launch could be writing.
2. Its memory accesses take effect in program order, whichever warps make them. Any two pointers
   may lead to the same memory, since a caller may pass one tensor for two arguments.

`order-accesses` establishes the second. Nothing establishes the first.

What the language itself leaves open stays open: the order in which a reduction, a scan or a dot
combines its terms, and which of several elements that one op writes to one address comes last.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ..ir import effects
from ..ir.effects import ATOMICS, COMBINERS, LOADS, may_write
from ..ir.model import Module, Op, Value
from .accesses import unordered_accesses
from .dataflow import Dataflow
from .graph import reachable, reverse


@dataclass(frozen=True)
class WarpDependence:
    """Why a kernel, as it is written, may give other results at another warp count.

    | `kind` | Holds | Removed by |
    |---|---|---|
    | "values" | always | nothing |
    | "order" | always | `OrderAccesses` |
    | "aliasing" | if two arguments overlap in memory | `OrderAccesses` |
    """

    kind: Literal["values", "order", "aliasing"]
    reason: str
    file: str | None = None
    line: int | None = None


def warp_dependence(module: Module) -> WarpDependence | None:
    """The most serious dependence in a module of TTIR. None if any warp count will do."""
    kernel, flow = module.kernel(), Dataflow(module)

    def found(kind: Literal["values", "order", "aliasing"], op: Op, why: str) -> WarpDependence:
        return WarpDependence(kind, f"`{op.name}` {why}", *(module.source_of(op) or ()))

    for op in flow.ops:
        if why := _reveals_warps(op, [user for value in op.results for user in flow.users[value]]):
            return found("values", op, why)
    if branch := _divergent_branch(flow):
        why = "depends on memory that the kernel writes, so warps may go different ways"
        return found("values", branch, why)
    for function in module.functions():
        # In a callee, any two pointers are taken to overlap.
        for op in unordered_accesses(function, flow if function is kernel else None):
            return found("order", op, "may overtake another warp's access to the same memory")
    for op in unordered_accesses(kernel):
        return found("aliasing", op, "may overtake another warp's access if two arguments overlap")
    return None


def _divergent_branch(flow: Dataflow) -> Op | None:
    """A branch on memory that some program may write. Warps that disagree on it could deadlock."""
    written: set[Value] = set()
    for op in filter(may_write, flow.computations):
        pointers = op.operands[:1] if effects.has_known_effects(op) else op.operands
        written.update(*map(flow.buffers, pointers))
    loads = (op for op in flow.ops if op.name in LOADS and op.operands)
    racing = (op for op in loads if written.intersection(flow.buffers(op.operands[0])))
    unstable = reachable((value for op in racing for value in op.results), reverse(flow.sources()))
    branches = (op for op in flow.ops if unstable.intersection(effects.branch_conditions(op)))
    return next(branches, None)


def _reveals_warps(op: Op, users: list[Op]) -> str | None:
    """How `op` breaks the first condition, if it does."""
    if not effects.is_warp_count_independent(op):
        return "is not known to work alike at any warp count"
    if op.name in LOADS and "isVolatile = true" in op.code:
        return "is volatile, so each warp may read another value"
    if op.name in ATOMICS and users and op.results[0].type.shape:
        return "returns a tensor, which depends on which warp updates each element"
    reorders = op.name == "tt.cat" or (op.name == "tt.reshape" and "allow_reorder" in op.code)
    if reorders and not all(map(_is_full_reduction, users)):
        return "gives its elements in the order that the warps hold them"
    if op.name in COMBINERS and any(part.name in LOADS or may_write(part) for part in op.walk()):
        return "accesses memory as it combines, once for each step that a warp takes"
    return None


def _is_full_reduction(op: Op) -> bool:
    return op.name == "tt.reduce" and [len(value.type.shape) for value in op.operands] == [1]
