"""Notes the call of a kernel that leads to a compile. Advice and ranks need its arguments."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..._core import context
from ..._patching.patches import Patch, around
from .replay import Launch


class _Heuristics(NamedTuple):
    names: tuple[str, ...]


@dataclass(frozen=True)
class Call:
    """A call of a JIT function's `run`."""

    function: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @property
    def is_warmup(self) -> bool:
        return bool(self.kwargs.get("warmup"))

    @property
    def derived(self) -> list[str]:
        """The constants that `triton.heuristics` has set. Ask during the call."""
        callers = context.current().callers
        return [name for each in callers if isinstance(each, _Heuristics) for name in each.names]

    @functools.cached_property
    def launch(self) -> Launch:
        parameters = self.function.params
        defaults = {each.name: each.default for each in parameters if each.has_default}
        keywords = {**defaults, **dict(zip(self.function.arg_names, self.args, strict=False))}
        keywords |= self.kwargs
        keywords.pop("warmup", None)
        return Launch(self.function, keywords.pop("grid", None), keywords)

    @functools.cached_property
    def grid(self) -> Any:
        """A grid function may have effects, so Triton then gets this in place of a second call."""
        grid, keywords = self.launch.grid, self.launch.keywords
        return (
            grid({name: keywords[name] for name in self.function.arg_names})
            if callable(grid)
            else grid
        )

    def grid_for_triton(self, values: dict[str, Any]) -> Any:
        return vars(self).get("grid") or self.kwargs["grid"](values)


def _run_noting_call(run: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    with context.called_by(call := Call(function, args, kwargs)):
        if callable(kwargs.get("grid")):
            return run(function, *args, **{**kwargs, "grid": call.grid_for_triton})
        return run(function, *args, **kwargs)


def _run_noting_heuristics(run: Any, heuristics: Any, /, *args: Any, **kwargs: Any) -> Any:
    with context.called_by(_Heuristics(tuple(heuristics.values))):
        return run(heuristics, *args, **kwargs)


PATCHES = (
    Patch(
        "triton.runtime.jit:JITFunction.run",
        around(_run_noting_call),
        "advice and ranks need the grid and the arguments that led to a compile",
        takes="self",
    ),
    Patch(
        "triton.runtime.autotuner:Heuristics.run",
        around(_run_noting_heuristics),
        "a constant that a heuristic sets is not the caller's to change",
        takes="self",
    ),
)
