"""Convolution instances: named kernels that a caller can list, time and run."""

from __future__ import annotations

import functools
import math
import statistics
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from .._backend import Backend, backend_of, resolve_device
from .._block_io import BLOCK_IO_BYTES
from .._checks import check_choice, check_dtype
from .._choices import VENDOR
from .._overlap import check_apart
from . import vendor
from .launches import prepare
from .problem import (
    DIRECTIONS,
    DTYPES,
    OP,
    RANKS,
    ConvProblem,
    Direction,
    Layout,
    check_tensors,
    written_by,
)
from .reference import run_reference
from .support import fits, groups_per_tile
from .surfaces import block_diagonal
from .tiles import Tile, estimated_saving_us, tiles_for

# Takes x, weight, y and a contiguous bias or None. Nothing is checked.
Runner = Callable[[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor | None], None]

_FLOAT_BYTES = 4
_TIMING_ROUNDS = 3
# With fewer channels in a group than this, a matrix tile is nearly all zeros.
_FEWEST_GEMM_CHANNELS = 3
# A depthwise tile with more channels than this must be filled to this share.
_NARROW_LANES, _LEAST_FILLED_SHARE = 32, 0.75


@dataclass(frozen=True)
class ConvInstance:
    """A kernel with its tile and its index width, from `conv_instances`."""

    name: str
    direction: Direction
    rank: int
    dtype: torch.dtype
    index_bits: int
    _backend: Backend = field(repr=False)
    # None for the PyTorch reference or the vendor's library.
    _tile: Tile | None = field(repr=False)

    def supports(self, problem: ConvProblem) -> bool:
        """True if `run` can compute this problem."""
        return (
            (problem.direction, problem.rank, problem.dtype)
            == (self.direction, self.rank, self.dtype)
            and backend_of(problem.device) is self._backend
            and problem.index_bits <= self.index_bits
            and (_is_empty(problem) or self._computes(problem))
        )

    def _computes(self, problem: ConvProblem) -> bool:
        if self.name == VENDOR:
            return vendor.supports(problem)
        return self._tile is None or fits(self._tile, problem)

    def workspace_bytes(self, problem: ConvProblem) -> int:
        """The temporary device memory that `run` takes from PyTorch's allocator."""
        self._require_support(problem)
        if self._tile is None or _is_empty(problem):
            return 0
        if _packs_weight(self._tile, problem):
            members = self._tile.ins // problem.weight.shape[1]
            return members * problem.weight.size * self.dtype.itemsize
        launches = prepare(self._tile, problem, self._backend, self.index_bits == 64, False)
        return _FLOAT_BYTES * launches.partial_elements

    def run(
        self,
        problem: ConvProblem,
        x: torch.Tensor,
        weight: torch.Tensor,
        y: torch.Tensor,
        bias: torch.Tensor | None = None,
    ) -> torch.Tensor:
        """Overwrite and return `y`, `x` or `weight`, as the direction says. No gradient is kept.

        The tensors must be laid out as the problem's were, and `bias` is for forward only.
        """
        runner = self._checked_runner(problem, x, weight, y, bias)
        written = written_by(self.direction, x, weight, y)
        with torch.no_grad():
            runner(x, weight, y, None if bias is None else bias.contiguous())
        torch.autograd.graph.increment_version(written)
        return written

    def time_us(
        self,
        problem: ConvProblem,
        x: torch.Tensor,
        weight: torch.Tensor,
        y: torch.Tensor,
        *,
        repeats: int = 10,
    ) -> float:
        """The wall time per `run` over `repeats` calls, after a warm-up. This synchronises."""
        if repeats < 1:
            raise ValueError(f"{OP}: repeats must be at least 1, not {repeats}")
        self.run(problem, x, weight, y)
        runner = runner_for(self, problem, False)
        synchronize = getattr(torch, problem.device.type).synchronize
        samples = []
        for _ in range(_TIMING_ROUNDS):
            synchronize(problem.device)
            start = time.perf_counter()
            with torch.no_grad():
                for _ in range(repeats):
                    runner(x, weight, y, None)
            synchronize(problem.device)
            samples.append(1e6 * (time.perf_counter() - start) / repeats)
        return statistics.median(samples)

    def _require_support(self, problem: ConvProblem) -> None:
        if not self.supports(problem):
            raise ValueError(
                f"{OP}: {self} does not support {problem}; take one whose `supports` is true, or "
                "the one from `choose_conv_instance`"
            )

    def _checked_runner(
        self,
        problem: ConvProblem,
        x: torch.Tensor,
        weight: torch.Tensor,
        y: torch.Tensor,
        bias: torch.Tensor | None,
    ) -> Runner:
        if bias is not None and self.direction != "forward":
            raise ValueError(f"{OP}: only the forward direction takes a bias")
        device = check_tensors(problem.weight.shape[0], x=x, weight=weight, y=y, bias=bias)
        for name, found, expected in (
            ("the device", device, problem.device),
            ("the dtype", x.dtype, problem.dtype),
            ("x", Layout.of(x), problem.x),
            ("weight", Layout.of(weight), problem.weight),
            ("y", Layout.of(y), problem.y),
        ):
            if found != expected:
                raise ValueError(
                    f"{OP}: {name} is {found}, but the problem was made for {expected}; make "
                    "another with `ConvProblem.from_tensors`"
                )
        if any(each is not None and each.is_neg() for each in (x, weight, y, bias)):
            raise ValueError(f"{OP}: call resolve_neg() on a negated view first")
        inputs = {"x": x, "weight": weight, "y": y, "bias": bias}
        name = written_by(self.direction, "x", "weight", "y")
        check_apart(OP, name, inputs.pop(name), inputs)
        self._require_support(problem)
        return runner_for(self, problem, bias is not None)


