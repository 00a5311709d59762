"""Lists what a kernel's IR asks for on each source line, to compare with what its binary does."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field

from ..ir.effects import COMBINERS, DOTS, LOADS, STORES
from ..ir.layouts import layout_of
from ..ir.model import Module, Op
from .dataflow import Dataflow
from .graph import argument_origins
from .strides import Stride, Strides

# A file and a line. Neither is known without line information.
Location = tuple[str | None, int | None]

DIVISIONS = ("arith.divsi", "arith.divui", "arith.remsi", "arith.remui")
# A loaded tile that passes only through these on its way to a dot counts as that dot's operand.
_PASSED_ON = frozenset(
    """tt.trans tt.reshape tt.fp_to_fp arith.extf arith.truncf ttg.convert_layout ttg.local_alloc
    ttg.local_load""".split()
)
# Up to this many elements apart, neighbours still share their cache lines.
_CLOSE_ELEMENTS = 2


@dataclass(frozen=True)
class Access:
    is_store: bool
    size_bytes: int
    # The least stride of any axis, if neighbours are far apart along all of them.
    scatter: Stride
    # The lines of the dots that take the loaded tile as it is.
    dots: tuple[Location, ...]
    # True for a tensor of pointers, and false for a block pointer or a descriptor.
    by_pointers: bool
    # The positions of the arguments that its addresses, and a load's mask, come from.
    arguments: tuple[int, ...]
    # Its rows are not evenly spaced: they come from loaded indices, or in several runs.
    is_gather: bool = False
    rank: int = 2


@dataclass
class SourceLine:
    accesses: list[Access] = field(default_factory=list)
    # The element types of the dots' operands.
    dots: list[str] = field(default_factory=list)
    has_scalar_dot: bool = False
    may_use_blocks: bool = False
    divides_i64: bool = False
    divides_i64_tensor: bool = False
    reduces: bool = False
    # One of its accesses is inside a loop, as written or after Triton has moved it.
    accesses_in_loop: bool = False
    # It calls a math function, which may look values up in a table.
    calls_library: bool = False
    has_half_atomic: bool = False


def _scatter(strides: tuple[Stride, ...]) -> Stride:
    moving = [stride for stride in strides if stride != 0]
    distances = [abs(stride) for stride in moving if isinstance(stride, int)]
    if not moving or None in moving or any(each <= _CLOSE_ELEMENTS for each in distances):
        return None
    return min(distances) if distances else "runtime" if "runtime" in moving else "loaded"


def _location(module: Module, op: Op) -> Location:
    return module.source_of(op) or (None, None)


def is_half_atomic(op: Op) -> bool:
    return op.name == "tt.atomic_rmw" and op.results[0].type.element in ("f16", "bf16")


def enclosing_loops(module: Module) -> dict[Op, Op]:
    """For each op that is inside a loop, the innermost one."""
    loops = (op for op in module.walk() if op.name in ("scf.for", "scf.while"))
    return {op: loop for loop in loops for op in loop.walk() if op is not loop}


def dots_by_load(module: Module, flow: Dataflow) -> dict[Op | None, list[Location]]:
    """For each op that gives a dot its operand, the lines of those dots."""
    dots: dict[Op | None, list[Location]] = defaultdict(list)
    for dot in (op for op in flow.ops if op.name in DOTS):
        for value in dot.operands[:2]:
            while (op := flow.definitions.get(value)) and op.name in _PASSED_ON:
                value = op.operands[0]
            dots[op].append(_location(module, dot))
    return dots


def source_lines(ttir: Module, ttgir: Module | None = None) -> dict[Location, SourceLine]:
    """The same kernel's `ttgir` shows which dots have no DPAS, and where block IO may be used."""
    lines: dict[Location, SourceLine] = defaultdict(SourceLine)
    flow, strides = Dataflow(ttir), Strides(ttir)
    dots = dots_by_load(ttir, flow)
    sources = flow.sources(lambda op: () if op.name in (*LOADS, "tt.int_to_ptr") else op.operands)
    for op in flow.ops:
        if op.name in LOADS or op.name in STORES:
            is_store, pointer = op.name in STORES, op.operands[0]
            data = op.operands[1 if op.name == "tt.store" else -1] if is_store else op.results[0]
            access = Access(
                is_store,
                math.prod(data.type.shape) * (data.type.element_bits or 8) // 8,
                _scatter(strides.of(pointer)),
                tuple(dots[op]),
                bool(pointer.type.shape),
                argument_origins(op.operands[: 2 - is_store], sources, flow.arguments),
                strides.is_gather(pointer),
                len(data.type.shape),
            )
            lines[_location(ttir, op)].accesses.append(access)
        elif op.name in DOTS:
            lines[_location(ttir, op)].dots.append(op.operands[0].type.element)
        elif is_half_atomic(op):
            lines[_location(ttir, op)].has_half_atomic = True
        elif op.name == "tt.extern_elementwise" or op.name.startswith("math."):
            lines[_location(ttir, op)].calls_library = True
        elif op.name in COMBINERS:
            lines[_location(ttir, op)].reduces = True
        elif op.name in DIVISIONS and not strides.is_constant(op.operands[1]):
            line, result = lines[_location(ttir, op)], op.results[0].type
            line.divides_i64 |= result.element == "i64"
            line.divides_i64_tensor |= result.element == "i64" and bool(result.shape)
    for module in filter(None, (ttir, ttgir)):
        for op in (op for op in enclosing_loops(module) if op.name in LOADS or op.name in STORES):
            lines[_location(module, op)].accesses_in_loop = True
    if ttgir is None:
        return dict(lines)
    for op in ttgir.walk():
        if op.name in DOTS and (layout := op.results[0].type.layout):
            line, kind = lines[_location(ttgir, op)], layout_of(layout, ttgir.aliases).kind
            line.has_scalar_dot |= bool(line.dots) and kind == "blocked"
        elif "block_io" in op.code and not op.regions:
            lines[_location(ttgir, op)].may_use_blocks = True
    return dict(lines)
