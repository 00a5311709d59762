"""Finds the tensors that need registers of their own, and the steps over which each is live.

Ops are numbered in printed order. An op with a body takes one more step, after that body, where
its results appear.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..ir.effects import VIEWS, has_known_effects, is_elementwise
from ..ir.layouts import LayoutError
from ..ir.model import Block, Module, Op, Value
from .layouts import Share, Shares

_EVERY_DIM = -1
_LOOPS = ("scf.for", "scf.while")


def branches(op: Op) -> bool:
    """True if the op's code branches for each element. The compiler moves no load across it."""
    return op.name == "tt.extern_elementwise" and 'symbol = "__imf_tanhf"' in op.code


@dataclass(eq=False, slots=True)
class Scope:
    """A block, from step `start` to `end`. Control never gets from a `bypassed` block to it."""

    parent: Scope | None
    start: int
    is_loop: bool
    bypassed: list[Scope]
    end: int = 0


@dataclass(eq=False, slots=True)
class Step:
    """An op, with the tensors that it reads and writes. The compiler may reorder a movable one."""

    op: Op
    scope: Scope
    is_movable: bool
    reads: list[Tensor]
    writes: list[Tensor] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Tensor:
    """The registers behind one value and all views of it.

    `varying` has a bit for each dimension along which elements differ: a broadcast operand is
    held, and computed on, once. A generated tensor comes from ranges and scalars alone. A per-lane
    tensor comes from a range or a load: the compiler cannot prove that a warp's lanes agree on it,
    as it can for the result of a reduction.
    """

    value: Value
    op: Op
    share: Share
    varying: int
    is_generated: bool
    is_per_lane: bool
    defined_at: int
    scope: Scope
    uses: list[int] = field(default_factory=list)

    def last_needed(self, steps: list[Step]) -> int:
        """The step of the last use, or the end of the outermost loop that repeats that use."""
        end = self.uses[-1]
        for scope in self._scopes_to(steps[end]):
            if scope.is_loop:
                end = scope.end + 1
        return end

    def intervals(self, steps: list[Step], end: int) -> Iterator[tuple[int, int]]:
        """From its definition to `end`, without the branches from which no use is reached."""
        start = self.defined_at
        scopes = [*self._scopes_to(steps[end]), self.scope]
        for scope in reversed(scopes):
            if scope.is_loop and scope is not self.scope:
                break
            for arm in scope.bypassed:
                if self.defined_at < arm.start and arm.end < end:
                    before = bisect_right(self.uses, arm.end)
                    yield start, max(arm.start, self.uses[before - 1] if before else 0)
                    start = arm.end + 1
        yield start, end

    def _scopes_to(self, step: Step) -> Iterator[Scope]:
        """The scopes around `step` that do not hold this tensor's definition, innermost first."""
        scope: Scope | None = step.scope
        while scope is not None and scope is not self.scope:
            yield scope
            scope = scope.parent