def _is_empty(problem: ConvProblem) -> bool:
    return not (problem.x.size and problem.weight.size and problem.y.size)


def _packs_weight(tile: Tile, problem: ConvProblem) -> bool:
    return tile.family == "block" and tile.packs and problem.direction != "backward_weight"


@functools.lru_cache(maxsize=1024)
def runner_for(instance: ConvInstance, problem: ConvProblem, has_bias: bool) -> Runner:
    direction = problem.direction

    def fill(x: torch.Tensor, w: torch.Tensor, y: torch.Tensor, bias: torch.Tensor | None) -> None:
        """With an empty operand, the result is zero or the bias."""
        if bias is None:
            written_by(direction, x, w, y).zero_()
        else:
            y.movedim(1, -1).copy_(bias)

    if _is_empty(problem):
        return fill
    if instance.name == VENDOR:

        def by_library(x: torch.Tensor, w: torch.Tensor, y: torch.Tensor, bias: Any) -> None:
            written_by(direction, x, w, y).copy_(vendor.compute(problem, x, w, y, bias))

        return by_library
    if instance._tile is None:
        return functools.partial(run_reference, problem)
    by_tile = functools.partial(_tile_runner, instance, problem, has_bias)
    if instance._tile.family != "block":
        return by_tile(instance._tile)
    tiles = tiles_for(instance._backend, direction, problem.dtype)
    other = next(tile for tile in tiles if tile.family == "gemm" and fits(tile, problem))
    return _with_fallback(by_tile(instance._tile), by_tile(other))


def _with_fallback(by_blocks: Runner, by_pointers: Runner) -> Runner:
    compiles = True

    def run(x: torch.Tensor, w: torch.Tensor, y: torch.Tensor, bias: torch.Tensor | None) -> None:
        nonlocal compiles
        # Addresses are no part of a problem, so their alignment is checked on each call.
        if compiles and (x.data_ptr() | w.data_ptr() | y.data_ptr()) % BLOCK_IO_BYTES == 0:
            try:
                return by_blocks(x, w, y, bias)
            except torch.OutOfMemoryError:
                raise
            except Exception as error:
                # Intel's releases differ in which descriptors they can compile.
                warnings.warn(f"{OP}: descriptors failed; using pointers: {error}", stacklevel=2)
                compiles = False
        return by_pointers(x, w, y, bias)

    return run


