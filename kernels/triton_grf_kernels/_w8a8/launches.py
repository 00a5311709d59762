"""Prepares the way in which int8 layers of one input run."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._backend import Backend
from .._choices import record
from .._compat import current_device_getter, layout_check
from .._dependent_launch import has_dependent_launch
from .._launch import ALIGNMENT_BYTES, Launch
from .._layouts import allocator, cached_by_layout, new_cache
from .._matmul.algorithms import MatmulAlgorithm
from .._matmul.problem import Operands
from .._tuning.timing import timings_of
from .device.layers import multiply_rows, quantise_and_multiply
from .problem import MOST_LAYERS, OP, UNUSED_BY_QUANTISER, Layer, Problem, checked_layers
from .tiles import Tile, default_tile, tiles_for

# On an H100, prefetching more than this delays the loads that follow.
_PREFETCH_BYTES = 3 * 2**20
# A fused tile looks for the largest magnitude in this many columns per warp at once.
_SCAN_PER_WARP = 1024
_MOST_SHAPES, _MOST_LAYOUTS_PER_SHAPE = 4096, 8

# Takes the input, the smoothing factors, and each layer's weight, scale and bias.
Runner = Callable[..., list[Tensor]]
# Takes those that are not None, and then all of them. Gives None if their layouts are not its own.
QuickRunner = Callable[[list[Tensor], Sequence[Any]], list[Tensor] | None]

# By the shapes of the input and the first weight, and the number of tensors.
_quick: dict[tuple[Any, ...], list[QuickRunner]] = new_cache()
_address_of = Tensor.data_ptr


def _by_plans(problem: Problem, algorithms: Sequence[MatmulAlgorithm]) -> Runner:
    """The quantiser once, then a product for each layer."""
    steps = list(zip(problem.plans, algorithms, problem.new_results, problem.widths, strict=True))
    rows, k, quantise = problem.rows, problem.k, problem.quantise

    def run(x: Tensor, smooth_scale: Tensor, *operands: Any) -> list[Tensor]:
        codes, row_scales = quantise(x, smooth_scale)
        a, a_scale, results = codes.view(rows, k), row_scales.view(rows), []
        for at, (plan, algorithm, new_result, n) in enumerate(steps):
            weight, scale, bias = Layer(*operands[3 * at : 3 * at + 3])
            results.append(new_result())
            d = results[-1].view(rows, n)
            tensors = Operands(a, weight.T, d, bias, a_scale=a_scale, b_scale=scale)
            plan._run(tensors, algorithm, None)
        return results

    return run


def _padded(operands: Sequence[Any]) -> list[Any]:
    """The operands of three layers. The dispatcher leaves out even the last layer's absent bias."""
    return [*operands, *[None] * (3 * MOST_LAYERS - len(operands))]


