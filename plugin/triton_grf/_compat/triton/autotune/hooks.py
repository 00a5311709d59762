"""The patches to `triton.autotune`: after its own pruning, and before it times each config."""

from __future__ import annotations

import functools
import os
import threading
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ...._core import context, log, settings, signals
from ...._core.tool_variables import CAPTURE_VARIABLE
from ...._patching.patches import Patch, around

if TYPE_CHECKING:
    from .launches import Search

_AUTOTUNER = "triton.runtime.autotuner:Autotuner"
# The attribute that holds an autotuner's `_Pending`, from its pruning to its last timing.
_PENDING = "_triton_grf_search"


@dataclass
class _Pending:
    autotuner: Any
    # The keywords of the program's call.
    meta: dict[str, Any]
    thread: int = field(default_factory=threading.get_ident)
    untimed: list[Any] = field(default_factory=list)
    search: Search | None = None


def _setting() -> str:
    setting = settings.autotuning()
    # A report is of every config, and has a pool of its own to compile them.
    return "off" if CAPTURE_VARIABLE in os.environ else setting


def _new_search(autotuner: Any) -> Search | None:
    """None if the plugin has nothing to do with this kernel."""
    from .launches import Search, jit_function

    try:
        function = jit_function(autotuner)
        return Search(autotuner, function, _setting()) if function else None
    except Exception as error:  # Triton can still do all of it by itself
        signals.reraise(error)
        log.warn_once(f"autotuning is left to Triton ({error!r}); upgrade triton-grf")
        return None


def _best(autotuner: Any, configs: Any, meta: dict[str, Any]) -> Any:
    count = settings.shortlist_size()
    if not count or _setting() == "off" or not isinstance(configs, list) or len(configs) <= count:
        return configs
    from .top import best_configs

    try:
        return best_configs(autotuner, configs, meta, count)
    except Exception as error:  # Triton can still time them all
        signals.reraise(error)
        log.warn_once(f"all configs are timed, as they could not be ranked: {error!r}")
        return configs


def _note_configs(prune_configs: Any, autotuner: Any, *args: Any, **kwargs: Any) -> Any:
    pending = _Pending(autotuner, args[0] if args else kwargs.get("kwargs", {}))
    # An `early_config_prune` is not told whose configs it has.
    with context.called_by(pending):
        configs = _best(autotuner, prune_configs(autotuner, *args, **kwargs), pending.meta)
    pending.autotuner, pending.meta = None, {}
    pending.untimed = list(configs) if isinstance(configs, list | tuple) else []
    vars(autotuner)[_PENDING] = pending
    return configs


def _time_in_search(bench: Any, autotuner: Any, /, *args: Any, config: Any, **meta: Any) -> Any:
    stock = functools.partial(bench, autotuner, *args, config=config, **meta)
    pending = vars(autotuner).get(_PENDING)
    if not (pending and pending.thread == threading.get_ident() and pending.untimed):
        return stock()
    # It is put back only if the search goes on, so that none is left behind by an error.
    vars(autotuner).pop(_PENDING, None)
    if config is not pending.untimed[0]:
        return stock()
    if pending.search is None and _setting() != "off":
        pending.search = _new_search(autotuner)
    if (search := pending.search) is None:
        return stock()
    search.configs = search.configs or list(dict.fromkeys(pending.untimed))
    timings = search.time(stock, config, meta)
    del pending.untimed[0]
    if pending.untimed:
        vars(autotuner)[_PENDING] = pending
    return timings


def _key_with_setting(
    check: Any, autotuner: Any, tuning_key: Any, configs: Any, *rest: Any, **named: Any
) -> Any:
    """Add `prune` or `first` to the key of stored timings, which Triton makes from the configs."""
    if (setting := _setting()) in ("prune", "first"):
        from triton import Config

        from .launches import jit_function

        if jit_function(autotuner):
            configs = [*configs, Config({settings.AUTOTUNE_VARIABLE: setting})]
    try:
        return check(autotuner, tuning_key, configs, *rest, **named)
    finally:
        vars(autotuner).pop(_PENDING, None)


def without_heavy_spillers(configs: list[Any], meta: dict[str, Any]) -> list[Any]:
    """The work of `prune_spilling`, which runs inside an autotuner's `early_config_prune`."""
    pending = context.current().caller(_Pending)
    if pending is None or len(configs) < 2 or CAPTURE_VARIABLE in os.environ:
        return configs
    if _setting() in ("prune", "first"):
        return configs
    search = pending.search = pending.search or _new_search(pending.autotuner)
    return search.without_heavy_spillers(configs, {**pending.meta, **meta}) if search else configs


PATCHES = (
    Patch(
        f"{_AUTOTUNER}.prune_configs",
        around(_note_configs),
        "learns which configs are about to be timed, and under `top:N` keeps the best",
        optional=True,
        takes="self kwargs",
    ),
    Patch(
        f"{_AUTOTUNER}._bench",
        around(_time_in_search),
        "has the other configs compiled beside the first that needs compiling, and drops some",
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
