"""How a kernel uses each of its buffers, and what rounding lies behind what it stores there."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ..ir.effects import ATOMICS, LOADS, REGROUPINGS, STORES, VIEWS, has_known_effects
from ..ir.model import Module, Op, Value
from .pointers import buffers_of, is_address

_FLOAT = re.compile(r"b?f\d+(?:E\w+)?")
_ACCESSES = LOADS | STORES | ATOMICS
_COMPARISONS = ("arith.cmpf", "arith.cmpi")
_EXACT = VIEWS | REGROUPINGS | {"arith.extf", "arith.negf", "arith.select", "math.absf"}
_TO_INTEGER = ("arith.fptosi", "arith.fptoui", "arith.bitcast", "tt.bitcast")
_OPAQUE = ("tt.extern_elementwise", "tt.elementwise_inline_asm")
# A value's marks are these two, and the float types that it was rounded to on its way.
_LOADED, _QUANTISED = "loaded", "quantised"


class BufferUse(NamedTuple):
    is_read: bool
    # Such as `f32` and `bf16`. What a comparison decides, as a mask or an index, has none.
    rounded_to: frozenset[str]
    # What is stored are integers that were converted from floats.
    is_quantised: bool


def _is_float(value: Value) -> bool:
    return bool(_FLOAT.fullmatch(value.type.element))


def _passes_values(op: Op) -> bool:
    """To another function or block. A branch's first operand only decides where it goes."""
    return op.name in ("tt.call", "cf.br", "cf.cond_br") and len(op.operands) > ("cond" in op.name)


def _region_flows(op: Op) -> Iterator[tuple[Value, Value]]:
    blocks, count = list(op.blocks()), len(op.results)
    yields = [last.operands for block in blocks for last in block.ops[-1:]]
    bound = [value for block in blocks for value in block.arguments]
    if op.name not in ("scf.for", "scf.if", "tt.reduce", "tt.scan"):
        sources = [*op.operands, *(value for values in yields for value in values)]
        yield from ((source, target) for source in sources for target in (*op.results, *bound))
    elif count:
        # Each carries its values by position, and a reduction binds them twice.
        given = [] if op.name == "scf.if" else [op.operands[-count:]]
        is_loop = op.name == "scf.for"
        targets = [op.results, *([bound[1:]] if is_loop else [bound[:count], bound[count:]])]
        for sources in (*given, *yields):
            for each in targets:
                yield from zip(sources, each, strict=False)


def _own_marks(op: Op, source: Value, result: Value) -> set[str]:
    if _is_float(result):
        return set() if op.name in _EXACT else {result.type.element}
    return {_QUANTISED} if op.name in _TO_INTEGER + _OPAQUE and _is_float(source) else set()


def buffer_uses(module: Module) -> list[BufferUse] | None:
    """One for each pointer and descriptor among the arguments of a kernel in TTIR.

    None for a kernel that passes values in calls or jumps, which the analysis does not follow.
    """
    kernel = module.kernel()
    ops, buffers = list(kernel.walk())[1:], buffers_of(kernel)
    if any(_passes_values(op) for op in ops):
        return None
    # Where each value, and what is stored in each buffer, passes to, with the marks that it gains.
    flows: defaultdict[Value, list[tuple[Value, set[str]]]] = defaultdict(list)
    marks: defaultdict[Value, set[str]] = defaultdict(set)
    read: set[Value] = set()
    for op in ops:
        # The type of a descriptor that the kernel makes is not printed in full.
        first = op.operands[:1] if op.name in _ACCESSES or "descriptor_" in op.name else []
        addresses = {*first, *filter(is_address, op.operands)}
        data = [value for value in op.operands if value not in addresses]
        reached = {buffer for address in addresses for buffer in buffers(address)}
        if op.regions:
            for source, target in _region_flows(op):
                flows[source] += [] if is_address(source) else [(target, set())]
        elif reached and (op.name in _ACCESSES or not has_known_effects(op)):
            read |= set() if op.name in STORES else reached
            for buffer in reached:
                flows[buffer] += [(result, set()) for result in op.results]
                for value in () if op.name in LOADS else data:
                    flows[value].append((buffer, set()))
            marks.update({result: {_LOADED} for result in op.results})
        elif op.name not in _COMPARISONS and not reached:
            for source in data:
                flows[source] += [(r, _own_marks(op, source, r)) for r in op.results]
    pending = list(marks)
    while pending:
        for target, gained in flows[source := pending.pop()]:
            if not (passed := marks[source] | gained) <= marks[target]:
                marks[target] |= passed
                pending.append(target)
    return [
        BufferUse(
            each in read, frozenset(marks[each] - {_LOADED, _QUANTISED}), _QUANTISED in marks[each]
        )
        for each in filter(is_address, next(kernel.blocks()).arguments)
    ]
