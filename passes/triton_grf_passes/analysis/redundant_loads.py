"""Which warps load a redundant copy of a tensor and never use it.

A tensor that is too small for its warps is loaded by all of them and stored by the first. An update
in place is therefore a race, but one that matters only if a warp's copy reaches its own results.
"""

from __future__ import annotations

from collections import defaultdict

from ..ir.effects import COMBINERS, LOADS, branch_conditions
from ..ir.layouts import LayoutError, layout_of
from ..ir.model import Module, Op, Value
from .dataflow import Dataflow
from .graph import reachable

_WARP_BITS = [1 << bit for bit in range(8)]
ALL_WARP_BITS = sum(_WARP_BITS)


def _replicated_bits(module: Module, value: Value, unknown: int) -> int:
    """The bits of a warp's index that do not change which elements of `value` it holds."""
    shape = value.type.shape
    try:
        layout = layout_of(value.type.layout, module.aliases)
        while layout.kind == "slice":
            dim = layout.index("dim", len(shape))
            shape = (*shape[:dim], 1, *shape[dim:])
            layout = layout_of(layout.field("parent"), module.aliases)
        fields = ("sizePerThread", "threadsPerWarp", "warpsPerCTA")
        sizes, lanes, warps = (layout.numbers(name, len(shape)) for name in fields)
        order = layout.numbers("order", len(shape), least=0)
    except LayoutError:
        return unknown
    bits, stride = 0, 1
    for dim in order:
        needed = min(warps[dim], max(1, shape[dim] // (sizes[dim] * lanes[dim])))
        bits |= (warps[dim] - needed) * stride
        stride *= warps[dim]
    return bits


def _needed_bits(module: Module, flow: Dataflow) -> dict[Value, int]:
    """For the values that warps use directly, the bits of the index of those that need a copy."""
    needed: dict[Value, int] = defaultdict(int)
    for op in flow.computations:
        # A scalar, or the operand of a broadcast, is applied to every warp's part of a tensor.
        tensor = next((each for each in (*op.results, *op.operands) if each.type.shape), None)
        for operand in op.operands:
            if tensor and (op.name == "tt.broadcast" or not operand.type.shape):
                needed[operand] |= ALL_WARP_BITS & ~_replicated_bits(module, tensor, 0)
    # A branch inside one of these is taken for each element, and concerns only that element's warp.
    per_element = (op for op in flow.ops if op.name in (*COMBINERS, "tt.map_elementwise"))
    for op in set(flow.ops).difference(*(op.walk() for op in per_element)):
        used_by_all = op.operands[:2] if op.name == "tt.dot" else branch_conditions(op)
        needed.update(dict.fromkeys(used_by_all, ALL_WARP_BITS))
    return needed


def redundant_warp_masks(module: Module) -> dict[Op, int]:
    """For each load in TTGIR, a mask. A warp whose index has any of its bits ignores the result."""
    flow = Dataflow(module)
    needed, sources = _needed_bits(module, flow), flow.sources()
    used = {bit: reachable([v for v in needed if needed[v] & bit], sources) for bit in _WARP_BITS}
    return {
        op: _replicated_bits(module, op.results[0], ALL_WARP_BITS)
        & sum(bit for bit in _WARP_BITS if op.results[0] not in used[bit])
        for op in flow.ops
        if op.name in LOADS
    }
