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
class Extent:
    """One tensor, in its storage."""

    start: int
    size_bytes: int
    element_bytes: int
    first_element: int
    # None for a tensor that is not an argument.
    name: str | None

    def distance_bytes(self, address: int) -> int:
        return max(self.start - address, address - self.start - self.size_bytes + 1, 0)


def extent_of(value: Any, name: str | None) -> Extent | None:
    """None for a bare address, and for a tensor that has no memory of its own in this process."""
    # `triton.reinterpret` wraps a tensor.
    tensor: Any = value if hasattr(value, "untyped_storage") else getattr(value, "base", None)
    try:
        storage = tensor.untyped_storage()
        start, size = storage.data_ptr(), storage.nbytes()
        return Extent(start, size, tensor.element_size(), value.data_ptr(), name)
    except (AttributeError, RuntimeError):
        return None


def every_extent() -> list[Extent]:
    """Of all live tensors: an address that a kernel reads from memory may be in any."""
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
    """Whether `value` is an int64 tensor with a tensor's address among its first entries."""
    if str(getattr(value, "dtype", "")) != "torch.int64" or not value.is_contiguous():
        return False
    entries = value.view(-1)[:_MOST_TABLE_ENTRIES].tolist()
    return not {each.first_element for each in extents if each.start}.isdisjoint(entries)
