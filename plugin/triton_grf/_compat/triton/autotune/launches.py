"""Makes the compiles of a launch's configs before the autotuner launches them."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from ...._core.once import sharing
from ..architecture import device_of
from ..load import ahead
from ..metadata import DECISION_KEY
from .trials import Trial, is_skipped, log_drops, settle

_thread = threading.local()


class _Intercepted(BaseException):
    def __init__(self, key: Hashable, compile_kernel: Callable[[], Any]) -> None:
        self.key, self.compile_kernel = key, compile_kernel


class _Compile:
    """A JIT function's `compile`, which can also be put off, or answered from what is ready."""

    def __init__(self, stock: Callable[..., Any]) -> None:
        self._stock = stock
        self.ready: dict[Hashable, Any] = {}

    def __call__(self, source: Any, **named: Any) -> Any:
        from triton.runtime import driver

        intercepts = getattr(_thread, "intercepts", None) is self
        if intercepts or self.ready:
            key = driver.active.get_current_device(), source.hash(), repr(named.get("options"))
            if intercepts:
                raise _Intercepted(key, functools.partial(self._stock, source, **named))
            # An error in a local would be in a cycle with its traceback, and so would the tensors.
            if isinstance(self.ready.get(key), Exception):
                raise self.ready.pop(key)
            if (kernel := self.ready.pop(key, None)) is not None:
                return kernel
        return self._stock(source, **named)


def jit_function(autotuner: Any) -> Any:
    """The kernel, if it is for an XPU and only wrappers that are known to pass `warmup` hold it."""
    from triton.runtime import Heuristics, JITFunction, driver

    function = autotuner.fn
    while isinstance(function, Heuristics):
        function = function.fn
    if not isinstance(function, JITFunction):
        return None
    target = function.device_caches[driver.active.get_current_device()][-3]
    return function if target.backend == "xpu" else None


def _compile_on(device: int, limit_bytes: int, compile_kernel: Callable[[], Any]) -> Any:
    from triton.runtime import driver

    # Each thread has a current device, and the front end may ask for its target.
    if driver.active.get_current_device() != device:
        driver.active.get_device_interface().set_device(device)
    kernel = compile_kernel()
    ahead.prepare(kernel, limit_bytes)
    return kernel


def _request(
    autotuner: Any, config: Any, meta: dict[str, Any]
) -> tuple[Hashable, Callable[[], Any]]:
    """Go through a launch as far as its compile. The key is None if it did not come to one."""
    current = {**meta, **config.all_kwargs()}
    try:
        # It may set the block shapes of descriptors, which are a part of the signature.
        if config.pre_hook:
            config.pre_hook({**autotuner.nargs, **current})
        held = autotuner.fn.run(*autotuner.nargs.values(), **{**current, "warmup": True})
    except _Intercepted as intercepted:
        return intercepted.key, intercepted.compile_kernel
    except Exception as error:  # it is this config's, as if from its compile
        return None, functools.partial(_raise, error)
    # Under `AsyncCompileMode` it is a future.
    return None, held.result if hasattr(type(held), "result") else lambda: held


def _requests(
    autotuner: Any, function: Any, configs: Sequence[Any], meta: dict[str, Any]
) -> list[tuple[Hashable, Callable[[], Any]]] | None:
    """None if hooks set variables for each config, as one environment cannot then serve all."""
    if not isinstance(function.compile, _Compile):
        function.compile = _Compile(function.compile)
    requests, environments = [], set()
    has_hooks = any(config.pre_hook for config in configs)
    _thread.intercepts = function.compile
    try:
        for config in configs:
            requests.append(_request(autotuner, config, meta))
            if has_hooks:
                environments.add(frozenset(os.environ.items()))
    finally:
        _thread.intercepts = None
    return None if len(environments) > 1 else requests


def _raise(error: Exception) -> None:
    raise error


def _load(kernel: Any) -> int | None:
    kernel._init_handles()
    return getattr(kernel.metadata, DECISION_KEY, {}).get("spill_bytes")


@sharing()
def dropped_configs(
    autotuner: Any, function: Any, configs: Sequence[Any], meta: dict[str, Any], setting: str
) -> set[Any] | None:
    """Compile what `setting` asks for, and say which configs are not to be timed, if it can."""
    from triton.runtime import driver

    device = driver.active.get_current_device()
    limit_bytes = driver.active.utils.get_device_properties(device)["max_shared_mem"]
    if (requests := _requests(autotuner, function, configs, meta)) is None:
        return None
    trials = [
        Trial(config, functools.partial(_compile_on, device, limit_bytes, compile_kernel))
        for config, (_, compile_kernel) in zip(configs, requests, strict=True)
    ]
    settle(trials, setting, _load)
    function.compile.ready = {
        key: trial.result or trial.error
        for trial, (key, _) in zip(trials, requests, strict=True)
        if key and not trial.dropped and (trial.result or is_skipped(trial.error))
    }
    gpu, arch = device_of(function.device_caches[device][-2])
    log_drops(trials, autotuner.base_fn.__name__, gpu.name if gpu else arch)
    # A traceback leads to its trial and to the launch's tensors, which would wait for a collection.
    for trial in trials:
        trial.error = None
    return {trial.config for trial in trials if trial.dropped}
