"""`triton_grf.shortlist`: a kernel's configs, ranked for a GPU that need not be present."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tabulate import tabulate

from ..._core.errors import InputError
from ..._core.products import require_product
from ..._core.vendors import OtherGpu
from ..._native.locate import require_ocloc
from ..triton.autotune.ranks import RankedConfig, Ranking, rank_configs, settings_of, unwrapped
from .target import target_for


def _config_text(config: Any) -> str:
    """Without what every `triton.Config` has for NVIDIA's GPUs."""
    shown = {"num_warps", "num_stages", *getattr(config, "kwargs", config)}
    return ", ".join(f"{k}={value}" for k, value in settings_of(config).items() if k in shown)


class Shortlist(list[Any]):
    """The configs to time, best first. Printing it gives a table of all the candidates."""

    def __init__(self, ranking: Ranking, top: int | None) -> None:
        super().__init__(each.config for each in ranking.best(top))
        self.ranked: list[RankedConfig] = ranking.ranked
        self.note = ranking.doubt and (
            f"the ranks are by spill alone, and all that spill least are kept, as {ranking.doubt}"
        )

    def __str__(self) -> str:
        table = [
            (
                each.rank or "-",
                _config_text(each.config),
                each.grf or "-",
                "-" if each.error else f"{each.spill_bytes:,} B" if each.spill_bytes else "none",
                each.error or "kept" * (number < len(self)),
            )
            for number, each in enumerate(self.ranked)
        ]
        text = tabulate(table, ("Rank", "Config", "GRF", "Spill", ""), disable_numparse=True)
        return f"{text}\n{self.note or 'The ranks are estimates. Nothing was timed.'}"


def _candidates(kernel: Any, configs: Any) -> list[Any]:
    while kernel is not None and not hasattr(kernel, "configs"):
        kernel = getattr(kernel, "fn", None)
    given = getattr(kernel, "configs", ()) if configs is None else configs
    candidates = list(given) if isinstance(given, Iterable) else [None]
    if not all(isinstance(each, Mapping) or hasattr(each, "all_kwargs") for each in candidates):
        raise InputError("configs must be a list, of triton.Config objects or of dictionaries")
    return candidates


def shortlist(
    kernel: Any,
    grid: Any,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    device: str,
    configs: Iterable[Any] | None = None,
    top: int | None = None,
) -> Shortlist:
    """The best `top` configs for the launch `kernel[grid](*args, **kwargs)` on that device.

    `configs` are `triton.Config`s or dictionaries, and by default those of the kernel's autotuner.
    Tensors may be on any device, `meta` included, and none is written. Raises `InputError`, and
    `ToolError` with no Intel backend or ocloc.
    """
    product, function = require_product(str(device)), unwrapped(kernel)[0]
    candidates = _candidates(kernel, configs)
    if isinstance(product.device, OtherGpu):
        raise InputError(f"configs can be ranked only for Intel's GPUs, and {device} is none")
    if not hasattr(function, "params"):
        raise InputError(f"{kernel!r} is no Triton kernel: give a function under @triton.jit")
    name = function.__name__
    if not candidates:
        raise InputError(f"{name} has no configs to rank: give configs=[triton.Config(...), ...]")
    if top is not None and (type(top) is not int or top < 1):
        raise InputError(f"top is {top!r}: give a whole number above zero, or None for all")
    if len(args) > len(function.arg_names):
        raise InputError(f"{name} takes {len(function.arg_names)} arguments, not {len(args)}")
    target = target_for(product.device)
    require_ocloc(product.device.name)
    arguments = dict(zip(function.arg_names, args, strict=False)) | dict(kwargs or {})
    try:
        ranking = rank_configs(
            kernel, candidates, grid, arguments, target, product.device, product.xe_cores
        )
    except InputError:
        raise
    except (TypeError, KeyError, ValueError) as error:
        cause = "no value is named " * isinstance(error, KeyError)
        cause += str(error).removeprefix("dynamic_func() ")
        raise InputError(
            f"{name} cannot be launched with that grid and arguments: {cause}"
        ) from error
    if not ranking.best(None):
        raise InputError(f"no config of {name} builds for {device}: {ranking.ranked[0].error}")
    return Shortlist(ranking, top)
