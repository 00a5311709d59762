"""Makes an autotuned kernel's report cover all its configs, whichever of them wins here."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple
from unittest import mock

from ..._core import signals
from ..triton.binding import own_descriptor, set_block_shapes

_ALWAYS_SHOWN = ("num_warps", "num_stages")
_launch_numbers = itertools.count()


class Tuned(NamedTuple):
    """The constants that an autotuner's configs set, and those that a heuristic derives."""

    given: list[str]
    derived: list[str]


class ConfigText(NamedTuple):
    """A `triton.Config` as Python source: its dictionary, and its other arguments."""

    settings: dict[str, str]
    options: dict[str, str]
    has_pre_hook: bool


def _python_text(value: Any) -> str:
    value = getattr(value, "value", value) if type(value).__name__ == "constexpr" else value
    return str(getattr(value, "__name__", None) or repr(value)).replace("triton.language.", "tl.")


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

    def config_text(self, keywords: Mapping[str, Any]) -> ConfigText | None:
        """That of the config which has set these of the kernel's keywords."""
        for config in self._autotuner.configs:
            if all(keywords.get(name) is value for name, value in config.all_kwargs().items()):
                texts = {name: _python_text(value) for name, value in config.all_kwargs().items()}
                settings = {name: texts.pop(name) for name in config.kwargs}
                shown = (name for name in texts if name in _ALWAYS_SHOWN or texts[name] not in "01")
                return ConfigText(
                    settings, {name: texts[name] for name in shown}, bool(config.pre_hook)
                )
        return None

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
