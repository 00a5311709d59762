"""Times algorithms, and collects what was timed while a model is tuned."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import torch
import triton

from .._backend import Backend
from .._layouts import forget_prepared
from . import file

# Enough to average over launches, and short enough to try dozens of algorithms.
_WARMUP_MS, _TIMING_MS = 5, 20


class Tuned(NamedTuple):
    """One problem's microseconds by algorithm, and the algorithm that runs from now on."""

    op: str
    problem: str
    algorithm: str
    times_us: dict[str, float]


# While this is not empty, any thread's products and convolutions are timed before they run.
collections: list[dict[tuple[str, str], Tuned]] = []


@contextlib.contextmanager
def tuning() -> Iterator[dict[tuple[str, str], Tuned]]:
    """Tune each problem that runs in the block, and collect the results."""
    found: dict[tuple[str, str], Tuned] = {}
    collections.append(found)
    forget_prepared()
    try:
        yield found
    finally:
        collections[:] = [each for each in collections if each is not found]


def report(op: str, problem: str, algorithm: str, timings: file.Timings) -> None:
    for found in collections:
        found[op, problem] = Tuned(op, problem, algorithm, dict(timings))


@functools.cache
def _machine(backend: Backend) -> str:
    name = backend.device.type
    if name in ("xpu", "cuda"):
        name = getattr(torch, name).get_device_name(backend.device)
    return f"{name}, {backend.name} {backend.arch} x{backend.cores}, Triton {triton.__version__}"


def key_of(backend: Backend, problem: str) -> str:
    """A problem's key in the tuning file, which starts with the device and Triton's version."""
    return f"{_machine(backend)}: {problem}"


def time_us(device: torch.device, call: Callable[[], object]) -> float:
    bench = triton.runtime.driver.active.get_benchmarker()
    on_device = device.index is not None
    with getattr(torch, device.type).device(device) if on_device else contextlib.nullcontext():
        median_ms, _ = bench(call, warmup=_WARMUP_MS, rep=_TIMING_MS, quantiles=(0.5, 0.2))
    return round(1000 * float(median_ms), 2)


def timings_of(
    op: str,
    problem: str,
    backend: Backend,
    candidates: Callable[[], Mapping[str, Callable[[], object]]],
) -> file.Timings:
    """The saved timings. While tuning, the candidates that have none are timed first."""
    key = key_of(backend, f"{op} {problem}")
    timings = _unsaved.get(key) or file.load(key)
    if collections and backend.name != "reference":
        calls = candidates()
        untimed = [name for name in calls if name not in timings]
        for name in untimed:
            # A tile may need more shared memory than this card has.
            with contextlib.suppress(triton.OutOfResources):
                timings[name] = time_us(backend.device, calls[name])
        if untimed and not file.save(key, timings):
            _unsaved[key] = timings
        report(op, problem, min(calls.keys() & timings.keys(), key=timings.__getitem__), timings)
    return timings


# What could not be written to the file still serves this process.
_unsaved: dict[str, file.Timings] = {}
