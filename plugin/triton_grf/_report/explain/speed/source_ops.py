"""What a kernel's IR asks for on each source line, to be set against what its binary does."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field

from triton_grf_passes import Op, Value, parse

from ..debug_info import Location
from .strides import Stride, Strides

_LOADS = ("tt.load", "tt.descriptor_load", "tt.experimental_descriptor_load")
_STORES = ("tt.store", "tt.descriptor_store", "tt.experimental_descriptor_store")
_DOTS = ("tt.dot", "tt.dot_scaled")
_DIVISIONS = ("arith.divsi", "arith.divui", "arith.remsi", "arith.remui")
_COMBINERS = ("tt.reduce", "tt.scan")
# Between a load and a dot, these leave the loaded tile a tile of that dot.
_PASSED_ON = frozenset(
    """tt.trans tt.fp_to_fp arith.extf arith.truncf ttg.convert_layout ttg.local_alloc
    ttg.local_load""".split()
)
# Up to this many elements apart, neighbours still share their cache lines.
_CLOSE = 2


@dataclass(frozen=True)
class Access:
    is_store: bool
    size_bytes: int
    # The least distance between neighbours along any axis, if they are close along none.
    scatter: Stride
    # The lines of the dots that take the loaded tile as it is.
    dots: tuple[Location, ...]
    # Through a tensor of pointers, and not a block pointer or a descriptor.
    by_pointers: bool
    # The kernel's arguments, and the ops that make a pointer of a number, that its addresses and
    # its mask come from.
    roots: tuple[Value, ...]


@dataclass
class SourceLine:
    accesses: list[Access] = field(default_factory=list)
    # The element types of the dots' operands.
    dots: list[str] = field(default_factory=list)
    has_scalar_dot: bool = False
    may_use_blocks: bool = False
    divides_wide: bool = False
    divides_tensor: bool = False
    combines: bool = False


def _scatter(strides: tuple[Stride, ...]) -> Stride:
    moving = [stride for stride in strides if stride != 0]
    distances = [abs(stride) for stride in moving if isinstance(stride, int)]
    if not moving or None in moving or min(distances, default=_CLOSE + 1) <= _CLOSE:
        return None
    return min(distances) if distances else "runtime" if "runtime" in moving else "loaded"


class SourceOps:
    """Raises `IRError` for text that the pass library cannot read."""

    def __init__(self, text: str) -> None:
        self.module = module = parse(text)
        self.lines: dict[Location, SourceLine] = defaultdict(SourceLine)
        self._makers = {value: op for op in module.walk() for value in op.results}
        self._initial = {
            carried: first
            for op in module.walk()
            if op.name == "scf.for"
            for carried, first in zip(
                next(op.blocks()).arguments[1:], op.operands[3:], strict=False
            )
        }
        self._strides = Strides(module)
        self._dots_of: dict[Op | None, list[Location]] = defaultdict(list)
        for dot in (op for op in module.walk() if op.name in _DOTS):
            for operand in dot.operands[:2]:
                self._dots_of[self._origin(operand)].append(self._location(dot))
        for op in module.walk():
            self._note(op)

    def _location(self, op: Op) -> Location:
        return self.module.source_of(op) or (None, None)

    def _origin(self, value: Value) -> Op | None:
        while (op := self._makers.get(value)) and op.name in _PASSED_ON and op.operands:
            value = op.operands[0]
        return op

    def _roots(self, values: list[Value]) -> tuple[Value, ...]:
        seen, roots = set(values), []
        while values:
            value = values.pop()
            op = self._makers.get(value)
            if value in self._initial:
                sources = [self._initial[value]]
            elif op is None or op.name == "tt.int_to_ptr":
                sources = []
                roots.append(value)
            else:
                sources = [] if op.name in _LOADS else op.operands
            values += [source for source in sources if source not in seen]
            seen.update(sources)
        return tuple(roots)

    def _note(self, op: Op) -> None:
        if op.name in _LOADS or op.name in _STORES:
            is_store = op.name in _STORES
            stored = op.operands[1] if op.name == "tt.store" else op.operands[-1]
            pointer, data = op.operands[0], stored if is_store else op.results[0]
            access = Access(
                is_store,
                math.prod(data.type.shape) * (data.type.element_bits or 8) // 8,
                _scatter(self._strides.of(pointer)),
                tuple(self._dots_of[op]),
                bool(pointer.type.shape),
                self._roots(op.operands[:2]) if self._dots_of[op] else (),
            )
            self.lines[self._location(op)].accesses.append(access)
        elif op.name in _DOTS:
            self.lines[self._location(op)].dots.append(op.operands[0].type.element)
        elif op.name in _COMBINERS:
            self.lines[self._location(op)].combines = True
        elif op.name in _DIVISIONS and not self._strides.is_constant(op.operands[1]):
            line, result = self.lines[self._location(op)], op.results[0].type
            line.divides_wide |= result.element == "i64"
            line.divides_tensor |= result.element == "i64" and bool(result.shape)

    def note_layouts(self, ttgir: str, has_dpas: bool) -> None:
        """From the same kernel's TTGIR: which dots have no DPAS, and which accesses are blocks."""
        module = parse(ttgir)
        for op in module.walk():
            if op.name in _DOTS:
                is_plain = op.results[0].type.layout.startswith("#blocked") or not has_dpas
                line = self.lines[module.source_of(op) or (None, None)]
                line.has_scalar_dot |= is_plain and bool(line.dots)
            elif "block_io" in op.code and not op.regions:
                self.lines[module.source_of(op) or (None, None)].may_use_blocks = True
