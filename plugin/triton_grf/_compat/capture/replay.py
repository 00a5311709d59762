"""Saves a launch with its tensors, and repeats it in another process with other constants."""

from __future__ import annotations

import functools
import io
import math
import operator
import os
import pickle
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from unittest import mock

from ..triton.binding import grid_of
from . import portable

_MOST_BYTES = 256 << 20
# Follows each storage, so that a write past its end shows as a difference.
_GUARD_BYTES, _GUARD_BYTE = 1 << 16, 0x5A
# By an element's bytes. A dot may round fp32 to 10 bits.
_TOLERANCES = {1: 2.0**-2, 2: 2.0**-6, 4: 2.0**-8, 8: 2.0**-30}
# Sums that cancel keep the error of their terms. For normal values, eight times the lowest tenth's
# magnitude is about one standard deviation, and no mask's large value can move it.
_SCALE_QUANTILE, _SCALE_FACTOR, _LEAST_MASK_VALUE = 0.1, 8, 1e15


@dataclass(frozen=True)
class Launch:
    function: Any
    grid: Any
    # The kernel's arguments by name, and the launch's options.
    keywords: dict[str, Any]


class _Saver(portable.Pickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self.storages: dict[int, Any] = {}

    def persistent_id(self, value: Any) -> Any:
        if not hasattr(type(value), "untyped_storage"):
            return None
        self.storages.setdefault(address := value.untyped_storage().data_ptr(), value)
        number = list(self.storages).index(address)
        return number, value.dtype, value.storage_offset(), tuple(value.shape), value.stride()


class _Loader(pickle.Unpickler):
    def __init__(self, described: bytes, memory: list[Any]) -> None:
        super().__init__(io.BytesIO(described))
        self._memory = memory

    def persistent_load(self, place: Any) -> Any:
        number, dtype, offset, shape, strides = place
        return self._memory[number].view(dtype).as_strided(shape, strides, offset)


def _bytes_of(tensor: Any) -> Any:
    import torch

    return torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())


def save(launch: Launch, file: IO[bytes]) -> None:
    """Writes nothing if the tensors are too large. Raises if an argument cannot be pickled."""
    (saver := _Saver(described := io.BytesIO())).dump(launch)
    tensors = list(saver.storages.values())
    if sum(tensor.untyped_storage().nbytes() for tensor in tensors) <= _MOST_BYTES:
        storages = [(tensor.dtype, _bytes_of(tensor).cpu().numpy()) for tensor in tensors]
        pickle.dump((described.getvalue(), storages), file)


