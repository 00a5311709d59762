"""The memory that a launch may touch, as PyTorch allocated it."""

from __future__ import annotations

import contextlib
import gc
import sys
import warnings
from dataclasses import dataclass
from typing import Any

_MOST_TABLE_ENTRIES = 4096


@dataclass(frozen=True)
class View:
    """The bytes of a tensor's elements: equal runs, repeated along each of `steps`."""

    start: int
    run_bytes: int
    # A stride in bytes and a count. Each stride is at least the span of the steps after it.
    steps: tuple[tuple[int, int], ...]

    @property
    def span_bytes(self) -> int:
        return self.run_bytes + sum(stride * (count - 1) for stride, count in self.steps)

    def without_first_gaps(self) -> View:
        """The view with the gaps of its innermost step counted as part of each run."""
        inner = View(self.start, self.run_bytes, self.steps[-1:])
        return View(self.start, inner.span_bytes, self.steps[:-1])


@dataclass(frozen=True)
class Extent:
    """A tensor's storage, and where in it the tensor begins."""

    start: int
    size_bytes: int
    element_bytes: int
    first_element: int
    # None for a tensor that is not an argument.
    name: str | None

    def distance_bytes(self, address: int) -> int:
        return max(self.start - address, address - self.start - self.size_bytes + 1, 0)


def _unwrapped(value: Any) -> Any:
    """The tensor itself, also if `triton.reinterpret` has wrapped it."""
    return value if hasattr(value, "untyped_storage") else getattr(value, "base", None)


def layout_of(value: Any) -> tuple[tuple[int, ...], tuple[int, ...]] | None:
    """The shape and strides of a tensor, or None if it has none."""
    tensor = _unwrapped(value)
    try:
        return tuple(map(int, tensor.shape)), tuple(map(int, tensor.stride()))
    except (AttributeError, RuntimeError, TypeError):
        return None


def view_of(value: Any, extent: Extent) -> View:
    """The bytes that a tensor covers. If dimensions overlap, the gaps within them count too."""
    whole = View(extent.start, extent.size_bytes, ())
    if (layout := layout_of(value)) is None:
        return whole
    shape, strides = layout
    view = View(extent.first_element, 0 if 0 in shape else extent.element_bytes, ())
    for stride, count in sorted(zip(strides, shape, strict=True)):
        stride_bytes, span_bytes = stride * extent.element_bytes, view.span_bytes
        if count < 2 or not stride or not span_bytes:
            continue
        if stride_bytes < span_bytes or (stride_bytes == span_bytes and not view.steps):
            view = View(view.start, span_bytes + stride_bytes * (count - 1), ())
        else:
            view = View(view.start, view.run_bytes, ((stride_bytes, count), *view.steps))
    # A storage can be shrunk under its tensor.
    return view if view.start + view.span_bytes <= extent.start + extent.size_bytes else whole


def extent_of(value: Any, name: str | None) -> Extent | None:
    """The tensor's storage. None for a bare address, or a tensor with no memory in this process."""
    tensor = _unwrapped(value)
    try:
        storage = tensor.untyped_storage()
        start, size = storage.data_ptr(), storage.nbytes()
        return Extent(start, size, tensor.element_size(), value.data_ptr(), name)
    except (AttributeError, RuntimeError):
        return None


def every_extent() -> list[Extent]:
    """The storages of all live tensors: an address that a kernel loads may be in any of them."""
    torch = sys.modules.get("torch")
    if torch is None:
        return []
    extents: list[Extent | None] = []
    # A subclass may do anything when it is asked, and a fake tensor warns that it has no address.
    with torch._C.DisableTorchFunctionSubclass(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for each in gc.get_objects():
            if issubclass(type(each), torch.Tensor):
                extents.append(extent_of(each, None))
            elif type(each) is torch.UntypedStorage:
                with contextlib.suppress(RuntimeError):
                    extents.append(Extent(each.data_ptr(), each.nbytes(), 1, each.data_ptr(), None))
    return [extent for extent in extents if extent and extent.start]


def holds_signed_address(value: Any, extents: list[Extent]) -> bool:
    """True if `value` is an int64 tensor with a tensor's address among its first entries."""
    if str(getattr(value, "dtype", "")) != "torch.int64" or not value.is_contiguous():
        return False
    entries = value.view(-1)[:_MOST_TABLE_ENTRIES].tolist()
    return not {each.first_element for each in extents if each.start}.isdisjoint(entries)