class TileRunner:
    """One launch for all the layers, after the quantiser's unless the tile is a fused one."""

    def __init__(self, problem: Problem, tile: Tile) -> None:
        backend, widths = problem.backend, problem.widths
        self._problem, self._name, self._is_fused = problem, tile.name, tile.m == 1
        self._absent = (None,) * (MOST_LAYERS - len(widths))
        head_bytes = min(problem.k, _PREFETCH_BYTES // sum(widths)) & -ALIGNMENT_BYTES
        own: dict[str, Any] = {"BLOCK_M": tile.m, "WEIGHTS_FIRST": tile.weights_first}
        if self._is_fused:
            nvidia = backend.name == "cuda"
            own = {"SCAN": _SCAN_PER_WARP * tile.num_warps if nvidia else tile.k, "DP4A": nvidia}
        own |= {f"n{at}": n for at, n in enumerate((*widths, *self._absent))}
        self._launch = Launch(
            quantise_and_multiply if self._is_fused else multiply_rows,
            backend,
            (tile.programs(problem.rows, widths),),
            large_grf=tile.large_grf,
            simd_width=tile.simd_width,
            dependent=has_dependent_launch(backend),
            same_types=True,
            rows=problem.rows,
            k=problem.k,
            head_bytes=head_bytes,
            BLOCK_N=tile.n,
            BLOCK_K=tile.k,
            PDL=has_dependent_launch(backend),
            num_warps=tile.num_warps,
            num_stages=tile.num_stages,
            **own,
        )

    def __call__(self, x: Tensor, factors: Tensor, *operands: Any) -> list[Tensor]:
        if not self._is_fused:
            x, factors = self._problem.quantise(x, factors)
        results = [new() for new in self._problem.new_results]
        self._launch(x, factors, *_padded(operands), *results, *self._absent)
        record("matmul", self._name, len(results))
        return results

    def quick_runner(self, *arguments: Any) -> QuickRunner | None:
        """The same for any tensors of these layouts, if the launches can take addresses by now."""
        problem, name = self._problem, self._name
        multiply, quantise = self._launch.by_addresses, None
        if problem.quantiser is not None and not self._is_fused:
            quantise = problem.quantiser.launch.by_addresses
        if multiply is None or not (self._is_fused or quantise is not None):
            return None
        device = problem.backend.device
        on_current = functools.partial(allocator, device=device, is_current=True)
        new_results = [on_current(shape, problem.dtype) for shape in problem.result_shapes]
        current, index = current_device_getter(device.type), device.index
        has_layouts = layout_check([each for each in arguments if each is not None])
        # The kernel's pointers, from the tensors' addresses, then the results', then a None.
        places = itertools.count()
        pointers = *arguments[:2], *_padded(arguments[2:]), *new_results, *self._absent
        arrange = operator.itemgetter(*(-1 if each is None else next(places) for each in pointers))
        # One allocation holds the codes, and after them the rows' scales.
        scales_at = problem.rows * problem.k + -problem.rows * problem.k % ALIGNMENT_BYTES
        new_scratch = on_current((scales_at + 4 * problem.rows,), torch.int8)

        def run(tensors: list[Tensor], given: Sequence[Any]) -> list[Tensor] | None:
            if not has_layouts(*tensors):
                return None
            addresses: list[Any] = [*map(_address_of, tensors)]
            if math.gcd(ALIGNMENT_BYTES, *addresses) != ALIGNMENT_BYTES or current() != index:
                return self(*given)
            if quantise is not None:
                scratch = new_scratch()
                codes = scratch.data_ptr()
                scales = codes + scales_at
                quantise((addresses[0], codes, scales, addresses[1], *UNUSED_BY_QUANTISER))
                addresses[:2] = codes, scales
            results = [new() for new in new_results]
            multiply(arrange([*addresses, *map(_address_of, results), None]))
            record("matmul", name, len(results))
            return results

        return run


def _runners(problem: Problem) -> dict[str, Callable[[], Runner]]:
    """A function that prepares each way to run the layers, by its name."""
    found: dict[str, Callable[[], Runner]] = {
        tile.name: functools.partial(TileRunner, problem, tile)
        for tile in tiles_for(problem.backend, problem.rows, problem.k)
    }
    by_name = [{one.name: one for one in plan.algorithms()} for plan in problem.plans]
    # The widest layer has the say. Another that lacks the algorithm keeps its default.
    for name in by_name[problem.widths.index(max(problem.widths))]:
        pairs = zip(by_name, problem.plans, strict=True)
        algorithms = [own.get(name, plan.default_algorithm) for own, plan in pairs]
        found[name] = functools.partial(_by_plans, problem, algorithms)
    return found


def _after_copies(*arguments: Any) -> list[Tensor]:
    copies = [None if each is None else each.contiguous() for each in arguments]
    return prepare(*copies)(*copies)


@cached_by_layout
def prepare(backend: Backend, *arguments: Any) -> Runner:
    """The runner for the op's arguments."""
    layers = checked_layers(*arguments)
    if not all(each is None or each.is_contiguous() for each in arguments):
        return _after_copies
    problem = Problem(backend, arguments[0], arguments[1], layers)
    if problem.rows and problem.k and all(problem.widths):

        def calls() -> dict[str, Callable[[], object]]:
            ways = _runners(problem).items()
            return {name: functools.partial(make(), *arguments) for name, make in ways}

        if timings := timings_of(OP, str(problem), backend, calls):
            ways = _runners(problem)
            if timed := ways.keys() & timings.keys():
                return ways[min(timed, key=timings.__getitem__)]()
        if tile := default_tile(backend, problem.rows, problem.k, problem.widths):
            return TileRunner(problem, tile)
    return _by_plans(problem, [plan.default_algorithm for plan in problem.plans])


def run_layers(*arguments: Any) -> list[Tensor]:
    """Run the op. Decoding waits for the host, so a repeated call does as little as it can.

    All the layers of one layout share what is prepared, which so stays in the processor's cache.
    """
    tensors = [each for each in arguments if each is not None]
    key = tensors[0].shape, tensors[2].shape, len(tensors)
    for quick in _quick.get(key, ()):
        if (results := quick(tensors, arguments)) is not None:
            return results
    runner = prepare(*arguments)
    results = runner(*arguments)
    if isinstance(runner, TileRunner) and (new := runner.quick_runner(*arguments)):
        if len(_quick) >= _MOST_SHAPES:
            _quick.clear()
        _quick[key] = [new, *_quick.get(key, ())][:_MOST_LAYOUTS_PER_SHAPE]
    return results
