"""Times a launch with the events of whatever device Triton's active driver has."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from typing import Any

import triton

_WARM_UP_SECONDS = 0.015
_TIMED_SECONDS = 0.04
_FEWEST_REPEATS, _MOST_REPEATS = 5, 200


def device_interface() -> Any:
    return triton.runtime.driver.active.get_device_interface()


class Stopwatch:
    """Each launch follows a flush of the device's cache, as in `triton.testing.do_bench`.

    The flush also keeps the device busy while the host prepares the launch.
    """

    def __init__(self) -> None:
        self._device = device_interface()
        self._cache = triton.runtime.driver.active.get_empty_cache_for_benchmark()

    def _times_us(
        self, launch: Callable[[], object], prepare: Callable[[], object], repeats: int
    ) -> list[float]:
        event = self._device.Event
        spans = [(event(enable_timing=True), event(enable_timing=True)) for _ in range(repeats)]
        for start, end in spans:
            prepare()
            self._cache.zero_()
            start.record()
            launch()
            end.record()
        self._device.synchronize()
        return [1000 * start.elapsed_time(end) for start, end in spans]

    def once_us(self, launch: Callable[[], object]) -> float:
        return self._times_us(launch, self._cache.zero_, 1)[0]

    def median_us(self, launch: Callable[[], object], prepare: Callable[[], object]) -> float:
        """`prepare` comes before each repeat, and is not timed."""
        began, warm_ups = time.perf_counter(), 0
        while (seconds := time.perf_counter() - began) < _WARM_UP_SECONDS or not warm_ups:
            warm_ups += len(self._times_us(launch, prepare, 1))
        repeats = int(_TIMED_SECONDS * warm_ups / seconds)
        repeats = min(max(repeats, _FEWEST_REPEATS), _MOST_REPEATS)
        return statistics.median(self._times_us(launch, prepare, repeats))
