"""Helpers for shapes and strides, and a cache for what depends only on a call's layouts."""

from __future__ import annotations

import itertools
import math
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch

from ._backend import backend_of
from ._compat import strided_allocator

Allocator = Callable[[], torch.Tensor]
_Prepared = TypeVar("_Prepared")
_MOST_CACHED_LAYOUTS = 4096
_caches: list[dict[Any, Any]] = []
_lock = threading.Lock()
# Looking a type up here is faster than `isinstance(value, torch.Tensor)`.
SCALARS = frozenset({type(None), int, float, bool, str, tuple, list, torch.dtype})


def row_stride(tensor: torch.Tensor) -> int | None:
    """The stride between rows once the leading dimensions are flattened, or None if it varies."""
    leading = zip(tensor.shape[:-1], tensor.stride()[:-1], strict=True)
    steps = [(size, stride) for size, stride in leading if size != 1]
    if not steps:
        return tensor.shape[-1]
    for (_, outer), (size, inner) in itertools.pairwise(steps):
        if outer != size * inner:
            return None
    return steps[-1][1]


def may_overlap(shape: Sequence[int], strides: Sequence[int]) -> bool:
    """False if these strides are sure to give each element an address of its own."""
    largest_offset = 0
    for stride, size in sorted(zip(strides, shape, strict=True)):
        if size > 1 and stride <= largest_offset:
            return 0 not in shape
        largest_offset += stride * (size - 1)
    return False


def allocator(
    shape: Sequence[int], dtype: torch.dtype, device: torch.device, *, is_current: bool = False
) -> Allocator:
    """A function that allocates contiguous tensors. See `strided_allocator` for `is_current`."""
    strides = [math.prod(shape[index + 1 :]) for index in range(len(shape))]
    return strided_allocator(shape, strides, dtype, device, is_current)


def allocator_like(tensor: torch.Tensor) -> Allocator:
    """A function that allocates tensors with this tensor's shape, strides, dtype and device."""
    return strided_allocator(tensor.shape, tensor.stride(), tensor.dtype, tensor.device)


def layout_key(arguments: Sequence[Any]) -> tuple[Any, ...]:
    """The arguments, with each tensor replaced by its shape, strides, dtype and device."""
    layouts = [
        (item.shape, item.stride(), item.dtype, item.device)
        if type(item) not in SCALARS and isinstance(item, torch.Tensor)
        else item
        for item in arguments
    ]
    return tuple(layouts)


def new_cache() -> dict[Any, Any]:
    """A dict that `forget_prepared` empties."""
    _caches.append({})
    return _caches[-1]


def cached_by_layout(prepare: Callable[..., _Prepared]) -> Callable[..., _Prepared]:
    """Cache `prepare(backend, tensor, *others)`, to be called as `cached(tensor, *others)`.

    Checks and the choice of a tile then run once per `layout_key`. The result must not refer to
    the tensors. When the cache is full, its oldest entry is evicted.
    """
    cache: dict[Any, _Prepared] = new_cache()

    def cached(*arguments: Any) -> _Prepared:
        backend = backend_of(arguments[0].device)
        key = backend, layout_key(arguments)
        prepared = cache.get(key)
        if prepared is None:
            prepared = prepare(backend, *arguments)
            with _lock:
                cache[key] = prepared
                if len(cache) > _MOST_CACHED_LAYOUTS:
                    del cache[next(iter(cache))]
        return prepared

    return cached


def forget_prepared() -> None:
    """Empty every cache of prepared calls, so that each call chooses its algorithm again."""
    with _lock:
        for cache in _caches:
            cache.clear()
