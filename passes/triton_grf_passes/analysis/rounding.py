"""Which of a kernel's buffers it reads, and how the values that it stores in each were rounded."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import NamedTuple

from ..ir.effects import ATOMICS, LOADS, REGROUPINGS, STORES, VIEWS, has_known_effects
from ..ir.model import Module, Op, Value
from .dataflow import Dataflow
from .graph import reachable, reverse

_FLOAT = re.compile(r"b?f\d+(?:E\w+)?")
_ACCESSES = LOADS | STORES | ATOMICS
_COMPARISONS = ("arith.cmpf", "arith.cmpi")
_EXACT = VIEWS | REGROUPINGS | {"arith.extf", "arith.negf", "arith.select", "math.absf"}
_MAY_QUANTISE = frozenset(
    """arith.fptosi arith.fptoui arith.bitcast tt.bitcast tt.extern_elementwise
    tt.elementwise_inline_asm""".split()
)
_QUANTISED = "quantised"


class BufferUse(NamedTuple):
    is_read: bool
    # Float types, such as `f32` and `bf16`. A mask or an index that a comparison gives has none.
    rounded_to: frozenset[str]
    # The stored values are integers that were converted from floats.
    is_quantised: bool


def _rounding(op: Op, source: Value, result: Value) -> str | None:
    """The float type that `op` rounds to, or `_QUANTISED`. None if it is exact."""
    if _FLOAT.fullmatch(result.type.element):
        return None if op.name in _EXACT else result.type.element
    quantises = op.name in _MAY_QUANTISE and _FLOAT.fullmatch(source.type.element)
    return _QUANTISED if quantises else None


def buffer_uses(module: Module) -> list[BufferUse]:
    """One for each pointer and descriptor among the arguments of a kernel in TTIR."""
    flow = Dataflow(module)
    # Where data passes to. A node of its own stands for what each buffer holds.
    edges = reverse(flow.sources(lambda _: ()))
    contents = {argument: Value(argument.name) for argument in flow.pointer_arguments}
    read: set[Value] = set()
    loaded: list[Value] = []
    steps: list[tuple[Op, Value, Value]] = []
    for op in flow.computations:
        # The type of a descriptor that the kernel makes is not printed in full.
        first = op.operands[:1] if op.name in _ACCESSES or "descriptor_" in op.name else []
        addresses = {*first, *(value for value in op.operands if value.type.is_address)}
        data = [value for value in op.operands if value not in addresses]
        buffers = {contents[buffer] for address in addresses for buffer in flow.buffers(address)}
        if buffers and (op.name in _ACCESSES or not has_known_effects(op)):
            read |= set() if op.name in STORES else buffers
            loaded += op.results
            for buffer in buffers:
                edges[buffer] += op.results
            for value in () if op.name in LOADS else data:
                edges[value] += buffers
        elif not buffers and op.name not in _COMPARISONS:
            steps += ((op, source, result) for source in data for result in op.results)
    for _, source, result in steps:
        edges[source].append(result)
    # Arithmetic on constants and indices alone is the same in every build.
    from_memory, results = reachable(loaded, edges), defaultdict[str, list[Value]](list)
    for op, source, result in steps:
        if source in from_memory and (rounding := _rounding(op, source, result)):
            results[rounding].append(result)
    affected = {rounding: reachable(values, edges) for rounding, values in results.items()}
    quantised = affected.pop(_QUANTISED, set())
    return [
        BufferUse(b in read, frozenset(t for t in affected if b in affected[t]), b in quantised)
        for b in contents.values()
    ]
