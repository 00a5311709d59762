"""The rule for when a kernel means the same at another warp count.

Triton's language describes one program that works on whole tensors, one op after another. The
warps only share that work out, and a kernel means the same however they do if:

1. No value shows how it is shared out. Every op is known to give a result that follows from its
   operands, and from memory as the whole work-group sees it. Each warp loads for itself, so
   no branch may hang on memory that another program of the same launch could be writing.
2. Its memory accesses take effect in program order, whichever warps make them. Any two pointers
   may lead to the same memory, since a caller may pass one tensor for two arguments.

`order-accesses` establishes the second. Nothing establishes the first.

What the language itself leaves open stays open: the order in which a reduction, a scan or a dot
combines its terms, and which of several elements that one op writes to one address comes last.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ..ir.effects import ATOMICS, LOADS, is_portable, may_write
from ..ir.model import Module, Op, Value
from .accesses import unordered_accesses
from .branches import contested_branch

_COMBINERS = ("tt.reduce", "tt.scan")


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
    """The gravest one in a module of TTIR. None if it means the same at any warp count."""
    kernel = module.kernel()

    def found(kind: Literal["values", "order", "aliasing"], op: Op, why: str) -> WarpDependence:
        return WarpDependence(kind, f"`{op.name}` {why}", *(module.source_of(op) or ()))

    users: dict[Value, list[Op]] = {}
    for op in module.walk():
        for operand in op.operands:
            users.setdefault(operand, []).append(op)
    for op in module.walk():
        if why := _shows_the_warps(op, [u for value in op.results for u in users.get(value, ())]):
            return found("values", op, why)
    for function in module.functions():
        if branch := contested_branch(function):
            why = "depends on memory that the kernel writes, so warps may go different ways"
            return found("values", branch, why)
    for function in module.functions():
        # What a callee's arguments point to is not followed.
        for op in unordered_accesses(function, arguments_may_overlap=function is not kernel):
            return found("order", op, "may overtake another warp's access to the same memory")
    for op in unordered_accesses(kernel, arguments_may_overlap=True):
        return found("aliasing", op, "may overtake another warp's access if two arguments overlap")
    return None


def _shows_the_warps(op: Op, users: list[Op]) -> str | None:
    """How `op` breaks the first half of the rule, if it does."""
    if not is_portable(op):
        return "is not known to work alike at any warp count"
    if op.name in LOADS and "isVolatile = true" in op.code:
        return "is volatile, so each warp may read another value"
    if op.name in ATOMICS and users and op.results[0].type.shape:
        return "returns a tensor, which depends on which warp updates each element"
    reorders = op.name == "tt.cat" or (op.name == "tt.reshape" and "allow_reorder" in op.code)
    if reorders and not all(map(_is_full_reduction, users)):
        return "gives its elements in the order that the warps hold them"
    if op.name in _COMBINERS and any(part.name in LOADS or may_write(part) for part in op.walk()):
        return "accesses memory as it combines, once for each step that a warp takes"
    return None


def _is_full_reduction(op: Op) -> bool:
    return op.name == "tt.reduce" and [len(value.type.shape) for value in op.operands] == [1]
