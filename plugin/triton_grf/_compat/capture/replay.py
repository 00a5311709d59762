"""Saves a launch with its tensors, and repeats it in another process with other constants."""

from __future__ import annotations

import functools
import io
import math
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
# Of a tensor's largest magnitude, by its element's bytes. A dot may round fp32 to 10 bits.
_TOLERANCES = {1: 2.0**-2, 2: 2.0**-6, 4: 2.0**-8, 8: 2.0**-30}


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
        # A program's own floats may be all zeros or all ones, which hide most changes.
        self._inputs = [saved, list(map(self._scrambled, saved, self._dtypes))]
        grid = grid_of(self.launch.grid, self.launch.keywords)
        self._expected = [self._outputs(inputs, grid, {}) for inputs in self._inputs]

    @staticmethod
    def _scrambled(data: Any, dtype: Any) -> Any:
        import torch

        if not dtype.is_floating_point:
            return data
        return torch.randn(len(data) // dtype.itemsize).to(dtype).view(torch.uint8)

    def _outputs(self, inputs: list[Any], grid: Any, changes: Mapping[str, Any]) -> list[Any]:
        for memory, data in zip(self._memory, inputs, strict=True):
            memory.copy_(data)
        self.launch.function[grid](**{**self.launch.keywords, **changes})
        return [memory.cpu() for memory in self._memory]

    def _is_close(self, actual: Any, expected: Any, before: Any, dtype: Any) -> bool:
        import torch

        if not dtype.is_floating_point or torch.equal(actual, expected):
            return bool(torch.equal(actual, expected))
        words = [each.view(-1, dtype.itemsize) for each in (actual, expected, before)]
        written = ((words[0] != words[2]) | (words[1] != words[2])).any(1)
        actual, expected = (each.view(dtype).double()[written] for each in (actual, expected))
        largest = expected.nan_to_num(0, 0, 0).abs().max()
        narrowest = min(each.itemsize for each in self._dtypes if each.is_floating_point)
        tolerance = _TOLERANCES[min(dtype.itemsize, max(2, narrowest))]
        return bool(torch.allclose(actual, expected, 0, float(tolerance * largest), equal_nan=True))

    def writes(self) -> bool:
        pairs = zip(self._expected[1], self._inputs[1], strict=True)
        return not all(after.equal(before) for after, before in pairs)

    def agrees(self, grid: tuple[int, ...], changes: Mapping[str, Any]) -> bool:
        return all(
            all(
                map(
                    self._is_close,
                    self._outputs(inputs, grid, changes),
                    expected,
                    inputs,
                    self._dtypes,
                )
            )
            for inputs, expected in zip(self._inputs, self._expected, strict=True)
        )


def _grids(launch: Launch, changes: Mapping[str, Any]) -> Iterator[tuple[int, ...]]:
    """The launch's own. If it does not follow the constants, then each axis grown to make up."""
    own = grid_of(launch.grid, {**launch.keywords, **changes})
    yield own
    old = {name: getattr(v, "value", v) for name, v in launch.keywords.items() if name in changes}
    sizes = (name for name in old if type(old[name]) is int and name in launch.function.arg_names)
    factors = [old[name] // changes[name] for name in sizes]
    if own == grid_of(launch.grid, launch.keywords):
        for factor in dict.fromkeys(each for each in (math.prod(factors), *factors) if each > 1):
            yield from ((*own[:at], own[at] * factor, *own[at + 1 :]) for at in range(3))


_replay = functools.lru_cache(maxsize=1)(_Replay)


def can_replay(path: str) -> bool:
    """True if the launch runs as it was saved, writes something, and gives the same each time."""
    replay = _replay(path)
    return replay.writes() and replay.agrees(
        grid_of(replay.launch.grid, replay.launch.keywords), {}
    )


def agreeing_grid(
    path: str, changes: Mapping[str, Any], variables: Mapping[str, str]
) -> tuple[int, ...] | None:
    """The grid with which the changed launch gives the same outputs: empty for its own, or None."""
    replay = _replay(path)
    # Triton does not key these by the variables.
    replay.launch.function.device_caches.clear()
    with mock.patch.dict(os.environ, variables):
        for number, grid in enumerate(_grids(replay.launch, changes)):
            if replay.agrees(grid, changes):
                return grid if number else ()
    return None
