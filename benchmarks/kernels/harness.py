"""Timers and result rows for the kernel benchmarks."""

from __future__ import annotations

import functools
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from triton_grf_kernels import recorded_algorithms

Call = Callable[[], object]

# Several times the largest last-level cache that has been measured (50 MB).
_ROTATION_BYTES = 200_000_000
_MOST_COPIES = 32
_SAMPLE_US = 2000.0
_MOST_REPEATS = 100
# Set in the processes that fill the compilers' caches before anything is timed.
only_builds = False


@dataclass(frozen=True)
class Row:
    """One problem, timed beside its peers. `us` maps each contender to microseconds.

    The names of ours start with "ours".
    """

    work: str
    case: str
    us: dict[str, float]
    # Bytes or operations that the problem needs, algorithm names and so on.
    notes: dict[str, Any] = field(default_factory=dict)


Case = Callable[[], Row | list[Row]]


def copies_to_defeat_cache(bytes_per_call: int) -> int:
    """How many sets of inputs to rotate through so that none is still cached on its next turn."""
    return 1 if only_builds else min(_MOST_COPIES, -(-_ROTATION_BYTES // bytes_per_call))


def _elapsed_us(device: torch.device, call: Call, repeats: int = 1) -> float:
    runtime = getattr(torch, device.type)
    start, end = runtime.Event(enable_timing=True), runtime.Event(enable_timing=True)
    # Keeps the device busy while the host queues the timed calls.
    call()
    start.record()
    for _ in range(repeats):
        call()
    end.record()
    end.synchronize()
    return 1000 * start.elapsed_time(end) / repeats


def _sampler(device: torch.device, calls: Sequence[Call], graph: bool) -> Callable[[], float]:
    def turn() -> list[object]:
        # Outputs stay alive for the whole turn, so that they rotate as the inputs do.
        return [call() for call in calls]

    turn()
    if not graph:
        repeats = max(1, min(_MOST_REPEATS, int(_SAMPLE_US / _elapsed_us(device, turn))))
        return lambda: _elapsed_us(device, turn, repeats) / len(calls)
    turns = max(1, min(_MOST_REPEATS // len(calls), int(_SAMPLE_US / _elapsed_us(device, turn))))
    replay = recorded_graph(device, turn, turns)
    return lambda: _elapsed_us(device, replay) / (turns * len(calls))


def recorded_graph(device: torch.device, call: Call, repeats: int = 1) -> Call:
    """The replay of a device graph that holds the call `repeats` times."""
    runtime = getattr(torch, device.type)
    recording = runtime.XPUGraph() if device.type == "xpu" else runtime.CUDAGraph()
    # `runtime.graph` would also collect garbage and empty the allocator's cache, which is slow.
    runtime.synchronize()
    with runtime.stream(_capture_stream(device)):
        call()
        recording.capture_begin()
        try:
            for _ in range(repeats):
                call()
        finally:
            recording.capture_end()
    runtime.synchronize()
    # The graph does not keep the call's tensors alive.
    return lambda inputs=call: recording.replay()


@functools.cache
def _capture_stream(device: torch.device) -> Any:
    return getattr(torch, device.type).Stream()


def device_us(
    device: torch.device,
    contenders: Mapping[str, Call | Sequence[Call]],
    *,
    graph: bool = True,
    samples: int = 7,
) -> dict[str, float]:
    """Each contender's median time per call, sampled in alternation.

    A sequence is one call on rotating inputs. With `graph`, the calls are replayed from a device
    graph, which leaves the host's cost out.
    """
    if only_builds:
        for calls in contenders.values():
            (calls if callable(calls) else calls[0])()
        return dict.fromkeys(contenders, 1.0)
    samplers = {
        name: _sampler(device, [calls] if callable(calls) else calls, graph)
        for name, calls in contenders.items()
    }
    rounds = [{name: sample() for name, sample in samplers.items()} for _ in range(samples)]
    return {name: statistics.median(times[name] for times in rounds) for name in samplers}


def wall_us(
    device: torch.device,
    contenders: Mapping[str, Call],
    repeats: int,
    samples: int = 7,
    reset: Call = lambda: None,
) -> dict[str, float]:
    """Each contender's median wall time per call, sampled in alternation after a warm-up.

    A sample follows `reset` and one more call, which refills the processor's caches.
    """
    synchronize = getattr(torch, device.type).synchronize

    def sample(call: Call) -> float:
        reset()
        call()
        synchronize()
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        synchronize()
        return 1e6 * (time.perf_counter() - start) / repeats

    warm_up = {name: sample(call) for name, call in contenders.items()}
    if only_builds:
        return warm_up
    rounds = [{name: sample(call) for name, call in contenders.items()} for _ in range(samples)]
    return {name: statistics.median(times[name] for times in rounds) for name in contenders}


def check_and_time(
    work: str,
    case: str,
    inputs: Sequence[Sequence[torch.Tensor]],
    contenders: Mapping[str, Callable[..., torch.Tensor]],
    tolerance: float = 0.02,
    **timing: Any,
) -> Row:
    """Check "ours" against each peer, relative to the largest value, then time them all."""
    with recorded_algorithms() as ran:
        ours = contenders["ours"](*inputs[0])
    if only_builds:
        for name in contenders:
            if name.startswith("ours"):
                contenders[name](*inputs[0])
        return Row(work, case, {})
    for name in contenders.keys() - {"ours"}:
        theirs = contenders[name](*inputs[0])
        error = (ours - theirs).abs_().max() / theirs.abs().max()
        if not error < tolerance:
            raise AssertionError(f"{work}, {case}: differs from {name} by {error:.3g}")
    calls = {
        name: [functools.partial(call, *each) for each in inputs]
        for name, call in contenders.items()
    }
    us = device_us(ours.device, calls, **timing)
    return Row(work, case, us, {"algorithm": " ".join(name for _, name in ran)})


@functools.cache
def copy_bytes_per_us(device: torch.device) -> float:
    """The bandwidth of a 1 GiB device-to-device copy, counting bytes read and bytes written."""
    source = torch.rand(2**28, device=device)
    target = torch.empty_like(source)
    copy = {"copy": lambda: target.copy_(source)}
    return 2 * source.nbytes / device_us(device, copy, graph=False)["copy"]
