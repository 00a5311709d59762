"""Prepares the way in which int8 layers of one input run."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._backend import Backend
from .._choices import record
from .._compat import current_device_getter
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
_MOST_BOUND_CALLS = 2**14

# Takes the input, the smoothing factors, and each layer's weight, scale and bias.
Runner = Callable[..., list[Tensor]]
# Takes the input alone. Gives None if the call needs the `Runner` after all.
BoundRunner = Callable[[Tensor], list[Tensor] | None]

_bound: dict[tuple[Any, ...], BoundRunner] = new_cache()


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

    def bound_to(self, *operands: Any) -> BoundRunner | None:
        """The same for these tensors' addresses, if the launches can take addresses by now."""
        problem, absent, name = self._problem, self._absent, self._name
        factors, *layers = addresses = [None if t is None else t.data_ptr() for t in operands]
        multiply, quantise = self._launch.by_addresses, None
        if problem.quantiser is not None and not self._is_fused:
            quantise = problem.quantiser.launch.by_addresses
        is_ready = self._is_fused or quantise is not None
        if multiply is None or not is_ready or any((at or 0) % ALIGNMENT_BYTES for at in addresses):
            return None
        device, new_results = problem.backend.device, problem.new_results
        current, index = current_device_getter(device.type), device.index
        layers = _padded(layers)
        # One allocation holds the codes, and after them the rows' scales.
        scales_at = problem.rows * problem.k + -problem.rows * problem.k % ALIGNMENT_BYTES
        new_scratch = allocator((scales_at + 4 * problem.rows,), torch.int8, device)

        def run(x: Tensor) -> list[Tensor] | None:
            address, second = x.data_ptr(), factors
            if address % ALIGNMENT_BYTES or current() != index:
                return None
            if quantise is not None:
                scratch = new_scratch()
                source, address = address, scratch.data_ptr()
                second = address + scales_at
                quantise((source, address, second, factors, *UNUSED_BY_QUANTISER))
            results = [new() for new in new_results]
            multiply((address, second, *layers, *map(Tensor.data_ptr, results), *absent))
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


def _identity(weight: Tensor, scale: Tensor, bias: Tensor | None = None, *others: Any) -> Any:
    """The layers' addresses, with what would tell a later layer at the same ones from these."""
    return (
        weight.data_ptr(), weight.shape, weight.stride(), scale.data_ptr(),
        None if bias is None else (bias.data_ptr(), bias.dtype),
        others and _identity(*others),
    )  # fmt: skip


def run_layers(x: Tensor, smooth_scale: Tensor, *operands: Any) -> list[Tensor]:
    """Run the op. Decoding waits for the host, so a repeated call does as little as it can."""
    key = (
        x.shape,
        x.stride(),
        x.dtype,
        x.get_device(),
        smooth_scale.data_ptr(),
        _identity(*operands),
    )
    bound = _bound.get(key)
    if bound is not None and (results := bound(x)) is not None:
        return results
    runner = prepare(x, smooth_scale, *operands)
    results = runner(x, smooth_scale, *operands)
    if bound is None and isinstance(runner, TileRunner):
        if len(_bound) >= _MOST_BOUND_CALLS:
            _bound.clear()
        if bound := runner.bound_to(smooth_scale, *operands):
            _bound[key] = bound
    return results
