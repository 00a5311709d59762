"""`register-pressure`: an estimate of the bytes that one hardware thread holds after each op.

A tensor's size follows from its layout. Whether it is really held depends on Intel's compiler,
which moves arithmetic towards its use and recomputes what is cheap, but keeps loads, stores and
reductions in order. So each `LiveRange` of a tensor has a `Kind`, and each kind has a weight.
"""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate

from ..ir.effects import LOADS, STORES
from ..ir.model import Module
from .bounds import used_fractions
from .liveness import Liveness, Step, Tensor, branches
from .machine import Machine
from .weights import LIKELY, Kind

_WIDENINGS = frozenset(
    "arith.extf arith.extsi arith.extui arith.sitofp arith.uitofp tt.fp_to_fp".split()
)
# Each expands to a long sequence of instructions.
_LONG_MATH = frozenset(
    """math.log math.log2 math.erf tt.extern_elementwise tt.precise_sqrt
    tt.precise_divf tt.mulhiui""".split()
)
_TRIGONOMETRY = re.compile(r'symbol = "__\w+_(?:sin|cos|tan)f?"')
# The compiler can do these a part at a time, in among the ops around them.
_DIVISIBLE = LOADS | frozenset(
    """tt.dot ttg.convert_layout ttg.local_alloc ttg.local_load ttig.prefetch
    ttig.descriptor_prefetch triton_intel_gpu.prefetch""".split()
)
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
# The most of a row that one 2D block load brings.
_SLICE_BYTES = 64
_MAX_SIMD = 64


