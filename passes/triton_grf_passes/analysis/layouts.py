"""How many elements of a tensor each lane holds, under each of Triton's layouts."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import NamedTuple

from ..ir.types import Type, split_list

_ENCODING = re.compile(r"#[\w.]+\.(\w+)<\{(.*)\}>")
_NUMBERS = re.compile(r"\d{1,10}")
_MAX_PARENTS = 32
_MAX_BASES = 32


class LayoutError(ValueError):
    """A layout that has no model here, or that does not fit its tensor."""


class Axis(NamedTuple):
    """One lane's part of one dimension.

    The count includes replication: a tensor smaller than the layout's tile still takes a register
    in every lane. `run` of those elements are neighbours, which one address and one mask serve.
    """

    count_per_lane: int
    run: int = 1
    spans_lanes: bool = False
    spans_warps: bool = False


@dataclass(frozen=True)
class Share:
    """One lane's part of a tensor."""

    kind: str
    axes: tuple[Axis, ...]

    @property
    def counts(self) -> list[int]:
        return [axis.count_per_lane for axis in self.axes]


def _ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


@dataclass(frozen=True)
class _Encoding:
    kind: str
    fields: dict[str, str]

    def field(self, name: str) -> str:
        if name not in self.fields:
            raise LayoutError(f"the {self.kind} layout has no `{name}`")
        return self.fields[name]

    def sizes(self, name: str, rank: int) -> list[int]:
        sizes = [int(number) for number in _NUMBERS.findall(self.field(name))]
        if len(sizes) != rank or not all(sizes):
            raise LayoutError(f"`{name}` of the {self.kind} layout needs {rank} positive numbers")
        return sizes

    def bases(self, name: str, rank: int) -> list[list[int]]:
        written = split_list(self.field(name)[1:])
        bases = [[int(number) for number in _NUMBERS.findall(basis)] for basis in written]
        if len(bases) > _MAX_BASES or any(len(basis) != rank for basis in bases):
            raise LayoutError(f"`{name}` of the {self.kind} layout needs bases of {rank} numbers")
        return bases

    def index(self, name: str, most: int) -> int:
        written = self.field(name)
        if not _NUMBERS.fullmatch(written) or int(written) > most:
            raise LayoutError(f"`{name}` of the {self.kind} layout must be from 0 to {most}")
        return int(written)


class Layouts:
    """Resolves the layouts of one module."""

    def __init__(self, aliases: dict[str, str]) -> None:
        self._aliases = aliases
        self._encodings: dict[str, _Encoding] = {}
        self._shares: dict[tuple[str, tuple[int, ...]], Share] = {}

    def share(self, tensor: Type) -> Share:
        key = (tensor.layout, tensor.shape)
        if key not in self._shares:
            if not tensor.layout:
                raise LayoutError("a tensor has no layout: this analysis needs TTGIR, not TTIR")
            self._shares[key] = self._share(*key, depth=0)
        return self._shares[key]

    def _encoding(self, written: str) -> _Encoding:
        if written not in self._encodings:
            found = _ENCODING.fullmatch(self._aliases.get(written, written))
            if not found:
                raise LayoutError(f"cannot read the layout {written[:80]}")
            fields = (item.partition("=") for item in split_list(found[2]))
            self._encodings[written] = _Encoding(
                found[1], {name.strip(): value.strip() for name, _, value in fields}
            )
        return self._encodings[written]

    def _share(self, written: str, shape: tuple[int, ...], depth: int) -> Share:
        if depth > _MAX_PARENTS:
            raise LayoutError(f"layouts nest deeper than the limit of {_MAX_PARENTS}")
        encoding = self._encoding(written)
        if encoding.kind == "blocked":
            return _blocked(encoding, shape)
        if encoding.kind == "linear":
            return _linear(encoding, len(shape))
        if encoding.kind == "dpas":
            return _dpas(encoding, shape, "C")
        if encoding.kind == "slice":
            dim = encoding.index("dim", len(shape))
            whole = (*shape[:dim], 1, *shape[dim:])
            parent = self._share(encoding.field("parent"), whole, depth + 1)
            return Share(parent.kind, parent.axes[:dim] + parent.axes[dim + 1 :])
        if encoding.kind == "dot_op":
            operand = encoding.index("opIdx", 1)
            parent_encoding = self._encoding(encoding.field("parent"))
            if parent_encoding.kind == "dpas":
                return _dpas(parent_encoding, shape, "AB"[operand])
            if parent_encoding.kind == "blocked":
                return _fma_operand(parent_encoding, shape, operand)
            encoding = parent_encoding
        raise LayoutError(f"no register model for the {encoding.kind} layout")


def _blocked(encoding: _Encoding, shape: tuple[int, ...]) -> Share:
    fields = ("sizePerThread", "threadsPerWarp", "warpsPerCTA")
    axes = []
    for extent, size, lanes, warps in zip(
        shape, *(encoding.sizes(name, len(shape)) for name in fields), strict=True
    ):
        run = max(1, min(size, extent))
        count = run * _ceil_div(extent, run * lanes * warps)
        axes.append(
            Axis(count, run, lanes > 1 and extent > run, warps > 1 and extent > run * lanes)
        )
    return Share("blocked", tuple(axes))


def _linear(encoding: _Encoding, rank: int) -> Share:
    """Each register basis that moves along a dimension doubles the count there."""
    counts, runs = [1] * rank, [1] * rank
    for steps in encoding.bases("register", rank):
        if any(steps):
            dim = steps.index(max(steps))
            counts[dim] *= 2
            runs[dim] *= 2 if steps[dim] == runs[dim] else 1
    lanes, warps = (
        [any(steps[dim] for steps in encoding.bases(name, rank)) for dim in range(rank)]
        for name in ("lane", "warp")
    )
    return Share("blocked", tuple(map(Axis, counts, runs, lanes, warps)))


def _fma_operand(parent: _Encoding, shape: tuple[int, ...], operand: int) -> Share:
    """A lane holds the whole of K for each row, or column, of the result that it computes."""
    if len(shape) < 2:
        raise LayoutError("a dot operand needs at least two dimensions")
    axes = list(_blocked(parent, shape).axes)
    axes[-1 - operand] = Axis(shape[-1 - operand])
    return Share("fma operand", tuple(axes))


def _dpas(encoding: _Encoding, shape: tuple[int, ...], matrix: str) -> Share:
    """Warps tile the result. Those in a row hold the same A, those in a column the same B."""
    rank = len(shape)
    if rank < 2:
        raise LayoutError("a DPAS layout needs at least two dimensions")
    warps = encoding.sizes("warpsPerCTA", rank)
    if matrix != "C":
        warps[-1 if matrix == "A" else -2] = 1
    rows, depth, columns, packed, lanes = (
        encoding.sizes(name, 1)[0]
        for name in (
            "repeatCount",
            "systolicDepth",
            "executionSize",
            "opsPerChan",
            "threadsPerWarp",
        )
    )
    *_, down, along = encoding.sizes("repCluster", rank)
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
