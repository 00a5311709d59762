"""How many elements of a tensor each lane holds, under each of Triton's layouts."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ._types import Type, split_list

_ENCODING = re.compile(r"#[\w.]+\.(\w+)<\{(.*)\}>")
_NUMBERS = re.compile(r"\d{1,10}")
_MAX_PARENTS = 32
_MAX_BASES = 32


class LayoutError(ValueError):
    """A layout that has no model here, or that does not fit its tensor."""


@dataclass(frozen=True)
class Share:
    """One lane's part of a tensor.

    `counts` has the elements along each dimension. Replication is included: a tensor smaller
    than the layout's tile still takes a register in every lane. `runs` has how many of those
    are neighbours, so that one address and one mask can serve them all. `spread` tells along which
    dimensions the lanes of a warp hold different elements.
    """

    kind: str
    counts: tuple[int, ...]
    runs: tuple[int, ...]
    spread: tuple[bool, ...]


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
            return Share(
                parent.kind,
                parent.counts[:dim] + parent.counts[dim + 1 :],
                parent.runs[:dim] + parent.runs[dim + 1 :],
                parent.spread[:dim] + parent.spread[dim + 1 :],
            )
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
    runs, lanes, warps = (
        encoding.sizes(name, len(shape))
        for name in ("sizePerThread", "threadsPerWarp", "warpsPerCTA")
    )
    runs = list(map(min, runs, shape))
    counts = (
        run * _ceil_div(extent, max(run, 1) * lane * warp)
        for extent, run, lane, warp in zip(shape, runs, lanes, warps, strict=True)
    )
    spread = (
        lane > 1 and extent > run for extent, run, lane in zip(shape, runs, lanes, strict=True)
    )
    return Share("blocked", tuple(counts), tuple(runs), tuple(spread))


def _linear(encoding: _Encoding, rank: int) -> Share:
    """Each register basis that moves along a dimension doubles the count there."""
    counts, runs = [1] * rank, [1] * rank
    for steps in encoding.bases("register", rank):
        if any(steps):
            dim = steps.index(max(steps))
            counts[dim] *= 2
            runs[dim] *= 2 if steps[dim] == runs[dim] else 1
    lanes = encoding.bases("lane", rank)
    spread = (any(steps[dim] for steps in lanes) for dim in range(rank))
    return Share("blocked", tuple(counts), tuple(runs), tuple(spread))


def _fma_operand(parent: _Encoding, shape: tuple[int, ...], operand: int) -> Share:
    """A lane holds the whole of K for each row, or column, of the result that it computes."""
    if len(shape) < 2:
        raise LayoutError("a dot operand needs at least two dimensions")
    result = _blocked(parent, shape)
    counts, spread = list(result.counts), list(result.spread)
    counts[-1 - operand], spread[-1 - operand] = shape[-1 - operand], False
    return Share("fma operand", tuple(counts), (1,) * len(shape), tuple(spread))


def _dpas(encoding: _Encoding, shape: tuple[int, ...], matrix: str) -> Share:
    """Warps tile the result. Those in a row hold the same A, those in a column the same B."""
    rank = len(shape)
    if rank < 2:
        raise LayoutError("a DPAS layout needs at least two dimensions")
    warps = encoding.sizes("warpsPerCTA", rank)
    if matrix != "C":
        warps[-1 if matrix == "A" else -2] = 1
    tile = encoding.sizes(matrix, rank)
    per_warp = [
        min(extent, size * _ceil_div(extent, size * count))
        for extent, size, count in zip(shape, tile, warps, strict=True)
    ]
    # Lanes run along the columns, and on to the next row where a row is too short for them.
    (lanes,) = encoding.sizes("threadsPerWarp", 1)
    across = min(lanes, tile[-1])
    counts = (
        *per_warp[:-2],
        _ceil_div(per_warp[-2], lanes // across),
        _ceil_div(per_warp[-1], across),
    )
    spread = (*[False] * (rank - 2), across < lanes, True)
    return Share("dpas" if matrix == "C" else "dpas operand", counts, (1,) * rank, spread)
