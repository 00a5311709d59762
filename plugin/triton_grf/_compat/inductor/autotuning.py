"""Applies `TRITON_INTEL_GRF_AUTOTUNE` to the configs of a kernel that Inductor compiles."""

from __future__ import annotations

import functools
import os
import threading
from typing import Any

from ..._core import log, settings
from ..._core.errors import BuildError
from ..._core.handover import CAPTURE_VARIABLE
from .static_launcher import decision_of

_thread = threading.local()


def _spill_bytes(result: Any) -> int | None:
    """A worker cannot load the kernel, so it is held against what is known of its GPU."""
    from ..._core.devices import find_device

    decision = decision_of(result.kernel)
    if not decision or not (device := find_device(decision["device"])):
        return None
    shared_bytes = getattr(result.kernel, "metadata", result.kernel).shared
    if shared_bytes > device.shared_memory_bytes:
        raise BuildError(f"it needs {shared_bytes:,} B of shared memory")
    return int(decision["spill_bytes"])


def _has_configs_for_xpu(autotuner: Any) -> bool:
    if CAPTURE_VARIABLE in os.environ or autotuner.compile_results:
        return False
    return autotuner.device_props.type == "xpu" and len(autotuner.configs or ()) > 1


def _kept_trials(autotuner: Any, setting: str) -> list[Any]:
    from torch._inductor import config

    from ..triton.autotune.trials import Trial, is_skipped, log_drops, settle

    compile_config = autotuner._precompile_config
    trials = [Trial(each, functools.partial(compile_config, each)) for each in autotuner.configs]
    # Inductor drops the spillers among its own configs, and may search on from the rest.
    setting = setting if autotuner.custom_kernel else "all"
    settle(trials, setting, _spill_bytes, alone=config.compile_threads == 1)
    log_drops(trials, autotuner.fn.__name__, _device_name(trials))
    for trial in trials:
        trial.error = trial.error if is_skipped(trial.error) else None
    return [trial for trial in trials if not trial.dropped]


def compile_configs(compile_serially: Any, autotuner: Any, *args: Any, **kwargs: Any) -> Any:
    setting = settings.autotuning()
    try:
        if setting != "off" and _has_configs_for_xpu(autotuner):
            _thread.trials = _kept_trials(autotuner, setting)
            autotuner.configs = [trial.config for trial in _thread.trials]
    except Exception as error:  # Inductor can still do all of it by itself
        log.warn_once(f"autotuning is left to Inductor ({error!r}); upgrade triton-grf")
    try:
        return compile_serially(autotuner, *args, **kwargs)
    finally:
        _thread.trials = []


def _device_name(trials: list[Any]) -> str:
    records = (decision_of(trial.result.kernel) for trial in trials if trial.result)
    return next((record["device"] for record in records if record), "xpu")


def answer_from_trials(
    compile_config: Any, autotuner: Any, config: Any, *args: Any, **kwargs: Any
) -> Any:
    # With further arguments it is another compile than the one that was made ahead.
    trials = () if args or kwargs else getattr(_thread, "trials", ())
    for trial in (each for each in trials if each.config is config):
        if trial.error is not None:
            raise trial.error
        if trial.result is not None:
            return trial.result
    return compile_config(autotuner, config, *args, **kwargs)
