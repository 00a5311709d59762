"""Strides as kernels need them, and a cache of whatever is derived from a call's layouts."""

from __future__ import annotations

import functools
import itertools
import math
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch

from ._backend import backend_of

Allocator = Callable[[], torch.Tensor]
_Plan = TypeVar("_Plan")
_MOST_PLANS = 4096
# Asking whether one of these is a tensor takes longer than looking it up here.
SCALARS = frozenset({type(None), int, float, bool, str, tuple, list, torch.dtype})


def row_stride(tensor: torch.Tensor) -> int | None:
    """The one stride of all the leading dimensions taken as rows, or None if they have none."""
    leading = zip(tensor.shape[:-1], tensor.stride()[:-1], strict=True)
    steps = [(size, stride) for size, stride in leading if size != 1]
    if not steps:
        return tensor.shape[-1]
    for (_, outer), (size, inner) in itertools.pairwise(steps):
        if outer != size * inner:
            return None
    return steps[-1][1]


def allocator(shape: Sequence[int], dtype: torch.dtype, device: torch.device) -> Allocator:
    """Makes contiguous tensors by the quickest of PyTorch's public routes."""
    strides = [math.prod(shape[index + 1 :]) for index in range(len(shape))]
    return functools.partial(torch.empty_strided, shape, strides, dtype=dtype, device=device)


def allocator_like(tensor: torch.Tensor) -> Allocator:
    """Makes tensors with this one's strides too."""
    kind = {"dtype": tensor.dtype, "device": tensor.device}
    return functools.partial(torch.empty_strided, tensor.shape, tensor.stride(), **kind)


class BoundedCache(dict[Any, _Plan]):
    """Read it as a dict. The oldest entry makes way when it is full."""

    def __init__(self) -> None:
        self._lock = threading.Lock()

    def keep(self, key: Any, value: _Plan) -> _Plan:
        with self._lock:
            self[key] = value
            if len(self) > _MOST_PLANS:
                del self[next(iter(self))]
        return value


def cached_by_layout(plan: Callable[..., _Plan]) -> Callable[..., _Plan]:
    """Cache `plan(backend, tensor, *others)`, and call it as `cached(tensor, *others)`.

    Tensors count by shape, strides, dtype and device, and the plan must not keep them. So checks
    and tuning run once for each kind of call.
    """
    plans: BoundedCache[_Plan] = BoundedCache()

    def cached(*arguments: Any) -> _Plan:
        backend = backend_of(arguments[0].device)
        layouts = [
            (item.shape, item.stride(), item.dtype, item.device)
            if type(item) not in SCALARS and isinstance(item, torch.Tensor)
            else item
            for item in arguments
        ]
        key = (backend, *layouts)
        found = plans.get(key)
        return plans.keep(key, plan(backend, *arguments)) if found is None else found

    return cached
