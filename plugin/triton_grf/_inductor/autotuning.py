"""Applies `TRITON_INTEL_GRF_AUTOTUNE` to the configs of a kernel that Inductor compiles."""

from __future__ import annotations

import functools
import os
import threading
from typing import Any

from .._core import settings
from .._core.errors import BuildError
from .._core.handover import CAPTURE_VARIABLE
from .static_launcher import decision_of

_thread = threading.local()


def _spill_bytes(result: Any) -> int | None:
    """A worker cannot load the kernel, so it is held against what is known of its GPU."""
    from .._core.devices import find_device

    decision = decision_of(result.kernel)
    if not decision or not (device := find_device(decision["device"])):
        return None
    shared_bytes = getattr(result.kernel, "metadata", result.kernel).shared
    if shared_bytes > device.shared_memory_bytes:
        raise BuildError(f"it needs {shared_bytes:,} B of shared memory")
    return int(decision["spill_bytes"])


def compile_configs(compile_serially: Any, autotuner: Any) -> Any:
    setting = settings.autotuning()
    is_ours = autotuner.device_props.type == "xpu" or settings.OFFLINE_VARIABLE in os.environ
    is_ours = is_ours and setting != "off" and CAPTURE_VARIABLE not in os.environ
    if not is_ours or autotuner.compile_results or len(autotuner.configs or ()) < 2:
        return compile_serially(autotuner)
    from torch._inductor import config

    from .._triton.autotune.trials import Trial, log_drops, settle

    configs = autotuner.configs
    trials = [
        Trial(each, functools.partial(autotuner._precompile_config, each)) for each in configs
    ]
    # Inductor drops the spillers among its own configs, and may search on from the rest.
    setting = setting if autotuner.custom_kernel else "all"
    settle(trials, setting, _spill_bytes, alone=config.compile_threads == 1)
    log_drops(trials, autotuner.fn.__name__, _device_name(trials))
    _thread.trials = kept = [trial for trial in trials if not trial.dropped]
    autotuner.configs = [trial.config for trial in kept]
    try:
        return compile_serially(autotuner)
    finally:
        _thread.trials = []


def _device_name(trials: list[Any]) -> str:
    records = (decision_of(trial.result.kernel) for trial in trials if trial.result)
    return next((record["device"] for record in records if record), "xpu")


def answer_from_trials(compile_config: Any, autotuner: Any, config: Any) -> Any:
    for trial in getattr(_thread, "trials", ()):
        if trial.config is config and trial.result is not None:
            return trial.result
    return compile_config(autotuner, config)
