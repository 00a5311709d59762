"""Takes the elements of a launch's tensors by which runs are compared."""

from __future__ import annotations

import functools
import zlib
from collections.abc import Sequence
from typing import Any

import torch

from triton_grf_passes.analysis.rounding import BufferUse

from .records import MOST_WHOLE_ELEMENTS, SAMPLED_ELEMENTS, Elements, Sample, Store

_EDGE_ELEMENTS = 4096
# Of outputs larger than a sample, a process keeps so many elements, which bounds the disk's use.
_WHOLE_ELEMENTS_IN_ALL = 2**25
_INTEGER_OF_SIZE = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
_BYTES = (torch.int8, torch.uint8)
_IR_NAMES = {
    torch.float64: "f64",
    torch.float32: "f32",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
}
# A few units in the last place, and for float32 those of tf32, which dots use.
_TOLERANCES = {"f64": 1e-9, "f32": 1e-3, "f16": 1e-2, "bf16": 5e-2}
_FLOAT8_TOLERANCE = 0.25
# Few of the terms of a wider result round otherwise, so even fp8 moves it by no more than this.
_MOST_ON_THE_WAY = _TOLERANCES["bf16"]


@functools.lru_cache(maxsize=16)
def _positions(count: int) -> Any:
    """The positions to sample: both ends, where masks act, and the same random ones each run."""
    edge, generator = torch.arange(_EDGE_ELEMENTS), torch.Generator().manual_seed(0)
    inner = torch.randint(count, (SAMPLED_ELEMENTS - 2 * _EDGE_ELEMENTS,), generator=generator)
    return torch.cat([edge, inner, count - 1 - edge])


def _sampled(tensor: Any) -> Any:
    if tensor.numel() <= SAMPLED_ELEMENTS:
        return tensor
    return tensor.take(_positions(tensor.numel()).to(tensor.device))


def _real(tensor: Any) -> Any:
    return torch.view_as_real(tensor.detach()) if tensor.is_complex() else tensor.detach()


def bits_of(tensors: Sequence[Any]) -> list[Any]:
    """Each tensor's elements, or a sample of a large one's, as integers on the host."""
    views = (t.view(_INTEGER_OF_SIZE[t.element_size()]) for t in map(_real, tensors))
    taken = (view if view.numel() <= MOST_WHOLE_ELEMENTS else _sampled(view) for view in views)
    return [each.to("cpu", copy=True).reshape(-1) for each in taken]


def _is_float(dtype: Any) -> bool:
    return dtype in _IR_NAMES or "float8" in str(dtype)


def _tolerance(dtype: Any, use: BufferUse) -> float:
    if not _is_float(dtype):
        return float(dtype in _BYTES and use.is_quantised)
    own = _TOLERANCES[_IR_NAMES[dtype]] if dtype in _IR_NAMES else _FLOAT8_TOLERANCE
    return max([own, *(_TOLERANCES.get(name, _MOST_ON_THE_WAY) for name in use.rounded_to)])


def _values(bits: Any, dtype: Any) -> Any:
    if _is_float(dtype):
        return bits.view(dtype).to(dtype if dtype == torch.float64 else torch.float32).numpy()
    return (bits.view(dtype) if dtype in _BYTES else bits).numpy()


def _changed(bits: Any, earlier: Sequence[Any]) -> Any:
    changed = torch.zeros_like(bits, dtype=torch.bool)
    for before in earlier:
        if before.shape == bits.shape:
            changed |= bits != before
    return changed


class Sampler:
    def __init__(self, store: Store) -> None:
        self._store, self._elements_left = store, _WHOLE_ELEMENTS_IN_ALL
        # The most that the types of the program's launches so far could pass on to a later one.
        self._coarsest = 0.0

    def _elements(self, bits: Any, changed: Any, dtype: Any) -> Elements:
        arrays = _values(bits, dtype), changed.numpy()
        return Elements(*(self._store.put(array.tobytes()) for array in arrays))

    def _sample(self, tensor: Any, bits: Any, earlier: Sequence[Any], use: BufferUse) -> Sample:
        dtype, changed = tensor.dtype, _changed(bits, earlier)
        is_written, whole = bool(changed.any()), None
        if is_written and SAMPLED_ELEMENTS < len(bits) <= self._elements_left:
            whole, self._elements_left = (
                self._elements(bits, changed, dtype),
                self._elements_left - len(bits),
            )
        given = _values(_sampled(earlier[0]), dtype)
        return Sample(
            given.dtype.name,
            self._elements(_sampled(bits), _sampled(changed), dtype),
            _tolerance(dtype, use),
            whole=whole,
            is_partial=is_written and whole is None and tensor.numel() > SAMPLED_ELEMENTS,
            given=self._store.put(given.tobytes()) if use.is_read else None,
            given_checksum=zlib.crc32(earlier[0].numpy()),
            is_bytes=dtype in _BYTES,
            smallest=torch.finfo(dtype).tiny if _is_float(dtype) else 0.0,
            inheritable=self._coarsest,
        )

    def samples(
        self,
        tensors: Sequence[Any],
        uses: Sequence[BufferUse] | None,
        before: Sequence[Any],
        before_trials: Sequence[Any],
    ) -> list[Sample]:
        """Sample after a launch. `before` and `before_trials` are earlier results of `bits_of`."""
        tensors = list(map(_real, tensors))
        if uses is None or len(uses) != len(tensors):
            # The IR does not say, so any tensor may have passed through the type of any other.
            names = frozenset(_IR_NAMES[t.dtype] for t in tensors if t.dtype in _IR_NAMES)
            uses = [BufferUse(True, names, False)] * len(tensors)
        for tensor, use in zip(tensors, uses, strict=True):
            passed_on = min(_tolerance(tensor.dtype, use), _FLOAT8_TOLERANCE)
            self._coarsest = max(self._coarsest, passed_on)
        histories = [each for each in (before, before_trials) if len(each) == len(tensors)]
        columns = zip(tensors, bits_of(tensors), zip(*histories, strict=True), uses, strict=True)
        return [self._sample(*column) for column in columns]
