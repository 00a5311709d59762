from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import triton

CASES: list[Case] = []


@dataclass(frozen=True)
class Case:
    kernel: Any
    grid: tuple[int, ...]
    arguments: Callable[[], tuple[Any, ...]]
    options: dict[str, Any]

    @property
    def name(self) -> str:
        return self.kernel.fn.__name__

    def launch(self, bug: int) -> None:
        with torch.device(_device()):
            self.kernel[self.grid](*self.arguments(), bug, **self.options)

    def expected(self) -> tuple[str, int, str]:
        """The finding's kind, line and argument."""
        lines, first = inspect.getsourcelines(self.kernel.fn)
        marks = (re.search(r"# finds (\S+) (\S+)", line) for line in lines)
        return next((mark[1], line, mark[2]) for line, mark in enumerate(marks, first) if mark)


def case(grid: tuple[int, ...], arguments: Callable[[], tuple[Any, ...]], **options: Any) -> Any:
    def register(function: Any) -> Case:
        # Where it can, one build serves both values.
        unspecialized = [] if "bug" in function.__annotations__ else ["bug"]
        kernel = triton.jit(function, do_not_specialize=unspecialized)
        CASES.append(Case(kernel, grid, arguments, options))
        return CASES[-1]

    return register


def _device() -> str:
    """The simulated GPU. The peer, and a test that executes in its own process, have none."""
    return "xpu" if torch.xpu.is_available() else "cpu"


def floats(*shape: int) -> torch.Tensor:
    """No two are equal, and none is zero."""
    return torch.arange(1, 1 + torch.Size(shape).numel(), dtype=torch.float32).view(shape)


def zeros(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.zeros(shape, dtype=dtype)


def counters(count: int) -> torch.Tensor:
    return zeros(count, dtype=torch.int32)
