"""The work of a launch, counted from its TTIR, its grid and its arguments."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

from triton_grf_passes import parse
from triton_grf_passes.analysis.workload import Argument, Workload, WorkloadCounter

from .binding import grid_of, runtime_parts

# Lengths and offsets are short. A longer tensor of integers is data.
_MOST_ELEMENTS_READ = 1 << 20


@functools.lru_cache(maxsize=512)
def _counter(ttir: str) -> WorkloadCounter:
    return WorkloadCounter(parse(ttir))


class LaunchCounter:
    """Serves the configs of one launch, which share its tensors. It reads each at most once."""

    def __init__(self) -> None:
        self._elements: dict[int, tuple[Any, list[int]]] = {}
        self._counted: dict[Any, Workload] = {}

    def _element(self, tensor: Any, index: int) -> int | None:
        if id(tensor) not in self._elements:
            is_readable = tensor.numel() <= _MOST_ELEMENTS_READ and tensor.is_contiguous()
            elements = tensor.flatten().tolist() if is_readable else []
            self._elements[id(tensor)] = tensor, elements
        elements = self._elements[id(tensor)][1]
        return int(elements[index]) if 0 <= index < len(elements) else None

    def _argument(self, type_name: str, value: Any) -> Argument:
        if type_name.startswith(("*i", "*u")) and not getattr(value, "is_meta", True):
            return functools.partial(self._element, value)
        return int(value) if isinstance(value, int) else None

    def count(self, ttir: str, source: Any, values: Mapping[str, Any], grid: Any) -> Workload:
        """`values` are the kernel's arguments by name, and `source` their `ASTSource`."""
        types, extents = list(source.signature.values()), grid_of(grid, values)
        parts = list(runtime_parts(source, types, [values[name] for name in source.signature]))
        key = ttir, extents, *(v if isinstance(v, int) else id(v) for _, _, v in parts)
        if key not in self._counted:
            counter, arguments = _counter(ttir), [self._argument(*part[1:]) for part in parts]
            # A release may keep a host descriptor as one parameter.
            is_aligned = len(arguments) == len(counter.kernel.regions[0][0].arguments)
            self._counted[key] = counter.count(arguments if is_aligned else [], extents)
        return self._counted[key]
