"""Models DPAS as in SPV_INTEL_subgroup_matrix_multiply_accumulate, and its other forms.

A warp of 16 computes C + A @ B. Each lane has one column of B, of C and of the result. A's rows, of
32 bytes each, lie across the lanes in order. Products are summed in 32 bits and rounded once.
"""

from __future__ import annotations

from ..llvm.emit import Body, Value
from ..llvm.instruction import Instruction
from ..llvm.types import shape_of, size_bytes, with_element
from .floats import from_bf16, from_tf32, to_bf16, to_tf32
from .model import Model, NotCovered, warp_exchange

_LANES = 16
_MOST_ROWS = 8
_ROW_BYTES = 32
_STORED_AS = {"tf32": "i32", "f16": "half", "bf16": "i16", "i8": "i8", "u8": "i8"}
# By the specification's operand flags, without the two that say that C is bf16.
_OPERAND_TYPES = {0x300: "tf32", 0xC00: "f16", 0x3000: "bf16", 0x33: "i8", 0x30: "u8"}
_BF16_ACCUMULATOR = 0xC
# As IGC's own intrinsic numbers them.
_PRECISIONS = {1: "u8", 4: "i8", 10: "tf32", 11: "bf16", 12: "f16"}


def _widened(value: Value, precision: str) -> Value:
    if precision in ("i8", "u8"):
        return value.cast("sext" if precision == "i8" else "zext", with_element(value.type, "i32"))
    if precision == "f16":
        return value.cast("fpext", with_element(value.type, "float"))
    return from_bf16(value) if precision == "bf16" else from_tf32(value)


def _operand(packed: Value, precision: str) -> Value:
    stored = _STORED_AS[precision]
    count = size_bytes(packed.type) // size_bytes(stored)
    ty = f"<{count} x {stored}>" if count > 1 else stored
    return _widened(packed.cast("bitcast", ty), precision)


def _narrowed(total: Value, ty: str) -> Value:
    return to_bf16(total) if ty == "i16" else total.cast("fptrunc", ty)


def _multiply(a: Value, b: Value, c: Value, precision: str, lanes: int) -> None:
    if lanes != _LANES or precision not in _STORED_AS:
        raise NotCovered
    body, (rows, accumulator) = a.body, shape_of(c.type)
    depth = _ROW_BYTES // size_bytes(_STORED_AS[precision])
    a, b = _operand(a, precision), _operand(b, precision)
    number = shape_of(b.type)[1]
    # The warp lays A out column by column, so that a column times one of B's values is one step.
    lane, columns = warp_exchange(body, lanes)
    per_lane = max(1, depth // lanes)
    mine = columns.at(lane * per_lane % depth * _MOST_ROWS + lane // depth, number)
    for index in range(shape_of(a.type)[0]):
        row = index // per_lane * max(1, lanes // depth)
        mine.at(index % per_lane * _MOST_ROWS + row, number).store(a.element(index))
    body.barrier()
    prefix, column = "f" * (number == "float"), f"<{_MOST_ROWS} x {number}>"
    narrow = {"half": "f16", "i16": "bf16"}.get(accumulator)
    total = _widened(c, narrow) if narrow else c
    if rows < _MOST_ROWS:
        total = body.vector(column, [total.element(row) for row in range(rows)])
    for k in range(depth):
        product = columns.at(k, column).load(column).apply(f"{prefix}mul", b.pick([k] * _MOST_ROWS))
        total = total.apply(f"{prefix}add", product)
    body.barrier()
    if total.type != c.type:
        results = [_narrowed(total.element(row), accumulator) for row in range(rows)]
        total = body.vector(c.type, results)
    body.leave(total)


def _opencl_form(body: Body, call: Instruction, lanes: int) -> None:
    a, b, c = body.parameters
    _multiply(a, b, c, call.function_name.split("_")[3], lanes)


def _spirv_form(body: Body, call: Instruction, lanes: int) -> None:
    _, a, b, c, _ = body.parameters
    _multiply(a, b, c, _OPERAND_TYPES.get(call.constant(4) & ~_BF16_ACCUMULATOR, ""), lanes)


def _igc_form(body: Body, call: Instruction, lanes: int) -> None:
    """What Triton calls after 3.8 for a long-term-support driver."""
    c, a, b, *_ = body.parameters
    if call.constant(3) != call.constant(4):
        raise NotCovered
    _multiply(a, b, c, _PRECISIONS.get(call.constant(3), ""), lanes)


def _round_to_tf32(body: Body, call: Instruction, lanes: int) -> None:
    values = [body.parameters[0].element(index) for index in range(shape_of(body.result)[0])]
    body.leave(body.vector(body.result, list(map(to_tf32, values))))


MODELS = (
    Model(r"intel_sub_group_([a-z]+\d+)_\1_matrix_mad_k", _opencl_form),
    Model("__spirv_SubgroupMatrixMultiplyAccumulateINTEL", _spirv_form, (4,)),
    Model(r"llvm\.genx\.GenISA\.sub\.group\.dpas\.", _igc_form, (3, 4)),
    Model("__spirv_RoundFToTF32INTEL", _round_to_tf32),
)
