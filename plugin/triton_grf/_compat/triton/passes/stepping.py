"""Runs one of Triton's stages a few passes at a time.

A stage adds its passes to a pass manager and runs that. Here it is called once for each step, and
only that step's passes are really added.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Collection
from types import ModuleType
from typing import Any

from ...._core import context
from ...._patching.patches import Patch

Stage = Callable[[Any], Any]
_PREFIX = "add_"


def _filtered(add: Callable[..., Any], name: str) -> Callable[..., Any]:
    @functools.wraps(add)
    def add_if_wanted(*args: Any, **kwargs: Any) -> Any:
        wanted = context.current().wants_pass
        return add(*args, **kwargs) if wanted is None or wanted(name) else None

    return add_if_wanted


def _with_filters(passes: ModuleType) -> ModuleType:
    copy = ModuleType(passes.__name__)
    for name, value in vars(passes).items():
        is_pass = name.startswith(_PREFIX)
        setattr(copy, name, _filtered(value, name.removeprefix(_PREFIX)) if is_pass else value)
    return copy


PATCHES = tuple(
    Patch(
        f"triton._C.libtriton:{group}",
        _with_filters,
        "a pass can be left out for one kernel, or have its input inspected",
    )
    for group in (
        *("passes.common", "passes.ttir", "passes.ttgpuir"),
        *("intel.passes.ttir", "intel.passes.ttgpuir", "intel.passes.arith"),
    )
)


class Steps:
    def __init__(self, stage: Stage, module: Any, skipped: Collection[str]) -> None:
        self._stage, self.module = stage, module
        # It may grow between steps.
        self.skipped = set(skipped)
        # Those of them that the stage has tried to add.
        self.left_out: set[str] = set()
        # The number of passes that are done.
        self._position = 0

    def _run(self, module: Any, stops: Collection[str], most: float) -> tuple[Any, list[str], int]:
        """Returns the stage's result, the names of all its passes, and the position reached."""
        names: list[str] = []
        end = self._position + most

        def wants(name: str) -> bool:
            nonlocal end
            index = len(names)
            names.append(name)
            if not self._position <= index < end:
                return False
            if name in self.skipped:
                self.left_out.add(name)
            elif name in stops:
                end = index
            return index < end and name not in self.skipped

        with context.scope(wants_pass=wants):
            return self._stage(module), names, int(min(end, len(names)))

    def advance(self, stops: Collection[str] = (), most: float = math.inf) -> str | None:
        """Run at most `most` passes, up to the first of `stops`. Returns the next pass, if any."""
        self.module, names, self._position = self._run(self.module, stops, most)
        return names[self._position] if self._position < len(names) else None

    def try_next(self, module: Any) -> Any:
        """What the next pass makes of another module."""
        return self._run(module, (), 1)[0]

    def replace_next(self, module: Any) -> None:
        """Take `module` for the result of the next pass."""
        self.module, self._position = module, self._position + 1
