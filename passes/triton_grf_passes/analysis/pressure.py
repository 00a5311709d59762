"""`register-pressure`: an estimate of the bytes that one hardware thread holds after each op.

A tensor's size follows from its layout. Whether it is really held depends on Intel's compiler,
which moves arithmetic towards its use and recomputes what is cheap, but keeps loads, stores and
reductions in order. So each stretch of a tensor's life is a `Charge` of some `Kind`, and each
kind counts with a weight.
"""

from __future__ import annotations

import enum
import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from ..ir.model import Module
from .bounds import used_shares
from .liveness import Liveness, Step, Tensor
from .machine import Machine


class Kind(enum.Enum):
    HELD = "held"
    CARRIED_POINTER = "carried pointer"
    DPAS_OPERAND = "DPAS operand"
    DPAS_RESULT = "DPAS result"
    FMA_OPERAND = "FMA operand"
    STREAMED_OPERAND = "streamed FMA operand"
    # Amid arithmetic, which the compiler may finish for one element before it starts the next.
    INTERMEDIATE = "intermediate"
    # These could be rebuilt from what is held anyway, which the compiler sometimes does.
    WIDENED = "widened copy"
    DEFERRABLE = "deferrable"
    INDEX = "index"
    LOOP_INDEX = "index across a loop"
    GENERATED = "generated"
    # These exist only while one op runs.
    MATH_SCRATCH = "math scratch"
    TRIGONOMETRY_SCRATCH = "trigonometry scratch"
    SCAN_SCRATCH = "scan scratch"
    SHARED_ADDRESSES = "shared-memory addresses"


# Fitted by benchmarks/build_time_calibrate.py.
WEIGHTS = {
    Kind.HELD: 1.0,
    Kind.CARRIED_POINTER: 0.65,
    Kind.DPAS_OPERAND: 0.75,
    Kind.DPAS_RESULT: 1.1,
    Kind.FMA_OPERAND: 0.75,
    Kind.STREAMED_OPERAND: 0.0,
    Kind.INTERMEDIATE: 0.5,
    Kind.WIDENED: 0.45,
    Kind.DEFERRABLE: 0.2,
    Kind.INDEX: 0.05,
    Kind.LOOP_INDEX: 0.3,
    Kind.GENERATED: 0.75,
    Kind.MATH_SCRATCH: 0.9,
    Kind.TRIGONOMETRY_SCRATCH: 3.35,
    Kind.SCAN_SCRATCH: 2.3,
    Kind.SHARED_ADDRESSES: 0.35,
}

_WIDENINGS = frozenset(
    "arith.extf arith.extsi arith.extui arith.sitofp arith.uitofp tt.fp_to_fp".split()
)
# Each expands to a long sequence of instructions.
_LONG_MATH = frozenset(
    """math.log math.log2 math.erf tt.extern_elementwise tt.precise_sqrt
    tt.precise_divf tt.mulhiui""".split()
)
_TRIGONOMETRY = re.compile(r'symbol = "__\w+_(?:sin|cos|tan)f?"')
_SUBROUTINES = ("tt.precise_sqrt", "tt.precise_divf")
_NOT_ADDRESSING = ("arith.cmpf", "tt.mulhiui")
_DOT_KINDS = {
    "dpas": Kind.DPAS_RESULT,
    "dpas operand": Kind.DPAS_OPERAND,
    "fma operand": Kind.FMA_OPERAND,
}
# A small broadcast operand should not stop an op from counting as no larger than its result.
_SOURCE_SLACK = 1.125
_MAX_SOURCES = 8
_MAX_SIMD = 64


@dataclass(slots=True)
class Charge:
    """`tensor` needs `bytes` per hardware thread after each step from `start` to before `end`."""

    kind: Kind
    tensor: Tensor
    bytes: int
    start: int
    end: int

    @property
    def weighted_bytes(self) -> int:
        return round(self.bytes * WEIGHTS[self.kind])