@dataclass(slots=True)
class LiveRange:
    """`tensor` needs `bytes` per hardware thread after each step from `start` to before `end`."""

    kind: Kind
    tensor: Tensor
    bytes: int
    start: int
    end: int

    @property
    def weighted_bytes(self) -> int:
        return round(self.bytes * LIKELY[self.kind])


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
        # The step that consumes each tensor that need not be computed until then.
        self._deferrable: dict[Tensor, int] = {}
        self._follow_uses()
        used = used_fractions(self.steps)
        self._sizes = {t: round(self._size(t) * used.get(t, 1)) for t in self._tensors}
        self.ranges = list(self._live_ranges())
        self.live_bytes = self.weighted(LIKELY)
        self.peak_bytes = max(self.live_bytes, default=0)

    def weighted(self, weights: Mapping[Kind, float]) -> list[int]:
        """The live bytes after each step."""
        changes = [0] * (len(self.steps) + 1)
        for each in self.ranges:
            counted = round(each.bytes * weights[each.kind])
            changes[each.start] += counted
            changes[each.end] -= counted
        return list(accumulate(changes[:-1]))

    def calls_library(self) -> bool:
        """True if an op may become a subroutine, whose own registers the estimate leaves out."""
        return any(step.op.name in _SUBROUTINES for step in self.steps)

    def has_dot_result_in_shared_memory(self) -> bool:
        """True where warps split a dot's columns, and so pass its result through shared memory.

        The result is read back an element at a time, from addresses that the estimate leaves out.
        """
        stored = (step.reads for step in self.steps if step.op.name == "ttg.local_alloc")
        return any(tensor.share.kind == "dpas" for reads in stored for tensor in reads)

    def at_peak(self) -> tuple[int, list[LiveRange]]:
        """The first step with the most live bytes, and what they are, largest first."""
        step = self.live_bytes.index(self.peak_bytes) if self.steps else 0
        live = [c for c in self.ranges if c.start <= step < c.end and c.weighted_bytes]
        return step, sorted(live, key=lambda each: -each.weighted_bytes)

    def _follow_uses(self) -> None:
        """Find the tensors that only address memory, and those that one later op consumes."""
        needed_at = list(range(len(self.steps)))
        for tensor in reversed(self._tensors):
            users = [self.steps[use] for use in tensor.uses]
            is_address = tensor.value.type.is_pointer or tensor.value.type.element == "i1"
            if is_address or (tensor.is_generated and all(map(self._makes_address, users))):
                self._addresses.add(tensor)
            if not self.steps[tensor.defined_at].is_movable:
                continue
            consumers = {needed_at[use] for use in tensor.uses}
            if len(consumers) == 1 and all(user.scope is tensor.scope for user in users):
                self._deferrable[tensor] = needed_at[tensor.defined_at] = consumers.pop()

    def _makes_address(self, step: Step) -> bool:
        is_arithmetic = step.is_movable or step.op.name == "ttg.convert_layout"
        if step.op.name in _NOT_ADDRESSING or not is_arithmetic:
            return False
        return all(result in self._addresses or not result.uses for result in step.writes)

    def _size(self, tensor: Tensor) -> int:
        """A value that is the same in all lanes is held once, and an address once for each run."""
        share, count, lanes = tensor.share, 1, 1
        for dim, axis in enumerate(share.axes):
            if tensor.varying >> dim & 1:
                count *= axis.count_per_lane // (axis.run if tensor in self._addresses else 1)
                if axis.spans_lanes or (axis.spans_warps and tensor.is_per_lane):
                    lanes = self.simd
        # New warps split the rows or the columns of a dot, and only one operand with them.
        factor = self._warp_factor**0.5 if "operand" in share.kind else self._warp_factor
        return max(1, round(count / factor)) * lanes * (tensor.value.type.element_bits or 0) // 8

    def _live_ranges(self) -> Iterator[LiveRange]:
        own_ends = {tensor: tensor.last_needed(self.steps) for tensor in self._tensors}
        kinds = self._kinds(own_ends)
        ends = dict(own_ends)
        for tensor in reversed(self._tensors):
            if tensor in kinds:
                for source in self.steps[tensor.defined_at].reads:
                    ends[source] = max(ends[source], ends[tensor])
        fixed = [index for index, step in enumerate(self.steps) if not step.is_movable]
        passed_to: Counter[int] = Counter()
        indivisible = self._indivisible_steps(fixed)
        for tensor, size in self._sizes.items():
            kind, first, end, settled = kinds.get(tensor), tensor.defined_at, own_ends[tensor], 0
            if self._is_block_address(tensor):
                kind = Kind.BLOCK_ADDRESS
            elif slices := self._slices(tensor):
                kind, size = Kind.DPAS_SLICE, size // slices
            elif kind is Kind.INDEX and end > tensor.uses[-1]:
                kind = Kind.LOOP_INDEX
            elif kind is None:
                kind, end = _held_kind(tensor, self.machine), ends[tensor]
            if kind is Kind.HELD and (following := bisect_left(fixed, first)) < len(fixed):
                settled = min(end, fixed[following] - 1)
            if kind in (Kind.HELD, Kind.DPAS_RESULT) and self._is_passing(tensor, end, indivisible):
                kind = Kind.PASSING
                passed_to[end] += size
            if settled > first:
                yield LiveRange(Kind.INTERMEDIATE, tensor, size, first, settled)
            for start, stop in tensor.intervals(self.steps, end):
                yield LiveRange(kind, tensor, size, max(start, settled), stop)
            if scratch := _scratch(tensor, size):
                yield LiveRange(scratch[0], tensor, scratch[1], first, first + 1)
        yield from self._awaiting_stores(passed_to, indivisible)

    def _indivisible_steps(self, fixed: list[int]) -> list[int]:
        """The steps that the compiler finishes whole. A store in place is not one of them."""
        ops = {index: self.steps[index].op for index in fixed}
        loaded = {value for op in ops.values() if op.name == "tt.load" for value in op.operands[:1]}
        return [
            index
            for index, op in ops.items()
            if op.name not in _DIVISIBLE
            and not (op.name == "tt.store" and loaded.intersection(op.operands[:1]))
        ]

    def _awaiting_stores(self, passed_to: Counter[int], steps: list[int]) -> Iterator[LiveRange]:
        """The stored tensor, or the passing ones that it is made of if they are smaller."""
        for index in passed_to.keys() & steps:
            step, passed = self.steps[index], passed_to[index]
            for tensor in step.reads if step.op.name in STORES else ():
                if tensor not in self._addresses:
                    size = min(self._sizes[tensor], passed)
                    yield LiveRange(Kind.AWAITING_STORE, tensor, size, index - 1, index)

    def _is_passing(self, tensor: Tensor, end: int, indivisible: list[int]) -> bool:
        """True if the tensor is live only across divisible ops, and so need never exist whole."""
        following = bisect_right(indivisible, tensor.defined_at)
        if tensor.op.regions or following == len(indivisible) or indivisible[following] < end:
            return False
        user = self.steps[end].op
        takes_all_at_once = user.name.startswith("scf") or branches(user)
        is_loaded_for_it = tensor.op.name in LOADS and not takes_all_at_once
        return indivisible[following] > end or is_loaded_for_it

    def _is_block_address(self, tensor: Tensor) -> bool:
        """Triton lays pointers out as a dot's tile only where it means to use block IO."""
        if tensor.value.type.is_pointer:
            return tensor.share.kind.startswith("dpas")
        return tensor.share.kind == "dpas operand" and tensor in self._addresses

    def _slices(self, tensor: Tensor) -> int:
        """In how many slices of K a DPAS operand is loaded, if only its block's dots use it."""
        if tensor.share.kind != "dpas operand":
            return 0
        users = [self.steps[use] for use in tensor.uses]
        if any(user.scope is not tensor.scope or user.op.name != "tt.dot" for user in users):
            return 0
        left = users[0].op.operands[0].type
        depth_bytes = (left.shape or (0,))[-1] * (left.element_bits or 0) // 8
        return max(1, depth_bytes // _SLICE_BYTES)

    def _kinds(self, ends: dict[Tensor, int]) -> dict[Tensor, Kind]:
        """The tensors that need not be held, as keeping their sources instead costs no more."""
        kinds: dict[Tensor, Kind] = {}
        sources_of: dict[Tensor, set[Tensor]] = {}
        for tensor, size in self._sizes.items():
            step = self.steps[tensor.defined_at]
            if not step.is_movable:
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
            elif tensor.is_generated:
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
    if branches(op):
        return Kind.BRANCHING_SCRATCH, size
    if op.name in _LONG_MATH:
        return Kind.MATH_SCRATCH, size
    if op.name == "tt.scan":
        return Kind.SCAN_SCRATCH, size // run
    if op.name in ("ttg.convert_layout", "ttg.local_load") and tensor.share.kind != "fma operand":
        return Kind.SHARED_ADDRESSES, size * 32 // (tensor.value.type.element_bits or 32) // run
    return None