def _scrambled(data: Any, dtype: Any, draw: Any, generator: Any) -> Any:
    """Integers wider than a byte stay, as they may be indices or lengths."""
    import torch

    if not (dtype.is_floating_point or dtype == torch.int8):
        return data
    numbers = draw(len(data) // dtype.itemsize, generator=generator)
    return (numbers if dtype.is_floating_point else 20 * numbers).to(dtype).view(torch.uint8)


def _changed(after: Any, before: Any, dtype: Any) -> Any:
    return (after != before).view(-1, dtype.itemsize).any(1)


class _Replay:
    """Runs on a simulated GPU."""

    def __init__(self, path: str) -> None:
        import torch
        import triton

        described, storages = pickle.loads(Path(path).read_bytes())
        self._dtypes = [dtype for dtype, _ in storages]
        guard = torch.full((_GUARD_BYTES,), _GUARD_BYTE, dtype=torch.uint8)
        saved = [torch.cat([torch.from_numpy(data), guard]) for _, data in storages]
        saved = [data[: len(data) // 8 * 8] for data in saved]
        self._memory = [data.to("xpu") for data in saved]
        self.launch: Launch = _Loader(described, self._memory).load()
        if hasattr(triton, "set_allocator"):
            triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="xpu"))
        # A program's own numbers may be all zeros or all ones, which hide most changes.
        generator = torch.Generator().manual_seed(0)
        self._inputs = [saved] + [
            [_scrambled(*pair, draw, generator) for pair in zip(saved, self._dtypes, strict=True)]
            for draw in (torch.randn, torch.rand)
        ]
        self.grid = grid_of(self.launch.grid, self.launch.keywords)
        self._expected = [self._outputs(inputs, self.grid, {}) for inputs in self._inputs]

    def _outputs(self, inputs: list[Any], grid: Any, changes: Mapping[str, Any]) -> list[Any]:
        for memory, data in zip(self._memory, inputs, strict=True):
            memory.copy_(data)
        self.launch.function[grid](**{**self.launch.keywords, **changes})
        return [memory.cpu() for memory in self._memory]

    def _is_close(self, actual: Any, expected: Any, before: Any, dtype: Any) -> bool:
        if actual.equal(expected) or not dtype.is_floating_point:
            return bool(actual.equal(expected))
        written = _changed(actual, before, dtype) | _changed(expected, before, dtype)
        actual, expected = (each.view(dtype).double()[written] for each in (actual, expected))
        sizes = expected.abs()
        sizes = sizes[(sizes > 0) & (sizes < _LEAST_MASK_VALUE)].sort().values
        scale = _SCALE_FACTOR * float(sizes[int(_SCALE_QUANTILE * len(sizes))]) if len(sizes) else 0
        narrowest = min(each.itemsize for each in self._dtypes if each.is_floating_point)
        tolerance = _TOLERANCES[min(dtype.itemsize, max(2, narrowest))]
        return bool(actual.allclose(expected, tolerance, tolerance * scale, equal_nan=True))

    def is_conclusive(self) -> bool:
        """True if some output follows the numbers that were drawn, and is itself a number."""
        for number, dtype in enumerate(self._dtypes):
            outputs = [each[number] for each in self._expected[1:]]
            written = [
                _changed(after, inputs[number], dtype)
                for after, inputs in zip(outputs, self._inputs[1:], strict=True)
            ]
            follows = written[0] & written[1] & _changed(outputs[0], outputs[1], dtype)
            if any(each.view(dtype)[follows].double().isfinite().any() for each in outputs):
                return True
        return False

    def agrees(self, grid: tuple[int, ...], changes: Mapping[str, Any]) -> bool:
        for inputs, expected in zip(self._inputs, self._expected, strict=True):
            actual = self._outputs(inputs, grid, changes)
            if not all(map(self._is_close, actual, expected, inputs, self._dtypes)):
                return False
        return True


def _grid_factors(replay: _Replay, changes: Mapping[str, Any]) -> Iterator[tuple[int, ...]]:
    """For each axis. If the grid does not follow the constants, one axis grows to make up."""
    launch = replay.launch
    yield (1, 1, 1)
    if grid_of(launch.grid, {**launch.keywords, **changes}) == replay.grid:
        names = changes.keys() & set(launch.function.arg_names) - {"num_warps", "num_stages"}
        old = {
            name: getattr(launch.keywords[name], "value", launch.keywords[name]) for name in names
        }
        factors = [old[name] // changes[name] for name in sorted(old) if type(old[name]) is int]
        for factor in dict.fromkeys(each for each in (math.prod(factors), *factors) if each > 1):
            yield from ((factor, 1, 1), (1, factor, 1), (1, 1, factor))


_replay = functools.lru_cache(maxsize=1)(_Replay)


def can_replay(path: str) -> bool:
    """True if the launch runs as it was saved, and gives the same each time."""
    return _replay(path).agrees(_replay(path).grid, {})


def is_conclusive(path: str) -> bool:
    return _replay(path).is_conclusive()


def agreeing_factors(
    path: str, changes: Mapping[str, Any], variables: Mapping[str, str]
) -> tuple[int, ...] | None:
    """How each axis of the grid must grow to give the same outputs. None if nothing gives them."""
    replay = _replay(path)
    own = grid_of(replay.launch.grid, {**replay.launch.keywords, **changes})
    # Triton does not key these by the variables.
    replay.launch.function.device_caches.clear()
    with mock.patch.dict(os.environ, variables):
        for factors in _grid_factors(replay, changes):
            if replay.agrees(tuple(map(operator.mul, own, factors)), changes):
                return factors
    return None
