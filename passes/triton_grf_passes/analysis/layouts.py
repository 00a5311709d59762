"""How many elements of a tensor each lane holds, under each of Triton's layouts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from ..ir.layouts import Layout, LayoutError, layout_of
from ..ir.types import Type

_MAX_PARENTS = 32


class Axis(NamedTuple):
    """The part that one lane holds of one dimension.

    The count includes replication: a tensor smaller than the layout's tile still takes a register
    in every lane. `run` of those elements are neighbours, which one address and one mask serve.
    """

    count_per_lane: int
    run: int = 1
    spans_lanes: bool = False
    spans_warps: bool = False


@dataclass(frozen=True)
class Share:
    """The elements of a tensor that one lane holds, along each axis of its layout."""

    kind: str
    axes: tuple[Axis, ...]

    @property
    def counts(self) -> list[int]:
        return [axis.count_per_lane for axis in self.axes]


def _ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


class Shares:
    """Computes the shares of one module's tensors, and remembers them."""

    def __init__(self, aliases: dict[str, str]) -> None:
        self._aliases = aliases
        self._known: dict[tuple[str, tuple[int, ...]], Share] = {}

    def of(self, tensor: Type) -> Share:
        key = (tensor.layout, tensor.shape)
        if key not in self._known:
            self._known[key] = self._share(*key, depth=0)
        return self._known[key]

    def _share(self, written: str, shape: tuple[int, ...], depth: int) -> Share:
        if depth > _MAX_PARENTS:
            raise LayoutError(f"layouts nest deeper than the limit of {_MAX_PARENTS}")
        layout = layout_of(written, self._aliases)
        if layout.kind == "blocked":
            return _blocked(layout, shape)
        if layout.kind == "linear":
            return _linear(layout, len(shape))
        if layout.kind == "dpas":
            return _dpas(layout, shape, "C")
        if layout.kind == "slice":
            dim = layout.index("dim", len(shape))
            whole = (*shape[:dim], 1, *shape[dim:])
            parent = self._share(layout.field("parent"), whole, depth + 1)
            return Share(parent.kind, parent.axes[:dim] + parent.axes[dim + 1 :])
        if layout.kind == "dot_op":
            operand = layout.index("opIdx", 1)
            outer = layout_of(layout.field("parent"), self._aliases)
            if outer.kind == "dpas":
                return _dpas(outer, shape, "AB"[operand])
            if outer.kind == "blocked":
                return _fma_operand(outer, shape, operand)
            layout = outer
        raise LayoutError(f"no register model for the {layout.kind} layout")


def _blocked(layout: Layout, shape: tuple[int, ...]) -> Share:
    fields = ("sizePerThread", "threadsPerWarp", "warpsPerCTA")
    axes = []
    numbers = (layout.numbers(name, len(shape)) for name in fields)
    for extent, size, lanes, warps in zip(shape, *numbers, strict=True):
        run = max(1, min(size, extent))
        spans = lanes > 1 and extent > run, warps > 1 and extent > run * lanes
        axes.append(Axis(run * _ceil_div(extent, run * lanes * warps), run, *spans))
    return Share("blocked", tuple(axes))


def _linear(layout: Layout, rank: int) -> Share:
    """Each register basis that moves along a dimension doubles the count there."""
    counts, runs = [1] * rank, [1] * rank
    for steps in layout.bases("register", rank):
        if any(steps):
            dim = steps.index(max(steps))
            counts[dim] *= 2
            runs[dim] *= 2 if steps[dim] == runs[dim] else 1
    lanes, warps = (
        [any(steps[dim] for steps in layout.bases(name, rank)) for dim in range(rank)]
        for name in ("lane", "warp")
    )
    return Share("blocked", tuple(map(Axis, counts, runs, lanes, warps)))


def _fma_operand(parent: Layout, shape: tuple[int, ...], operand: int) -> Share:
    """A lane holds the whole of K for each row, or column, of the result that it computes."""
    if len(shape) < 2:
        raise LayoutError("a dot operand needs at least two dimensions")
    axes = list(_blocked(parent, shape).axes)
    axes[-1 - operand] = Axis(shape[-1 - operand])
    return Share("fma operand", tuple(axes))


def _dpas(layout: Layout, shape: tuple[int, ...], matrix: str) -> Share:
    """Warps tile the result. Those in a row hold the same A, those in a column the same B."""
    rank = len(shape)
    if rank < 2:
        raise LayoutError("a DPAS layout needs at least two dimensions")
    warps = layout.numbers("warpsPerCTA", rank)
    if matrix != "C":
        warps[-1 if matrix == "A" else -2] = 1
    fields = ("repeatCount", "systolicDepth", "executionSize", "opsPerChan", "threadsPerWarp")
    rows, depth, columns, packed, lanes = (layout.numbers(name, 1)[0] for name in fields)
    *_, down, along = layout.numbers("repCluster", rank)
    tile = [
        *[1] * (rank - 2),
        depth * packed if matrix == "B" else rows * down,
        depth * packed if matrix == "A" else columns * along,
    ]
    # Lanes run along the columns, and on to the next row where a row is too short for them.
    across = min(lanes, tile[-1])
    lane_counts = [*[1] * (rank - 2), lanes // across, across]
    axes = []
    for extent, size, lane_count, warp_count in zip(shape, tile, lane_counts, warps, strict=True):
        per_warp = min(extent, size * _ceil_div(extent, size * warp_count))
        axes.append(Axis(_ceil_div(per_warp, lane_count), 1, lane_count > 1, per_warp < extent))
    return Share("dpas" if matrix == "C" else "dpas operand", tuple(axes))
