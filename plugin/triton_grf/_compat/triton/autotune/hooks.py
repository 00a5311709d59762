"""Where the plugin steps into `triton.autotune`: after its own pruning, and before each timing."""

from __future__ import annotations

import math
import os
import threading
from dataclasses import dataclass, field
from typing import Any

from ...._core import log, settings
from ...._core.handover import CAPTURE_VARIABLE
from ...._patching.patches import Patch, around

_AUTOTUNER = "triton.runtime.autotuner:Autotuner"
_ROUND = "_triton_grf_round"
_thread = threading.local()


@dataclass
class _Round:
    """One search for the best config."""

    configs: list[Any] = field(default_factory=list)
    # What its configs have been compiled under; None until they have.
    setting: str | None = None
    dropped: set[Any] | None = None


def _setting() -> str:
    setting = settings.autotuning()
    # A report is of every config, and has a pool of its own to compile them.
    return "off" if CAPTURE_VARIABLE in os.environ else setting


def _dropped(
    autotuner: Any, configs: list[Any], meta: dict[str, Any], setting: str
) -> set[Any] | None:
    """None if the plugin has nothing to do with this kernel."""
    from .launches import dropped_configs, jit_function

    try:
        function = jit_function(autotuner)
        # Equal configs share one entry in Triton's timings, and so must share their fate.
        distinct = list(dict.fromkeys(configs))
        return function and dropped_configs(autotuner, function, distinct, meta, setting)
    except Exception as error:  # Triton can still do all of it by itself
        log.warn_once(f"autotuning is left to Triton ({error!r}); upgrade triton-grf")
        return None


def _note_configs(prune_configs: Any, autotuner: Any, *args: Any, **kwargs: Any) -> Any:
    search = vars(autotuner)[_ROUND] = _Round()
    _thread.autotuner, _thread.meta = autotuner, args[0] if args else {}
    try:
        configs = prune_configs(autotuner, *args, **kwargs)
    finally:
        _thread.autotuner = _thread.meta = None
    search.configs = list(configs) if isinstance(configs, list | tuple) else []
    return configs


def _time_unless_dropped(
    bench: Any, autotuner: Any, /, *args: Any, config: Any, **meta: Any
) -> Any:
    search = vars(autotuner).get(_ROUND)
    if search is None or not any(config is each for each in search.configs):
        return bench(autotuner, *args, config=config, **meta)
    if search.setting is None:
        search.setting = setting = _setting()
        if setting != "off":
            search.dropped = _dropped(autotuner, search.configs, meta, setting)
    if search.dropped and config in search.dropped:
        return [math.inf] * 3
    if search.setting == "first" and (search.dropped or len(search.configs) == 1):
        return [0.0] * 3
    return bench(autotuner, *args, config=config, **meta)


def _key_with_setting(
    check: Any, autotuner: Any, tuning_key: Any, configs: Any, *rest: Any, **named: Any
) -> Any:
    """Of the configs, Triton wants only their text. `all` finds what stock Triton would."""
    if (setting := _setting()) in ("prune", "first"):
        from triton import Config

        from .launches import jit_function

        if jit_function(autotuner):
            configs = [*configs, Config({settings.AUTOTUNE_VARIABLE: setting})]
    return check(autotuner, tuning_key, configs, *rest, **named)


def without_heavy_spillers(configs: list[Any], meta: dict[str, Any]) -> list[Any]:
    """For an `early_config_prune`, which is not told whose configs these are."""
    autotuner = getattr(_thread, "autotuner", None)
    if autotuner is None or len(configs) < 2 or CAPTURE_VARIABLE in os.environ:
        return configs
    if _setting() in ("prune", "first"):
        return configs
    dropped = _dropped(autotuner, configs, {**_thread.meta, **meta}, "prune")
    if dropped is not None:
        vars(autotuner)[_ROUND].setting = "prune"
    return [config for config in configs if config not in (dropped or ())]


PATCHES = (
    Patch(
        f"{_AUTOTUNER}.prune_configs",
        around(_note_configs),
        "learns which configs are about to be timed",
        optional=True,
        takes="self kwargs",
    ),
    Patch(
        f"{_AUTOTUNER}._bench",
        around(_time_unless_dropped),
        "compiles all configs before the first is timed, through that kernel's own `compile`",
        optional=True,
        takes="self args config",
    ),
    Patch(
        f"{_AUTOTUNER}.check_disk_cache",
        around(_key_with_setting),
        "puts `prune` and `first` in the key of stored timings",
        optional=True,
        takes="self tuning_key configs",
    ),
)
