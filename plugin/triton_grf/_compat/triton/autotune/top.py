"""`top:N`: leaves an autotuner only the configs that the cost model ranks best for its launch."""

from __future__ import annotations

from typing import Any

from ...._core import log
from ..architecture import device_of
from ..prebuilt import serving
from .ahead import is_possible
from .launches import jit_function
from .ranks import rank_configs
from .trials import Trial, log_drops


def best_configs(autotuner: Any, configs: list[Any], meta: dict[str, Any], count: int) -> list[Any]:
    """They keep their order. One that could not be ranked stays, for Triton to try or to skip."""
    from triton.runtime import driver

    function = jit_function(autotuner)
    if function is None or not is_possible():
        return configs
    *_, target, backend, _ = function.device_caches[driver.active.get_current_device()]
    if (device := device_of(backend)[0]) is None:
        return configs
    # Ranking would build every config again, with the cost model.
    if serving.spares_compiles(backend, function.__name__):
        return configs
    arguments = {**autotuner.nargs, **meta}
    grid, _ = arguments.pop("grid"), arguments.pop("warmup", None)
    if grid is None:
        return configs
    xe_cores = target.arch.get("gpu_subslice_count") or device.xe_cores
    ranking = rank_configs(autotuner.fn, configs, grid, arguments, target, device, xe_cores)
    name, best = autotuner.base_fn.__name__, ranking.best(count)
    if ranking.doubt:
        log.warn_once(f"all configs of {name} that spill least are timed, as {ranking.doubt}")
    elif not best:
        log.warn_once(
            f"all configs of {name} are timed, as none has a rank: {ranking.ranked[0].error}"
        )
    built = [each for each in ranking.ranked if each.rank]
    basis = "its spill" if ranking.doubt else "the cost model"
    dropped = [
        Trial(each.config, None, dropped=f"ranked {each.rank} of {len(built)} by {basis}")
        for each in built[len(best) :]
    ]
    log_drops(dropped, name, device.name)
    return [config for config in configs if not any(config is each.config for each in dropped)]
