"""One search of `triton.autotune`. Triton makes every launch; the plugin guesses their compiles.

No hook or heuristic is called for a guess. The first launch of one config shows what the hooks have
made of its arguments, and the other launches are assumed to differ only by their configs' values. A
wrong guess fills a cache entry that nothing asks for.
"""

from __future__ import annotations

import contextlib
import contextvars
import copy
import math
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ...._core import log, signals
from ..architecture import device_of
from .ahead import AheadCompile, is_possible
from .trials import Trial, TrialCompiler, log_drops

_UNTIMED, _SKIPPED = [0.0] * 3, [math.inf] * 3


class _Launch(NamedTuple):
    """The arguments of one config, as they reach the JIT function."""

    config: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def of(self, config: Any) -> _Launch:
        if config is self.config:
            return self
        own = self.config.all_kwargs()
        common = {name: value for name, value in self.kwargs.items() if name not in own}
        return _Launch(config, self.args, {**common, **config.all_kwargs()})


def jit_function(autotuner: Any) -> Any:
    """The autotuner's JIT function, if it is for an XPU and only `Heuristics` wrap it."""
    from triton.runtime import Heuristics, JITFunction, driver

    function = autotuner.fn
    while isinstance(function, Heuristics):
        function = function.fn
    if not isinstance(function, JITFunction):
        return None
    target = function.device_caches[driver.active.get_current_device()][-3]
    return function if target.backend == "xpu" else None


@contextlib.contextmanager
def _warning_on_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Triton can still do all of it by itself
        signals.reraise(error)
        log.warn_once(f"autotuning is left to Triton ({error!r}); upgrade triton-grf")


