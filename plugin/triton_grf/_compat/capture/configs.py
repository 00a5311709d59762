"""Makes an autotuned kernel's report cover all its configs, whichever of them wins here."""

from __future__ import annotations

import functools
import itertools
from typing import Any, NamedTuple
from unittest import mock

from ..._core import signals
from ..triton.binding import own_descriptor, set_block_shapes

_launch_numbers = itertools.count()


class Tuned(NamedTuple):
    """The constants that an autotuner's configs set, and those that a heuristic derives."""

    given: list[str]
    derived: list[str]


class TunedLaunch:
    """A launch of an autotuned kernel. Nothing here runs unless it leads to a compile."""

    def __init__(self, autotuner: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._autotuner, self._args, self._kwargs = autotuner, args, kwargs
        self.number = next(_launch_numbers)

    @functools.cached_property
    def constants(self) -> Tuned:
        configs, derived = self._autotuner.configs, set()
        names = {name for config in configs for name in config.kwargs}
        given = {**dict(zip(self._autotuner.arg_names, self._args, strict=False)), **self._kwargs}
        for name, rule in getattr(self._autotuner.fn, "values", {}).items():
            # A rule may need another's result, or fail on a config that would be pruned.
            with signals.suppress(Exception):
                if len({rule({**given, **config.all_kwargs()}) for config in configs}) > 1:
                    derived.add(name)
        return Tuned(sorted(names), sorted(derived - names))

    def compile_all(self) -> None:
        """Compile every config, where Triton compiles only an earlier winner. None is launched."""
        autotuner, function = self._autotuner, self._autotuner.fn
        while not hasattr(function, "pre_run_hooks"):
            function = function.fn
        args = tuple(map(own_descriptor, self._args))
        kwargs = {name: own_descriptor(value) for name, value in self._kwargs.items()}
        named = dict(zip(autotuner.arg_names, args, strict=False))
        with (
            mock.patch.object(autotuner, "nargs", named),
            mock.patch.object(function, "pre_run_hooks", []),
        ):
            for config in autotuner.prune_configs(kwargs):
                settings = {**kwargs, **config.all_kwargs()}
                # A failure has become a row of the report.
                with signals.suppress(Exception):
                    set_block_shapes(config, named | settings)
                    autotuner.fn.run(*args, **{**settings, "warmup": True})
