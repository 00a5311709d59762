"""Makes the first launch of a case: once for the program, and again for as long as it is timed."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from triton_grf_passes.analysis.rounding import BufferUse

from ..._patching.patches import around
from .records import Case, Store
from .sampling import Sampler, bits_of
from .snapshot import Snapshot
from .timing import Stopwatch, device_interface

_NOT_REPEATED = (
    "not repeated, as it may write through addresses that it loads; the program's own launches "
    "after the first were timed, and such writes were not checked"
)
_NOT_FOLLOWED = "what it may write through addresses that it loads was not checked"


@around
def _unobserved(work: Any, *arguments: Any) -> Any:
    """Hide the work from the program's torch modes, its tensor subclasses and Dynamo."""
    untraced = torch.compiler.disable(work) if "torch._dynamo" in sys.modules else work
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch(), torch.no_grad():
        return untraced(*arguments)


@contextlib.contextmanager
def _remarking(case: Case, what: str) -> Iterator[None]:
    """Note a failed measurement, most often for lack of memory, and do not fail the program."""
    try:
        yield
    except (RuntimeError, OSError) as error:
        case.remark = f"{what}: {str(error).splitlines()[0] if str(error) else repr(error)}"


def is_capturing() -> bool:
    """True if launches go into a graph, where nothing may wait for them."""
    return bool(getattr(device_interface(), "is_current_stream_capturing", bool)())


@_unobserved
def bits_before_trials(tensors: Sequence[Any]) -> list[Any]:
    with contextlib.suppress(RuntimeError):
        return bits_of(tensors)
    return []


class Measurer:
    def __init__(self, store: Store, *, timed: bool) -> None:
        self._sampler, self._timed = Sampler(store), timed

    @_unobserved
    def first_launch(
        self,
        case: Case,
        launch: Callable[[], object],
        tensors: Sequence[Any],
        uses: Sequence[BufferUse] | None,
        before_trials: Sequence[Any],
        may_repeat: bool,
    ) -> None:
        """Fill in the case. The program's memory ends as after one launch."""
        # Other streams may still be writing the inputs.
        device_interface().synchronize()
        before = None
        with _remarking(case, "its outputs were not checked"):
            before = bits_of(tensors)
        if self._timed and may_repeat:
            with _remarking(case, "not timed"):
                case.time_us = _repeated_us(Stopwatch(), launch, tensors)
        elif not may_repeat:
            case.remark = _NOT_REPEATED if self._timed else _NOT_FOLLOWED
        launch()
        device_interface().synchronize()
        if before is not None:
            with _remarking(case, "its outputs were not checked"):
                case.outputs = self._sampler.samples(tensors, uses, before, before_trials)


@_unobserved
def launch_and_time_us(launch: Callable[[], object]) -> float | None:
    """Launch once and time it. With no memory for the timer, returns None and does not launch."""
    try:
        stopwatch = Stopwatch()
    except torch.OutOfMemoryError:
        return None
    device_interface().synchronize()
    return stopwatch.once_us(launch)


def _repeated_us(
    stopwatch: Stopwatch, launch: Callable[[], object], tensors: Sequence[Any]
) -> float:
    snapshot = Snapshot(tensors)
    try:
        launch()
        snapshot.find_writes()
        return stopwatch.median_us(launch, snapshot.undo_writes)
    finally:
        snapshot.restore()