def _tile_runner(
    instance: ConvInstance, problem: ConvProblem, has_bias: bool, tile: Tile
) -> Runner:
    launches = prepare(tile, problem, instance._backend, instance.index_bits == 64, has_bias)
    main, total = launches.main, launches.total
    packs, forward = _packs_weight(tile, problem), problem.direction == "forward"

    def in_one_step(x: torch.Tensor, w: torch.Tensor, y: torch.Tensor, bias: Any) -> None:
        w = block_diagonal(w, tile.ins) if packs else w
        # With no bias, pass the weight as the pointer, which is never read.
        main(x if forward else y, w, w if bias is None else bias, y if forward else x)

    if total is None:
        return in_one_step

    def in_two_steps(x: torch.Tensor, w: torch.Tensor, y: torch.Tensor, _: object) -> None:
        partial = x.new_empty(launches.partial_elements, dtype=torch.float32)
        main(x, y, partial)
        total(partial, w)

    return in_two_steps


def conv_instances(
    direction: Direction, rank: int, dtype: torch.dtype, device: torch.device | str | None = None
) -> list[ConvInstance]:
    """Every instance for a direction, a number of spatial axes and a dtype. Nothing is compiled."""
    check_choice(OP, "direction", direction, DIRECTIONS)
    check_choice(OP, "rank", rank, RANKS)
    check_dtype(OP, "dtype", dtype, DTYPES)
    backend = backend_of(resolve_device(device))
    if backend.name == "reference":
        return [ConvInstance("reference", direction, rank, dtype, 64, backend, None)]
    kernels = [
        ConvInstance(f"{tile.name}_i{bits}", direction, rank, dtype, bits, backend, tile)
        for tile in tiles_for(backend, direction, dtype)
        if rank < (2 if tile.only_1d else 3) or tile.family in ("block", "gemm", "direct")
        for bits in (32, 64)
    ]
    library = ConvInstance(VENDOR, direction, rank, dtype, 32, backend, None)
    return [*kernels, library] if backend.has_vendor_library else kernels


def _suits(tile: Tile, problem: ConvProblem) -> bool:
    """True if enough of the tile would be useful work."""
    if math.prod(problem.weight.shape[2:]) < tile.fewest_taps:
        return False
    if tile.family in ("depthwise", "patch") and tile.outs > _NARROW_LANES:
        lanes = -(-problem.groups // tile.outs) * tile.outs
        if problem.groups < _LEAST_FILLED_SHARE * lanes:
            return False
    if tile.family == "patch":
        # The tile's lanes lie along pixels or channels, and that dimension must be contiguous.
        return all(
            not layout.has_contiguous_channels and layout.strides[-1] <= 1
            if tile.outs == 1
            else layout.has_contiguous_channels
            for layout in (problem.x, problem.y)
        )
    if tile.family not in ("block", "gemm"):
        return True
    channels = problem.weight.shape[1], problem.weight.shape[0] // problem.groups
    if problem.direction == "backward_data":
        channels = channels[::-1]
    if max(channels) < _FEWEST_GEMM_CHANNELS:
        return False
    pack = 1 if tile.family == "block" else groups_per_tile(tile, problem)
    return tile.packs or (2 * pack * channels[0] > tile.ins and 2 * pack * channels[1] > tile.outs)


def suitable_instances(problem: ConvProblem) -> list[ConvInstance]:
    """Triton's instances that are worth timing, in the heuristic's order."""
    listed = conv_instances(problem.direction, problem.rank, problem.dtype, problem.device)
    usable = [one for one in listed if one.name != VENDOR and one.supports(problem)]
    if _is_empty(problem) or usable[0]._tile is None:
        return usable[:1]
    narrowest = [one for one in usable if one.index_bits == problem.index_bits]
    return [one for one in narrowest if one._tile is not None and _suits(one._tile, problem)]


def choose_conv_instance(problem: ConvProblem, *, triton_only: bool = False) -> ConvInstance:
    """The heuristic's choice. Its indices have 32 bits wherever that is enough."""
    ours = suitable_instances(problem)[0]
    library = conv_instances(problem.direction, problem.rank, problem.dtype, problem.device)[-1]
    if (
        triton_only
        or _is_empty(problem)
        or not (library.name == VENDOR and library.supports(problem))
    ):
        return ours
    return ours if estimated_saving_us(ours._backend, ours._tile, problem) > 0 else library
