"""Decides whether strided tensors share memory."""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Mapping

from torch import Tensor

# A step in bytes, and the most times that it is taken.
_Steps = tuple[tuple[int, int], ...]


def _steps(tensor: Tensor) -> _Steps:
    size = tensor.element_size()
    axes = zip(tensor.stride(), tensor.shape, strict=True)
    return ((1, size - 1), *((stride * size, length - 1) for stride, length in axes))


def span_bytes(tensor: Tensor) -> int:
    """The distance from the tensor's first byte to the end of its last element."""
    return 1 + sum(step * most for step, most in _steps(tensor)) if tensor.numel() else 0


def _is_sum(total: int, steps: _Steps) -> bool:
    """True if `total` can be made from these steps, of which the longest comes first."""
    if not steps:
        return total == 0
    if total % math.gcd(*(step for step, _ in steps)):
        return False
    (step, most), rest = steps[0], steps[1:]
    reach = sum(each * times for each, times in rest)
    counts = range(max(0, -((reach - total) // step)), min(most, total // step) + 1)
    return any(_is_sum(total - count * step, rest) for count in counts)


@functools.lru_cache(maxsize=256)
def _meet(distance: int, steps: _Steps) -> bool:
    merged: Counter[int] = Counter()
    for step, most in steps:
        if step and most:
            merged[step] += most
    return _is_sum(distance, tuple(sorted(merged.items(), reverse=True)))


def share_memory(first: Tensor, second: Tensor) -> bool:
    """True if a byte is in both. Views that only interleave, as column slices do, share none."""
    spans = span_bytes(first), span_bytes(second)
    # Steps forward from the start of one and steps back from the end of the other must cover this.
    distance = second.data_ptr() + spans[1] - 1 - first.data_ptr()
    if first.is_meta or not all(spans) or not 0 <= distance < sum(spans) - 1:
        return False
    return _meet(distance, (*_steps(first), *_steps(second)))


def check_apart(op: str, name: str, written: Tensor, others: Mapping[str, Tensor | None]) -> None:
    """Raise if the tensor that is written shares memory with any of the others."""
    storage = written.untyped_storage()
    start = storage.data_ptr()
    end = start + storage.nbytes()
    for other_name, other in others.items():
        if other is None:
            continue
        # Nearly always the storages lie apart, which is much quicker to find.
        theirs = other.untyped_storage()
        if start - theirs.nbytes() < theirs.data_ptr() < end and share_memory(written, other):
            raise ValueError(
                f"{op}: {name} must not share memory with {other_name}; give {name} a tensor of "
                "its own"
            )
