"""Finds the index arithmetic about which Triton draws false conclusions."""

from __future__ import annotations

from ..analysis.strides import Strides
from ..ir.edit import add_attributes, hide_pointers
from ..ir.model import Module, Op
from ..ir.passes import Pass
from .expressions import Expressions

_SIGNED_DIVISIONS = ("arith.divsi", "arith.remsi")
# A program of a grid that is large, but not unusual.
_LATE_PROGRAM = 4096
_BLOCK_COLUMN_BITS, _VECTOR_BITS = 32, 128


def negative_dividends(module: Module) -> list[Op]:
    """The signed divisions of a range that starts at an even negative number.

    Triton's axis analysis reasons as if they rounded down, and so takes neighbouring results to be
    equal or consecutive.
    """
    found, strides = Expressions(module), Strides(module)
    divisions = (op for op in found.flow.ops if op.name in _SIGNED_DIVISIONS)

    def is_risky(op: Op) -> bool:
        firsts = (found.sample(op.operands[0], program, last=False) or 0 for program in (0, 1))
        return 1 in strides.of(op.operands[0]) and any(x < 0 and x % 2 == 0 for x in firsts)

    return [op for op in divisions if "tt.contiguity" not in op.code and is_risky(op)]


class UnpairSignedDivisions(Pass):
    """Tell the axis analysis that dividing a range with negative elements gives no pattern."""

    name = "unpair-signed-divisions"

    def run(self, module: Module) -> None:
        strides = Strides(module)
        for op in negative_dividends(module):
            shape, axes = op.results[0].type.shape, zip(*map(strides.of, op.operands), strict=True)
            ones = [1] * len(shape)
            equal = [size if both == (0, 0) else 1 for size, both in zip(shape, axes, strict=True)]
            hints = {"constancy": equal, "contiguity": ones, "divisibility": ones}
            vector = f"tensor<{len(shape)}xi32>"
            add_attributes(op, [f"tt.{name} = dense<{v}> : {vector}" for name, v in hints.items()])


def overflowing_dividends(module: Module) -> list[Op]:
    """The signed divisions of a product that wraps around, as in a hash.

    `simplify_signed_arithmetic` takes every product of non-negative numbers to be non-negative.
    """
    found = Expressions(module)
    return [
        op
        for op in found.flow.ops
        if op.name in _SIGNED_DIVISIONS
        and (found.sample(op.operands[0], _LATE_PROGRAM, last=True) or 0)
        >> (op.results[0].type.element_bits or 64) - 1
        > 0
    ]


def _row_width(found: Expressions, op: Op) -> int | None:
    """The WIDTH of a 1-D access at `i % WIDTH + i // WIDTH * PITCH`."""
    if op.name not in ("tt.load", "tt.store") or len(op.operands[0].type.shape) != 1:
        return None
    offsets = found.operands(op.operands[0], "tt.addptr")[1:]
    terms = [term for offset in offsets for term in found.operands(offset, "arith.addi")]
    remainders = (found.operands(term, "arith.remui") for term in terms)
    return next((found.constant(operands[1]) for operands in remainders if operands), None)


def strided_rows(module: Module) -> list[Op]:
    """The 1-D accesses of rows that may become 2D block accesses of the wrong elements.

    The block is right only if a row has an element for each lane, a lane holds one vector, and
    all lanes have the same base, which is a multiple of 4 bytes.
    """
    found, top = Expressions(module), module.top()
    lanes = top.int_attribute("ttg.threads-per-warp") or 1
    work_items = lanes * (top.int_attribute("ttg.num-warps") or 1)

    def is_risky(op: Op) -> bool:
        if (width := _row_width(found, op)) is None:
            return False
        data, base = op.operands[0].type.pointee(), found.operands(op.operands[0], "tt.addptr")[0]
        if base.type.shape or (
            (data.element_bits or 8) < _BLOCK_COLUMN_BITS and found.divisor(base) % 4
        ):
            return True
        return width > lanes or data.shape[0] * (data.element_bits or 8) > _VECTOR_BITS * work_items

    return list(filter(is_risky, found.flow.ops))


class HideFromBlockIO(Pass):
    """Keep `materialize_block_pointer` from the accesses that it would get wrong."""

    name = "hide-from-block-io"

    def run(self, module: Module) -> None:
        for number, op in enumerate(strided_rows(module)):
            hide_pointers(module, op, f"%grf_hidden_{number}")


def fused_descriptors(module: Module) -> list[Op]:
    """The loads of one slice through a 3-D descriptor, which `fuse_reshape` makes 2-D.

    The new descriptor is one slice too tall, and a row outside its slice is no longer padding.
    """
    found = Expressions(module)
    reshaped = (op.operands[0] for op in found.flow.ops if op.name == "tt.reshape")
    slices = (value for value in reshaped if value.type.shape[:-2] == (1,))
    return [op for value in slices if (op := found.definition(value, "tt.descriptor_load"))]
