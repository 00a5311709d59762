"""Applies `TRITON_INTEL_GRF_AUTOTUNE` to the configs of a kernel that Inductor compiles."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..._core import log, settings, signals
from ..._core.errors import BuildError
from ..._core.tool_variables import CAPTURE_VARIABLE
from .static_launcher import decision_of

if TYPE_CHECKING:
    from ..triton.autotune.trials import Trial, TrialCompiler


def _has_configs_for_xpu(autotuner: Any) -> bool:
    if CAPTURE_VARIABLE in os.environ or getattr(autotuner, "compile_results", True):
        return False
    return autotuner.device_props.type == "xpu" and len(autotuner.configs or ()) > 1


def _guess(autotuner: Any, config: Any) -> Trial:
    """The compile that Inductor will ask for. On a torch without these methods it is unknown."""
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    from ..triton.autotune.ahead import AheadCompile
    from ..triton.autotune.trials import Trial

    def request() -> AheadCompile:
        meta = autotuner._create_compile_meta(config)
        source = ASTSource(autotuner.fn, meta["signature"], meta["constants"], meta["configs"][0])
        target = GPUTarget(meta["device_type"], meta["cc"], autotuner.device_props.warp_size or 32)
        return AheadCompile(source, target, autotuner._create_compile_options(config, meta))

    return Trial.of(config, request)


def _compile_only(compile_serially: Callable[[], Any], autotuner: Any, config: Any) -> None:
    """Compile one config. A worker cannot load it, so its shared memory is checked here."""
    from ..._core.devices import find_device

    autotuner.configs, autotuner.compile_results = [config], []
    compile_serially()
    kernel = autotuner.compile_results[0].kernel
    device = find_device((decision_of(kernel) or {}).get("device", ""))
    shared_bytes = getattr(kernel, "metadata", kernel).shared
    if device and shared_bytes > device.shared_memory_bytes:
        raise BuildError(f"it needs {shared_bytes:,} B of shared memory")


def _log_drops(autotuner: Any, trials: list[Trial]) -> None:
    from ..triton.autotune.trials import log_drops

    records = (decision_of(result.kernel) for result in autotuner.compile_results)
    device = next((record["device"] for record in records if record), "xpu")
    log_drops(trials, autotuner.fn.__name__, device)


def _take_first(
    compile_serially: Callable[[], Any], autotuner: Any, builder: TrialCompiler
) -> None:
    configs = autotuner.configs
    try:
        others = builder.first(
            configs,
            functools.partial(_guess, autotuner),
            functools.partial(_compile_only, compile_serially, autotuner),
        )
    except BaseException:
        autotuner.configs, autotuner.compile_results = configs, []
        raise
    _log_drops(autotuner, others)


def _work_ahead(autotuner: Any, work: Callable[[list[Trial]], object]) -> list[Trial]:
    try:
        trials = [_guess(autotuner, config) for config in autotuner.configs]
        work(trials)
    except Exception as error:  # Inductor can still do all of it by itself
        signals.reraise(error)
        log.warn_once(f"autotuning is left to Inductor ({error!r}); upgrade triton-grf")
        return []
    return trials


def compile_configs(compile_serially: Any, autotuner: Any, *args: Any, **kwargs: Any) -> Any:
    """Inductor's own loop makes every real compile, and finds the later stages in the cache."""
    stock = functools.partial(compile_serially, autotuner, *args, **kwargs)
    setting = settings.autotuning()
    if setting == "off" or not _has_configs_for_xpu(autotuner):
        return stock()
    from torch._inductor import config

    from ..triton.autotune.ahead import is_possible
    from ..triton.autotune.trials import TrialCompiler

    builder = TrialCompiler(None, allows_threads=config.compile_threads != 1)
    # Inductor drops the spillers among its own configs, and may search on from the rest.
    setting = setting if getattr(autotuner, "custom_kernel", False) else "all"
    trials: list[Trial] = []

    def on_miss() -> None:
        if not trials and builder.has_cores():
            trials.extend(_work_ahead(autotuner, builder.compile_missing))

    with builder.searching(on_miss if setting == "all" else None):
        if setting == "first":
            return _take_first(stock, autotuner, builder)
        if setting == "prune" and is_possible():
            trials = _work_ahead(autotuner, builder.prune)
            autotuner.configs = [t.config for t in trials if not t.dropped] or autotuner.configs
        result = stock()
    _log_drops(autotuner, trials)
    return result