class Search:
    def __init__(self, autotuner: Any, function: Any, setting: str) -> None:
        from triton.runtime import driver

        self._autotuner, self._function, self.setting = autotuner, function, setting
        self._device_index = driver.active.get_current_device()
        self._builder = TrialCompiler(self._device_index)
        # Equal configs share one entry in Triton's timings, and so must share their fate.
        self.configs: list[Any] = []
        self._trials: dict[Any, Trial] = {}
        self._dropped: set[Any] = set()
        self._has_guessed_wrong = False

    def _request(self, launch: _Launch) -> AheadCompile:
        """Have a copy of the JIT function, with no hooks and no kernels, ask for its compile."""
        from triton.runtime import JITFunction

        function, index = copy.copy(self._function), self._device_index
        state = [
            dict[Any, Any]() if isinstance(e, dict) else e for e in function.device_caches[index]
        ]
        vars(function).update(
            device_caches={index: tuple(state)},
            pre_run_hooks=[],
            _call_hook=lambda *args, **kwargs: None,
            compile=lambda source, target, options: (source, target, options),
        )
        kwargs = {**launch.kwargs, "grid": None, "warmup": True}
        # In an empty context, as Triton's `AsyncCompileMode` may be on in this one.
        return AheadCompile(
            *contextvars.Context().run(JITFunction.run, function, *launch.args, **kwargs)
        )

    def _guess(self, launch: _Launch) -> Trial:
        return Trial.of(launch.config, lambda: self._request(launch))

    def _as_called(self, config: Any, meta: dict[str, Any]) -> _Launch:
        return _Launch(config, tuple(self._autotuner.nargs.values()), meta | config.all_kwargs())

    def _has_hooks(self, configs: list[Any]) -> bool:
        """True if the user's code runs between the autotuner and the JIT function."""
        return bool(
            self._autotuner.fn is not self._function
            or getattr(self._autotuner, "user_defined_pre_hook", False)
            or any(config.pre_hook for config in configs)
        )

    def _drop(self, trials: list[Trial]) -> None:
        self._dropped.update(trial.config for trial in trials if trial.dropped)
        gpu, arch = device_of(self._function.device_caches[self._device_index][-2])
        log_drops(trials, self._autotuner.base_fn.__name__, gpu.name if gpu else arch)

    def _compile_ahead(self, launch: _Launch) -> None:
        """Compile this config and the later ones in parallel. Called at a miss in both caches."""
        if not self._builder.has_cores():
            return
        own = self._guess(launch)
        if own.compile is None or own.compile.is_refused():
            return
        later = self.configs[self.configs.index(launch.config) + 1 :]
        self._has_guessed_wrong |= launch.config in self._trials
        if self._has_guessed_wrong or (not self._trials and self._has_hooks(self.configs)):
            # While guesses are in doubt they get only the cores that would be idle.
            later = later[: self._builder.most_threads() - 1]
        trials = [own, *(self._guess(launch.of(config)) for config in later)]
        self._trials.update((trial.config, trial) for trial in trials)
        self._builder.compile_missing(trials)

    def _judge(self, launch: _Launch) -> None:
        """Decide whether to drop this config, from its real arguments and guesses at the others."""
        own, guessed = self._guess(launch), self._trials.get(launch.config)
        if not self._trials:
            self._trials = {config: self._guess(launch.of(config)) for config in self.configs}
        if (
            not (guessed and guessed.compile and own.compile)
            or guessed.compile.key != own.compile.key
        ):
            self._trials[launch.config] = own
            self._builder.prune([t for t in self._trials.values() if t.config not in self._dropped])
        self._drop([self._trials[launch.config]])

    def without_heavy_spillers(self, configs: list[Any], meta: dict[str, Any]) -> list[Any]:
        """Prune before any launch. If hooks come first, each config is judged at its launch."""
        if self._has_hooks(configs):
            self.setting = "prune"
        elif is_possible():
            with _warning_on_error(), self._builder.searching():
                distinct = dict.fromkeys(configs)
                trials = [self._guess(self._as_called(config, meta)) for config in distinct]
                self._builder.prune(trials)
                self._drop(trials)
                self.setting = "all"
        return [config for config in configs if config not in self._dropped]

    def _build_and_load(self, config: Any, meta: dict[str, Any]) -> None:
        """Do all that a timed call does, hooks included, except for the launch itself."""
        autotuner, (_, args, kwargs) = self._autotuner, self._as_called(config, meta)
        named = {**autotuner.nargs, **kwargs}
        if config.pre_hook:
            config.pre_hook(named)
        autotuner.pre_hook(named)
        try:
            autotuner.fn.run(*args, **{**kwargs, "warmup": True})._init_handles()
        except Exception as error:
            autotuner.post_hook(named, exception=error)
            raise
        autotuner.post_hook(named, exception=None)

    def _take_first(self, config: Any, meta: dict[str, Any]) -> list[float]:
        if len(self.configs) > 1 and not self._dropped:
            with self._builder.searching():
                others = self._builder.first(
                    self.configs,
                    lambda each: self._guess(self._as_called(each, meta)),
                    lambda each: self._build_and_load(each, meta),
                )
            self._drop(others)
        return list(_SKIPPED if config in self._dropped else _UNTIMED)

    def time(self, bench: Callable[[], Any], config: Any, meta: dict[str, Any]) -> Any:
        """The timings of one config. `bench` is Triton's own way to get them."""
        from triton.runtime.errors import OutOfResources

        if self.setting == "first":
            return self._take_first(config, meta)
        if config in self._dropped:
            return list(_SKIPPED)
        thread, seen, unused = threading.get_ident(), False, list[_Launch]()

        def see_launch(*args: Any, **kwargs: Any) -> None:
            nonlocal seen
            if seen or threading.get_ident() != thread:
                return
            seen = True
            if self.setting != "prune":
                unused.append(_Launch(config, args, kwargs))
            elif len(self.configs) > 1 and is_possible():
                with _warning_on_error():
                    self._judge(_Launch(config, args, kwargs))
            if config in self._dropped:
                spill, reason = self._trials[config].spill, self._trials[config].dropped
                assert spill is not None
                raise OutOfResources(spill.spill_bytes, 0, f"registers ({reason})")

        def on_miss() -> None:
            if unused:
                with _warning_on_error():
                    self._compile_ahead(unused.pop())

        self._function.pre_run_hooks.append(see_launch)
        try:
            with self._builder.searching(on_miss):
                return bench()
        finally:
            unused.clear()
            with contextlib.suppress(ValueError):
                self._function.pre_run_hooks.remove(see_launch)
