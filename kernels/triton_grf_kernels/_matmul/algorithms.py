"""Lists the algorithms that can compute a problem on a device, by their estimated time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from .._backend import Backend
from .._block_io import HAS_DESCRIPTORS
from .._choices import VENDOR
from . import vendor
from .device.access import RAGGED_ROWS
from .problem import Problem, Strides, fits_descriptor
from .tiles import Tile, Tuning, kind_of, tuning_for

# Up to these sizes the launch costs more than the product, so the general kernel saves a compile.
_TINY_MULTIPLIES = 2**20
_TINY_K = 256
_LARGEST_TAIL_TILE = 64 * 128
_SPLITS = (2, 4, 8, 16, 32, 64)
_FEWEST_STEPS_PER_SPLIT = 2
_TAIL_LAUNCH_US = 1.5
# Split-K costs two more compiles and a workspace, so by a rough estimate it must win clearly.
_UNFITTED_SPLIT_COSTS = 5.5, 1.2
# With ragged K, a persistent program searches twice for each tile's group, with no work to overlap.
_GROUP_SEARCH_US = 0.9
# When arithmetic and memory traffic overlap, this share of the shorter still adds to the time.
_EXPOSED_SHARE = 0.15
_SLOWDOWN = {"tma": 1.0, "descriptor": 1.0, "pointer": 1.1, "general": 4.0}
# Beside the rate for 16-bit operands.
_RELATIVE_RATE = {"int8": 2.0, "fp8": 2.0, "fp8_fast": 2.0, "tf32": 0.5, "fp32": 0.07}


class Tail(NamedTuple):
    """The columns from `start` on go to a second launch, whose smaller tile fills the cores."""

    tile: Tile
    start: int


@dataclass(frozen=True)
class MatmulAlgorithm:
    """A kernel and tile, or a library, that runs a plan with `workspace_bytes` of scratch."""

    name: str
    workspace_bytes: int = 0
    # None for PyTorch's reference and for the vendor's library.
    _tile: Tile | None = field(default=None, repr=False)
    _splits: int = field(default=1, repr=False)
    _tail: Tail | None = field(default=None, repr=False)


def cdiv(total: int, step: int) -> int:
    """Ceiling division. `triton.cdiv` takes microseconds, and a plan needs hundreds of calls."""
    return -(-total // step)


def k_per_split(k: int, tile: Tile, splits: int) -> int:
    return cdiv(cdiv(k, tile.k), splits) * tile.k


def _supports(problem: Problem, tile: Tile, among: tuple[Tile, ...]) -> bool:
    if tile.form in ("general", "pointer"):
        return True
    if not HAS_DESCRIPTORS:
        return False
    config = problem.config
    if tile.no_c_or_aux and (config.beta or problem.epilogue.has_aux):
        return False
    if tile.strip_n and (problem.ragged or problem.epilogue.has_aux):
        return False
    if tile.form == "descriptor":
        matrices = {"a", "b", "c", "d"} if config.beta else {"a", "b", "d"}
        blocks = matrices & problem.block_operands
        # The other matrices use pointers, which fit in registers only if the tile has that form.
        return blocks == matrices or bool(blocks and replace(tile, form="pointer") in among)
    a, b = Strides.of(config.a), Strides.of(config.b)
    # A 32-bit result is stored through shared memory, which the next tile's operands need.
    if tile.persistent and config.d.dtype.itemsize > 2:
        return False
    # The matrix unit takes 8-bit operands straight from shared memory only if K is contiguous.
    if config.a.dtype.itemsize == 1 and (a.by_columns or not b.by_columns):
        return False
    if not (fits_descriptor(config.a) and fits_descriptor(config.b)):
        return False
    # A group can start anywhere, and a descriptor's innermost offset must be aligned.
    if problem.ragged == "k":
        return a.by_columns and not b.by_columns and problem.k <= RAGGED_ROWS.value
    return not (problem.ragged == "m" and a.by_columns)


def _tile_count(problem: Problem, tile: Tile, n: int) -> float:
    """The tiles in `n` columns. With ragged rows, each group is taken to waste half a tile."""
    down: float = cdiv(problem.m, tile.m)
    if problem.ragged == "m":
        filled = min(problem.groups, problem.m)
        down = max(filled, problem.m / tile.m + filled / 2)
    return problem.batch * down * cdiv(n, tile.n)


def _split_counts(problem: Problem, tile: Tile, cores: int) -> Iterator[int]:
    yield 1
    if problem.ragged or tile.persistent or tile.strip_n:
        return
    for splits in _SPLITS:
        leaves_cores_idle = 0 < _tile_count(problem, tile, problem.n) * splits / 2 < cores
        if leaves_cores_idle and problem.k >= splits * tile.k * _FEWEST_STEPS_PER_SPLIT:
            yield splits


def _overlapped_us(first: float, second: float) -> float:
    return max(first, second) + _EXPOSED_SHARE * min(first, second)


def _estimate_us(
    problem: Problem, tile: Tile, splits: int, n: int, backend: Backend, tuning: Tuning
) -> float:
    """The estimated time to compute `n` of the result's columns."""
    config = problem.config
    element_bytes = config.a.dtype.itemsize
    kind = kind_of(problem, backend)
    rate = tuning.core_flops_per_us * _RELATIVE_RATE.get(kind, 1.0)
    depth = problem.k / max(problem.groups, 1) if problem.ragged == "k" else problem.k
    # TMA takes about twice as long over a row that lies past the matrix's end.
    rows = tile.m + (max(tile.m - problem.m, 0) if tile.form == "tma" and not problem.ragged else 0)
    tile_us = k_per_split(int(depth) or 1, tile, splits) * _overlapped_us(
        2 * tile.m * tile.n / rate,
        (rows + tile.n) * element_bytes / tuning.core_cache_bytes_per_us,
    )
    programs = _tile_count(problem, tile, n) * splits
    if problem.ragged == "m":
        waves = max(1, programs / backend.cores + 0.5)
    else:
        waves = cdiv(int(programs), backend.cores)
    b_matrices = min(problem.groups, problem.m) if problem.ragged == "m" else 1
    read_bytes = problem.batch * depth * (problem.m + b_matrices * n) * element_bytes
    tile_us = tile_us * (tile.slowdown or _SLOWDOWN[tile.form]) + tile.start_us
    if tile.persistent and problem.ragged == "k":
        tile_us += _GROUP_SEARCH_US
    total = _overlapped_us(
        max(waves, tile.lone_slowdown) * tile_us, read_bytes / tuning.memory_bytes_per_us
    )
    if splits > 1:
        summing_us, margin = tuning.split_costs.get(kind, _UNFITTED_SPLIT_COSTS)
        total += summing_us + 2 * _workspace_bytes(problem, splits) / tuning.memory_bytes_per_us
        total *= margin
    return total


