"""Takes the elements of a launch's tensors by which runs are compared."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import torch

from .records import Sample, Store

_MOST_ELEMENTS = 65536
_EDGE_ELEMENTS = 4096
_INTEGER_OF_SIZE = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
# A few units in the last place, and for float32 those of tf32, which dots use.
_TOLERANCES = {torch.float64: 1e-9, torch.float32: 1e-3, torch.float16: 1e-2, torch.bfloat16: 5e-2}
_FLOAT8_TOLERANCE = 0.25


@functools.lru_cache(maxsize=16)
def _positions(count: int) -> Any:
    """Both ends, where masks act, and the same random ones in every run."""
    if count <= _MOST_ELEMENTS:
        return torch.arange(count)
    edge, generator = torch.arange(_EDGE_ELEMENTS), torch.Generator().manual_seed(0)
    inner = torch.randint(count, (_MOST_ELEMENTS - 2 * _EDGE_ELEMENTS,), generator=generator)
    return torch.cat([edge, inner, count - 1 - edge])


def _real(tensor: Any) -> Any:
    return torch.view_as_real(tensor.detach()) if tensor.is_complex() else tensor.detach()


def bits_of(tensors: Sequence[Any]) -> list[Any]:
    """Each tensor's sampled elements, as integers on the host."""
    views = (t.view(_INTEGER_OF_SIZE[t.element_size()]) for t in map(_real, tensors))
    return [view.take(_positions(view.numel()).to(view.device)).cpu() for view in views]


class Sampler:
    def __init__(self, store: Store) -> None:
        self._store = store
        # A result is as coarse as the coarsest type that the program has computed in so far.
        self._tolerance = 0.0

    def _values(self, bits: Any, dtype: Any) -> tuple[Any, float]:
        if dtype in _TOLERANCES:
            wide = torch.promote_types(dtype, torch.float32)
            return bits.view(dtype).to(wide), self._tolerance
        if "float8" in str(dtype):
            return bits.view(dtype).float(), _FLOAT8_TOLERANCE
        if dtype in (torch.int8, torch.uint8):
            # A quantised float may round to the next step.
            return bits.view(dtype), float(self._tolerance > 0)
        return bits, 0.0

    def samples(self, tensors: Sequence[Any], *earlier: Sequence[Any]) -> list[Sample]:
        """An element has changed if it differs from any `earlier` result of `bits_of`."""
        dtypes = [_real(tensor).dtype for tensor in tensors]
        self._tolerance = max([self._tolerance, *(_TOLERANCES.get(kind, 0.0) for kind in dtypes)])
        samples = []
        for index, bits in enumerate(bits_of(tensors)):
            changed = torch.zeros_like(bits, dtype=torch.bool)
            for before in earlier:
                if len(before) == len(tensors) and before[index].shape == bits.shape:
                    changed |= bits != before[index]
            values, tolerance = self._values(bits, dtypes[index])
            names = (self._store.put(array.numpy().tobytes()) for array in (values, changed))
            samples.append(Sample(values.numpy().dtype.name, next(names), next(names), tolerance))
        return samples