class Liveness:
    """The steps and tensors of a module's kernel. Raises `UnsupportedError`."""

    def __init__(self, module: Module) -> None:
        self.steps: list[Step] = []
        self.tensors: list[Tensor] = []
        self._shares = Shares(module.aliases)
        # Values that are the same in every element are absent: they sit in a scalar register.
        self._views: dict[Value, tuple[Tensor, int]] = {}
        self._function(module.kernel())

    def _function(self, kernel: Op) -> None:
        body = Scope(None, 0, False, [])
        blocks = kernel.regions[0]
        seen: set[str] = set()
        for block in blocks:
            returns = bool(block.ops) and block.ops[-1].name == "tt.return"
            # Early exits may share one block, and a branch back to that makes no loop.
            if not returns:
                seen.add(block.name)
            if block.ops and seen.intersection(block.ops[-1].successors):
                raise block.ops[-1].unsupported("no register model for a backward branch")
            if returns and block is not blocks[-1]:
                body.bypassed.append(self._block(kernel, block, body, []))
            else:
                # Later blocks may use this one's values, so it takes no scope of its own.
                self._ops(kernel, block, body)
        body.end = len(self.steps) - 1

    def _block(self, parent_op: Op, block: Block, parent: Scope, bypassed: list[Scope]) -> Scope:
        scope = Scope(parent, len(self.steps), parent_op.name in _LOOPS, bypassed)
        self._ops(parent_op, block, scope)
        scope.end = len(self.steps) - 1
        return scope

    def _ops(self, parent_op: Op, block: Block, scope: Scope) -> None:
        if parent_op.name != "tt.func":
            self._write(parent_op, block.arguments, scope)
        elif any(value.type.shape for value in block.arguments):
            raise parent_op.unsupported("no register model for a tensor passed between blocks")
        for op in block.ops:
            self._op(op, scope)

    def _op(self, op: Op, scope: Scope) -> None:
        if not has_known_effects(op):
            raise op.unsupported(f"no register model for `{op.name}`")
        views = [self._views[value] for value in op.operands if value in self._views]
        if op.name in VIEWS or self._is_free_conversion(op):
            self.steps.append(Step(op, scope, True, []))
            if views and op.results:
                self._views[op.results[0]] = (views[0][0], _varying_after_view(op, views[0][1]))
            return
        reads = list(dict.fromkeys(tensor for tensor, _ in views))
        for tensor in reads:
            tensor.uses.append(len(self.steps))
        elementwise = is_elementwise(op)
        self.steps.append(Step(op, scope, elementwise and not (reads and branches(op)), reads))
        varying = _EVERY_DIM if op.name == "tt.make_range" else 0
        for _, dims in views:
            varying |= dims
        if elementwise:
            self._write(op, op.results, scope, varying)
            return
        if op.name.startswith("scf.") and op.regions:
            arms: list[Scope] = []
            for block in op.blocks():
                arms.append(self._block(op, block, scope, arms[:1] if op.name == "scf.if" else []))
            if op.name in _LOOPS:
                for arm in arms:
                    arm.end = len(self.steps) - 1
            self.steps.append(Step(op, scope, False, []))
        # Unmasked loads of one address are merged into one.
        is_gather = op.name == "tt.load" and [bool(v.type.shape) for v in op.operands] == [True]
        follows_operand = is_gather or op.name == "ttg.convert_layout"
        self._write(op, op.results, scope, varying if follows_operand else _EVERY_DIM)

    def _is_free_conversion(self, op: Op) -> bool:
        """A DPAS result is already laid out as the A operand of the next DPAS."""
        if op.name != "ttg.convert_layout" or len(op.operands) != 1 or len(op.results) != 1:
            return False
        source, target = self._share(op, op.operands[0]), self._share(op, op.results[0])
        is_chained = (source.kind, target.kind) == ("dpas", "dpas operand")
        return is_chained and source.counts == target.counts

    def _share(self, op: Op, value: Value) -> Share:
        try:
            return self._shares.of(value.type)
        except LayoutError as error:
            raise op.unsupported(str(error)) from None

    def _write(self, op: Op, values: list[Value], scope: Scope, varying: int = _EVERY_DIM) -> None:
        step = self.steps[-1]
        for value in values:
            if value.type.element == "?" and op.name != "arith.constant":
                raise op.unsupported(f"cannot tell the type of {value.name}")
            if not value.type.shape or not varying:
                continue
            if value.type.element_bits is None:
                raise op.unsupported(f"no register model for elements of {value.type.element[:80]}")
            if step.is_movable:
                generated = all(read.is_generated for read in step.reads)
                per_lane = generated or any(read.is_per_lane for read in step.reads)
            else:
                generated, per_lane = False, value.type.is_pointer or not op.regions
            dims = varying & ((1 << len(value.type.shape)) - 1)
            share = self._share(op, value)
            tensor = Tensor(value, op, share, dims, generated, per_lane, len(self.steps) - 1, scope)
            self.tensors.append(tensor)
            step.writes.append(tensor)
            self._views[value] = (tensor, dims)


def _varying_after_view(op: Op, varying: int) -> int:
    """Where the varying dimensions of a view's operand lie in its result."""
    if op.name == "tt.expand_dims":
        axis = min(max(op.int_attribute("axis") or 0, 0), 16)
        return varying >> axis << (axis + 1) | varying & ((1 << axis) - 1)
    if op.name == "tt.trans" and (order := op.int_array("order")):
        return sum((varying >> source & 1) << dim for dim, source in enumerate(order))
    return _EVERY_DIM if op.name in ("tt.reshape", "tt.trans") else varying