def _workspace_bytes(problem: Problem, splits: int) -> int:
    partial_bytes = problem.batch * problem.m * problem.n * problem.sum_dtype.itemsize
    return splits * partial_bytes if splits > 1 else 0


def _tails(problem: Problem, tile: Tile, among: list[Tile], cores: int) -> list[Tail]:
    """Smaller tiles for the columns on which a persistent tile's last wave would idle cores."""
    # c may be d, so after a failed second launch the fallback could not start again.
    if (
        not tile.persistent
        or problem.ragged
        or problem.config.beta
        or not problem.m * problem.batch
    ):
        return []
    down = int(_tile_count(problem, tile, 1))
    start = down * cdiv(problem.n, tile.n) // cores * cores // down * tile.n
    smaller = [
        one for one in among if one.form == tile.form and one.m * one.n <= _LARGEST_TAIL_TILE
    ]
    return [Tail(one, start) for one in smaller if 0 < start < problem.n and start % one.n == 0]


def algorithm_for(
    problem: Problem, tile: Tile, splits: int = 1, tail: Tail | None = None
) -> MatmulAlgorithm:
    name = f"{tile.form}_{tile.m}x{tile.n}x{tile.k}" + (f"_split{splits}" if splits > 1 else "")
    if tail is not None:
        name += f"_then_{tail.tile.m}x{tail.tile.n}"
    return MatmulAlgorithm(name, _workspace_bytes(problem, splits), tile, splits, tail)


def ranked_algorithms(problem: Problem, backend: Backend) -> tuple[MatmulAlgorithm, ...]:
    """Every algorithm that can run `problem`, by estimated time. Some need no workspace."""
    if backend.name == "reference":
        return (MatmulAlgorithm("reference"),)
    tuning = tuning_for(backend)
    kind = kind_of(problem, backend)
    multiplies = problem.batch * problem.m * problem.n * problem.k
    tiny = multiplies <= _TINY_MULTIPLIES and problem.k <= _TINY_K

    def rank(choice: tuple[Tile, int, Tail | None]) -> tuple[bool, float]:
        tile, splits, tail = choice
        n = problem.n if tail is None else tail.start
        us = _estimate_us(problem, tile, splits, n, backend, tuning)
        if tail is not None:
            us += _TAIL_LAUNCH_US
            us += _estimate_us(problem, tail.tile, 1, problem.n - n, backend, tuning)
        return not (tiny and choice == (tuning.general, 1, None)), us

    listed = tuning.tiles[kind]
    tiles = [tile for tile in (*listed, tuning.general) if _supports(problem, tile, listed)]
    choices: list[tuple[Tile, int, Tail | None]] = []
    for tile in tiles:
        choices += [(tile, splits, None) for splits in _split_counts(problem, tile, backend.cores)]
        tailed = [(tile, 1, tail) for tail in _tails(problem, tile, tiles, backend.cores)]
        choices += sorted(tailed, key=rank)[:1]
    ranked = [algorithm_for(problem, *choice) for choice in sorted(choices, key=rank)]
    if backend.has_vendor_library and vendor.supports(problem, backend):
        # The library is at least second, so that a short list for tuning includes it.
        ranked.insert(0 if vendor.is_default(problem, backend) else 1, MatmulAlgorithm(VENDOR))
    return tuple(ranked)
