"""Makes an autotuned kernel's report cover all its configs, whichever of them wins here."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple


class Tuned(NamedTuple):
    """The constants that an autotuner's configs set, and those that a heuristic derives."""

    given: list[str]
    derived: list[str]


def tuned_constants(autotuner: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Tuned:
    names = {name for config in autotuner.configs for name in config.kwargs}
    derived = set()
    given = {**dict(zip(autotuner.arg_names, args, strict=False)), **kwargs}
    for name, rule in getattr(autotuner.fn, "values", {}).items():
        # A rule may need another's result, or fail on a config that would be pruned.
        with contextlib.suppress(Exception):
            if len({rule({**given, **config.all_kwargs()}) for config in autotuner.configs}) > 1:
                derived.add(name)
    return Tuned(sorted(names), sorted(derived - names))


def compile_all(
    autotuner: Any, args: tuple[Any, ...], kwargs: dict[str, Any], count: Callable[[], int]
) -> None:
    """Compile every config for a new specialisation, where Triton would compile only the winner.

    `count` gives the number of different compiles so far. Nothing is launched.
    """
    autotuner.nargs = dict(zip(autotuner.arg_names, args, strict=False))
    # A hook sets a descriptor's block shape. Others, which write to tensors, must not run.
    has_descriptor = any(hasattr(value, "block_shape") for value in (*args, *kwargs.values()))
    for config in autotuner.prune_configs(kwargs):
        before, settings = count(), {**kwargs, **config.all_kwargs()}
        # A failure has become a row of the report.
        with contextlib.suppress(Exception):
            if has_descriptor and config.pre_hook:
                config.pre_hook({**autotuner.nargs, **settings})
            autotuner.fn.run(*args, **{**settings, "warmup": True})
        if count() == before:
            return
