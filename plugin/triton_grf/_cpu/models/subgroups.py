"""Models shuffles, reductions and scans over a sub-group, through shared memory.

The runtime has sub-groups only where it vectorises, which takes it seconds for a large kernel.
Unoptimised, it builds a hundred times faster, but every work-item is then a sub-group of its own.
"""

from __future__ import annotations

from collections.abc import Callable

from ..llvm.emit import Body, Value
from ..llvm.instruction import Instruction
from ..llvm.types import shape_of
from .model import Model, NotCovered, warp_exchange

_REDUCE, _INCLUSIVE_SCAN, _CLUSTERED_REDUCE = 0, 1, 3
_GROUP_PREFIX = "__spirv_GroupNonUniform"

_SOURCE_LANES = {"": None, "_xor": "xor", "_up": "sub", "_down": "add"}
_INSTRUCTIONS = {
    "IAdd": "add",
    "FAdd": "fadd",
    "IMul": "mul",
    "FMul": "fmul",
    "BitwiseAnd": "and",
    "BitwiseOr": "or",
    "BitwiseXor": "xor",
    "LogicalAnd": "and",
    "LogicalOr": "or",
    "LogicalXor": "xor",
}
_COMPARISONS = {
    "SMin": "icmp slt",
    "UMin": "icmp ult",
    "SMax": "icmp sgt",
    "UMax": "icmp ugt",
    "FMin": "fcmp olt",
    "FMax": "fcmp ogt",
}


def _from_lane(value: Value, lanes: int, source: Callable[[Value], Value]) -> Value:
    """`value` as the lane `source(this lane)` has it. A boolean is passed as a byte."""
    if value.type == "i1":
        return _from_lane(value.cast("zext", "i8"), lanes, source).differs(0)
    lane, slots = warp_exchange(value.body, lanes)
    slots.at(lane, "i64").store(value)
    value.body.barrier()
    theirs = slots.at(source(lane) & (lanes - 1), "i64").load(value.type)
    value.body.barrier()
    return theirs


def _shuffle(body: Body, call: Instruction, lanes: int) -> None:
    value, operand = body.parameters
    step = _SOURCE_LANES[call.function_name.removeprefix("sub_group_shuffle")]
    body.leave(_from_lane(value, lanes, lambda own: own.apply(step, operand) if step else operand))


def _combine(operation: str, left: Value, right: Value) -> Value:
    if operation in _INSTRUCTIONS:
        return left.apply(_INSTRUCTIONS[operation], right)
    better = right.apply(_COMPARISONS[operation], left)
    if operation.startswith("F"):
        better |= left.apply("fcmp uno", left)
    return better.choose(right, left)


def _group_operation(body: Body, call: Instruction, lanes: int) -> None:
    """Combines in a tree, so that rounding errors grow as on a GPU."""
    mode, value = call.constant(1), body.parameters[2]
    if mode not in (_REDUCE, _INCLUSIVE_SCAN, _CLUSTERED_REDUCE):
        raise NotCovered
    width = body.parameters[3] if mode == _CLUSTERED_REDUCE else body.constant("i32", lanes)
    total, steps = body.variable("i64"), body.variable("i32")
    total.store(value)
    steps.store(body.constant("i32", 1))
    with body.repeat(lambda: steps.load("i32") < width):
        mine, step = total.load(value.type), steps.load("i32")
        scans = mode == _INCLUSIVE_SCAN
        theirs = _from_lane(mine, lanes, lambda lane: lane - step if scans else lane ^ step)
        both = _combine(call.function_name.removeprefix(_GROUP_PREFIX), mine, theirs)
        total.store(((body.work_item() & (lanes - 1)) < step).choose(mine, both) if scans else both)
        steps.store(step << 1)
    body.leave(total.load(value.type))


def _block_addresses(body: Body, ty: str, lanes: int) -> list[Value]:
    count, element = shape_of(ty)
    first = body.parameters[0].at(body.work_item() & (lanes - 1), element)
    return [first.at(index * lanes, element) for index in range(count)]


def _block_read(body: Body, call: Instruction, lanes: int) -> None:
    addresses, element = _block_addresses(body, body.result, lanes), shape_of(body.result)[1]
    body.leave(body.vector(body.result, [address.load(element) for address in addresses]))


def _block_write(body: Body, call: Instruction, lanes: int) -> None:
    """Lanes read each other's part straight after, relying on lock step: hence the barriers."""
    value = body.parameters[1]
    body.barrier()
    for index, address in enumerate(_block_addresses(body, value.type, lanes)):
        address.store(value.element(index))
    body.barrier()


MODELS = (
    Model(f"sub_group_shuffle({'|'.join(_SOURCE_LANES)})$", _shuffle),
    Model(f"{_GROUP_PREFIX}({'|'.join(_INSTRUCTIONS | _COMPARISONS)})$", _group_operation, (1,)),
    Model("intel_sub_group_block_read|__spirv_SubgroupBlockReadINTEL", _block_read),
    Model("intel_sub_group_block_write|__spirv_SubgroupBlockWriteINTEL", _block_write),
    Model("get_sub_group_local_id", lambda body, _, lanes: body.leave(body.work_item() % lanes)),
    Model("get_sub_group_id", lambda body, _, lanes: body.leave(body.work_item() // lanes)),
)
