"""The memory of a launch. The interpreter reads the real one, and keeps its own writes apart."""

from __future__ import annotations

import bisect
import functools
import mmap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy

from .bounds import Array, Bounds, exact, is_float, where


class Storage:
    """`content` is the real memory at `start`, as bytes."""

    def __init__(self, start: int, content: Array) -> None:
        self.start, self.content, self.end = start, content, start + len(content)
        # The types in which values were stored.
        self.stored_types: set[Any] = set()

    @functools.cached_property
    def _overlay(self) -> Array:
        """The low bounds, the high bounds, and ones in each bit that was written.

        A page of it takes memory only once it is touched.
        """
        size = -(-len(self.content) // mmap.PAGESIZE) * mmap.PAGESIZE
        return numpy.frombuffer(mmap.mmap(-1, 3 * size), numpy.uint8).reshape(3, size)

    @property
    def written(self) -> Array:
        """For each byte, whether the interpreter has written it."""
        return self._overlay[2, : len(self.content)] != 0

    def words(self, dtype: Any) -> Array:
        """The real memory, as unsigned integers of this type's size."""
        size = dtype.itemsize
        return self.content[: len(self.content) // size * size].view(f"u{size}")

    def read(self, indices: Array, dtype: Any) -> Bounds:
        words = self.words(dtype)[indices]
        if not self.stored_types:
            return exact(decoded(words, dtype))
        low, high, written = (each[indices] for each in self._overlay.view(words.dtype))
        is_exact, kept = low == high, words & ~written
        if is_exact.all():
            return exact(decoded(kept | low, dtype))
        if self.stored_types != {dtype} or not is_float(dtype):
            return exact(decoded(kept | low, dtype)).unknown_where(~is_exact)
        value = Bounds(decoded(kept | low, dtype), decoded(kept | high, dtype))
        return value.unknown_where(value.low > value.high)

    def write(self, indices: Array, dtype: Any, value: Bounds) -> None:
        """Where an index occurs twice with different values, either may be the one that stays."""
        self.stored_types.add(dtype)
        if is_float(dtype) and (unbounded := value.unbounded).any():
            # Not every type has an infinity, so bounds in the wrong order stand for any value.
            value = where(unbounded, Bounds(numpy.float64(1), numpy.float64(0)), value)
        bits = value.map(lambda x: x.astype(dtype).view(f"u{dtype.itemsize}"))
        low, high, written = self._overlay.view(bits.low.dtype)
        low[indices], high[indices], written[indices] = *bits, ~written.dtype.type(0)
        lost = indices[(low[indices] != bits.low) | (high[indices] != bits.high)]
        low[lost], high[lost] = numpy.ones((), dtype).view(low.dtype), 0


def decoded(words: Array, dtype: Any) -> Array:
    if dtype.kind == "b":
        return words != 0
    return words.view(dtype).astype(float) if is_float(dtype) else words.view(dtype)


class Memory:
    def __init__(self, storages: Sequence[tuple[int, Array]]) -> None:
        """Takes the address and the bytes of each storage. They must not overlap."""
        self.storages = [Storage(*each) for each in sorted(storages, key=lambda each: each[0])]
        self._starts = [storage.start for storage in self.storages]

    def _holder(self, addresses: Array, size: int) -> Storage | None:
        """The storage that holds all of the addresses, if one does."""
        index = bisect.bisect_right(self._starts, int(addresses.min())) - 1
        fits = index >= 0 and int(addresses.max()) + size <= self.storages[index].end
        return self.storages[index] if fits else None

    def is_invalid(self, addresses: Array, dtype: Any) -> Array:
        """Where an element is outside every storage, or not aligned in its own."""
        size = dtype.itemsize
        if not self.storages:
            return numpy.ones(len(addresses), bool)
        if holder := self._holder(addresses, size):
            return (addresses - holder.start) & size - 1 != 0
        holders = numpy.searchsorted(self._starts, addresses, "right") - 1
        offsets = addresses - numpy.array(self._starts)[holders]
        lengths = numpy.array([len(storage.content) for storage in self.storages])[holders]
        return (holders < 0) | (offsets + size > lengths) | (offsets & size - 1 != 0)

    def locate(self, addresses: Array, dtype: Any) -> Iterator[tuple[Storage, Any, Array]]:
        """For valid addresses: each storage, which of them it holds, and their elements in it."""
        if not len(addresses):
            return
        if holder := self._holder(addresses, dtype.itemsize):
            yield holder, slice(None), (addresses - holder.start) // dtype.itemsize
            return
        holders = numpy.searchsorted(self._starts, addresses, "right") - 1
        for index in numpy.unique(holders):
            storage, part = self.storages[index], holders == index
            yield storage, part, (addresses[part] - storage.start) // dtype.itemsize

    def read(self, addresses: Array, dtype: Any) -> Bounds:
        parts = [
            (part, s.read(indices, dtype)) for s, part, indices in self.locate(addresses, dtype)
        ]
        if len(parts) == 1:
            return parts[0][1]
        low, high = numpy.empty((2, len(addresses)), float if is_float(dtype) else dtype)
        for part, value in parts:
            low[part], high[part] = value
        return exact(low) if all(x.is_exact for _, x in parts) else Bounds(low, high)

    def write(self, addresses: Array, dtype: Any, value: Bounds) -> None:
        for storage, part, indices in self.locate(addresses, dtype):
            storage.write(indices, dtype, value.map(lambda x: x[part]))  # noqa: B023 (called at once)
