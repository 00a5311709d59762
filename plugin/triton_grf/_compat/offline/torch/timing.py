"""`triton.testing`'s benchmarks on the wall clock, since there is no GPU to keep time."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ...._patching.patches import Layer, Patch, replaced_by

# These times say nothing about a GPU, so precision is not worth waiting for.
_MOST_REPEATS = 5
_SUMMARIES: dict[str, Callable[[list[float]], Any]] = {
    "min": min,
    "max": max,
    "mean": statistics.fmean,
    "median": statistics.median,
    "all": list,
}


def do_bench(
    fn: Callable[[], object],
    warmup: float = 25,
    rep: float = 100,
    grad_to_none: Iterable[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
    **_: object,
) -> Any:
    """Milliseconds that `fn` takes on this machine, in the shape of Triton's own result."""
    if return_mode not in _SUMMARIES:
        raise ValueError(f"return_mode is {return_mode!r}: use one of {', '.join(_SUMMARIES)}")
    fn()
    times_ms: list[float] = []
    while not times_ms or (sum(times_ms) < rep and len(times_ms) < _MOST_REPEATS):
        for tensor in grad_to_none or ():
            tensor.grad = None
        start = time.perf_counter()
        fn()
        times_ms.append((time.perf_counter() - start) * 1e3)
    if quantiles is None:
        return _SUMMARIES[return_mode](times_ms)
    ranked = sorted(times_ms)
    chosen = [ranked[round(quantile * (len(ranked) - 1))] for quantile in quantiles]
    return chosen[0] if len(chosen) == 1 else chosen


def do_bench_cudagraph(fn: Callable[[], object], rep: float = 20, *args: Any, **kwargs: Any) -> Any:
    """As `do_bench`, with the parameters of Triton's graph benchmark."""
    return do_bench(fn, 0, rep, *args, **kwargs)


LAYER = Layer(
    "Triton's benchmarks, under `run` and `report`",
    tuple(
        Patch(f"triton.testing:{timer.__name__}", replaced_by(timer), "times by the wall clock")
        for timer in (do_bench, do_bench_cudagraph)
    ),
)
