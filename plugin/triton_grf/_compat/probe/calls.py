"""Identifies a launch by what the program asked for, which no policy or autotuner changes."""

from __future__ import annotations

import sys
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

# Larger numbers are addresses or seeds, which say nothing of the work and differ between runs.
_LARGEST_SIZE = 2**32
_PLUMBING = ("stream", "warmup")


def _leaves(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, tuple | list):
            yield from _leaves(value)
        else:
            yield value


def _tensor(value: Any) -> Any:
    """The value's tensor, or None. Descriptors and `triton.reinterpret` hold theirs as `base`."""
    torch = sys.modules.get("torch")
    if torch is None:
        return None
    held = value if isinstance(value, torch.Tensor) else getattr(value, "base", None)
    return held if isinstance(held, torch.Tensor) else None


def tensors_in(values: Iterable[Any]) -> list[Any]:
    return [tensor for tensor in map(_tensor, _leaves(values)) if tensor is not None]


def has_foreign_memory(values: Iterable[Any]) -> bool:
    return any(hasattr(value, "data_ptr") and _tensor(value) is None for value in _leaves(values))


def _text(value: Any) -> str:
    """An argument as part of a case's key. It is empty for a value such as a learning rate."""
    if isinstance(value, tuple | list):
        return f"({', '.join(filter(None, map(_text, value)))})"
    if (tensor := _tensor(value)) is not None:
        return f"{str(tensor.dtype).removeprefix('torch.')}[{'x'.join(map(str, tensor.shape))}]"
    if isinstance(value, int):
        return str(value) if abs(value) < _LARGEST_SIZE else ""
    kind = type(value).__name__
    if kind == "constexpr":
        return _text(value.value)
    if kind == "JITFunction":
        return str(value.__name__)
    return str(value) if value is None or kind in ("str", "dtype") else ""


@dataclass
class Call:
    """The outermost call that leads to a launch: of a JIT function, or of an autotuner."""

    callee: Any
    args: Sequence[Any]
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    # The tensors' samples before an autotuner's trials wrote the results into them.
    before_trials: list[Any] | None = None

    def arguments(self) -> str:
        named = ((name, _text(v)) for name, v in self.kwargs.items() if name not in _PLUMBING)
        words = [*map(_text, self.args), *(f"{name}={text}" for name, text in named if text)]
        return ", ".join(filter(None, words))

    def source_checksum(self) -> int:
        """A checksum of the kernel's source, as two kernels may have one name."""
        function = self.callee
        while function is not None and not isinstance(getattr(function, "src", None), str):
            function = getattr(function, "fn", None)
        return zlib.crc32(function.src.encode()) if function is not None else 0

    def config(self) -> str:
        """The config that Triton's or Inductor's autotuner chose, or "" if there is none."""
        launchers = getattr(self.callee, "launchers", None)
        config = launchers[0].config if launchers else getattr(self.callee, "best_config", None)
        if config is None:
            return ""
        settings = {**config.kwargs, "num_warps": config.num_warps, "num_stages": config.num_stages}
        return ", ".join(f"{name}={value}" for name, value in settings.items())