class Pressure:
    """The estimate for a module's kernel, as if it had `warp_factor` times its warps."""

    def __init__(self, module: Module, machine: Machine, warp_factor: int = 1) -> None:
        self.machine = machine
        top = module.top()
        self.simd = top.int_attribute("ttg.threads-per-warp") or 0
        self.num_warps = top.int_attribute("ttg.num-warps") or 0
        if not 0 < self.simd <= _MAX_SIMD or self.num_warps <= 0:
            raise top.unsupported(
                "the module needs `ttg.num-warps` and `ttg.threads-per-warp`: is it TTGIR?"
            )
        liveness = Liveness(module)
        self.steps = liveness.steps
        self._warp_factor = warp_factor
        self._tensors = [tensor for tensor in liveness.tensors if tensor.uses]
        self._addresses: set[Tensor] = set()
        # The step that consumes each tensor whose making could wait until then.
        self._deferrable: dict[Tensor, int] = {}
        self._follow_uses()
        used = used_shares(self.steps)
        self._sizes = {t: round(self._size(t) * used.get(t, 1)) for t in self._tensors}
        self.charges = list(self._charges())
        changes = [0] * (len(self.steps) + 1)
        for charge in self.charges:
            weighted = charge.weighted_bytes
            changes[charge.start] += weighted
            changes[charge.end] -= weighted
        self.live_bytes = list(accumulate(changes[:-1]))
        self.peak_bytes = max(self.live_bytes, default=0)

    def calls_library(self) -> bool:
        """Whether an op may become a subroutine, whose own registers the estimate leaves out."""
        return any(step.op.name in _SUBROUTINES for step in self.steps)

    def at_peak(self) -> tuple[int, list[Charge]]:
        """The first step with the most live bytes, and what they are, largest first."""
        step = self.live_bytes.index(self.peak_bytes) if self.steps else 0
        live = [c for c in self.charges if c.start <= step < c.end and c.weighted_bytes]
        return step, sorted(live, key=lambda charge: -charge.weighted_bytes)

    def _follow_uses(self) -> None:
        """Find the tensors that only address memory, and those that one later op consumes."""
        needed_at = list(range(len(self.steps)))
        for tensor in reversed(self._tensors):
            users = [self.steps[use] for use in tensor.uses]
            kind = tensor.value.type
            if (
                kind.is_pointer
                or kind.element == "i1"
                or (tensor.cheap and all(map(self._makes_address, users)))
            ):
                self._addresses.add(tensor)
            if self.steps[tensor.born].pinned:
                continue
            consumers = {needed_at[use] for use in tensor.uses}
            if len(consumers) == 1 and all(user.scope is tensor.scope for user in users):
                self._deferrable[tensor] = needed_at[tensor.born] = consumers.pop()

    def _makes_address(self, step: Step) -> bool:
        if step.op.name in _NOT_ADDRESSING or (
            step.pinned and step.op.name != "ttg.convert_layout"
        ):
            return False
        return all(result in self._addresses or not result.uses for result in step.writes)

    def _size(self, tensor: Tensor) -> int:
        """A value that is the same in all lanes is held once, and an address once for each run."""
        share, count, lanes = tensor.share, 1, 1
        for dim, axis in enumerate(share.axes):
            if tensor.varying >> dim & 1:
                count *= axis.count_per_lane // (axis.run if tensor in self._addresses else 1)
                if axis.spans_lanes or (axis.spans_warps and tensor.addressed):
                    lanes = self.simd
        # New warps split the rows or the columns of a dot, and only one operand with them.
        factor = self._warp_factor**0.5 if "operand" in share.kind else self._warp_factor
        return max(1, round(count / factor)) * lanes * (tensor.value.type.element_bits or 0) // 8

    def _charges(self) -> Iterator[Charge]:
        own_ends = {tensor: tensor.last_needed(self.steps) for tensor in self._tensors}
        kinds = self._kinds(own_ends)
        ends = dict(own_ends)
        for tensor in reversed(self._tensors):
            if tensor in kinds:
                for source in self.steps[tensor.born].reads:
                    ends[source] = max(ends[source], ends[tensor])
        pinned = [index for index, step in enumerate(self.steps) if step.pinned]
        for tensor, size in self._sizes.items():
            kind, end, settled = kinds.get(tensor), own_ends[tensor], 0
            if kind is Kind.INDEX and end > tensor.uses[-1]:
                kind = Kind.LOOP_INDEX
            elif kind is None:
                kind, end = _held_kind(tensor, self.machine), ends[tensor]
            if kind is Kind.HELD and (following := bisect_left(pinned, tensor.born)) < len(pinned):
                settled = min(end, pinned[following] - 1)
            if settled > tensor.born:
                yield Charge(Kind.INTERMEDIATE, tensor, size, tensor.born, settled)
            for start, stop in tensor.stretches(self.steps, end):
                yield Charge(kind, tensor, size, max(start, settled), stop)
            if scratch := _scratch(tensor, size):
                yield Charge(scratch[0], tensor, scratch[1], tensor.born, tensor.born + 1)

    def _kinds(self, ends: dict[Tensor, int]) -> dict[Tensor, Kind]:
        """The tensors that need not be held, as keeping their sources instead costs no more."""
        kinds: dict[Tensor, Kind] = {}
        sources_of: dict[Tensor, set[Tensor]] = {}
        for tensor, size in self._sizes.items():
            step = self.steps[tensor.born]
            if step.pinned:
                continue
            sources: set[Tensor] = set()
            for read in step.reads:
                sources.update(sources_of.get(read, (read,)))
            needed_until = self._deferrable.get(tensor, ends[tensor])
            source_bytes = sum(self._sizes[s] for s in sources if ends[s] <= needed_until)
            if source_bytes > size * _SOURCE_SLACK or len(sources) > _MAX_SOURCES:
                continue
            if tensor in self._addresses:
                kinds[tensor] = Kind.INDEX
            elif tensor.cheap:
                kinds[tensor] = Kind.GENERATED
            elif tensor in self._deferrable:
                kinds[tensor] = Kind.DEFERRABLE
            elif step.op.name in _WIDENINGS or (
                2 * source_bytes <= size and step.op.name.startswith("arith.")
            ):
                kinds[tensor] = Kind.WIDENED
            else:
                continue
            sources_of[tensor] = sources
        return kinds


def _held_kind(tensor: Tensor, machine: Machine) -> Kind:
    if tensor.value.type.is_pointer:
        return Kind.CARRIED_POINTER
    if tensor.share.kind == "fma operand" and machine.streams_fma_operands:
        return Kind.STREAMED_OPERAND
    return _DOT_KINDS.get(tensor.share.kind, Kind.HELD)


def _scratch(tensor: Tensor, size: int) -> tuple[Kind, int] | None:
    """What the op that makes `tensor` needs besides, in proportion to the result."""
    op, run = tensor.op, max(axis.run for axis in tensor.share.axes)
    if op.name in ("math.sin", "math.cos") or _TRIGONOMETRY.search(op.code):
        return Kind.TRIGONOMETRY_SCRATCH, size
    if op.name in _LONG_MATH:
        return Kind.MATH_SCRATCH, size
    if op.name == "tt.scan":
        return Kind.SCAN_SCRATCH, size // run
    if op.name in ("ttg.convert_layout", "ttg.local_load") and tensor.share.kind != "fma operand":
        return Kind.SHARED_ADDRESSES, size * 32 // (tensor.value.type.element_bits or 32) // run
    return None
