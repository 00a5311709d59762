"""The public functions. They import what they need when called, to keep start-up quick."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from os import PathLike
    from typing import Any


def decision(kernel: Any) -> dict[str, Any] | None:
    """The decision record of a compiled kernel, such as a launch or `triton.compile` returns.

    None if the plugin did not decide: another vendor's GPU, the `stock` policy, or a kernel that
    the driver builds and that has not been launched yet.
    """
    from copy import deepcopy

    from ._compat.triton.metadata import DECISION_KEY

    return deepcopy(getattr(kernel.metadata, DECISION_KEY, None))


def use_prebuilt(folder: str | PathLike[str]) -> None:
    """Serve kernels from a bundle that `triton-grf prebuild` wrote, such as one in your wheel.

    Nothing is read until a kernel is compiled for an Intel GPU.
    """
    from ._bundle.folders import register

    register(folder)


def with_grf_modes(configs: Iterable[Any], modes: Iterable[Any] = ("never", "always")) -> list[Any]:
    """Repeat each `triton.Config` for each `large_grf` value in `modes`, for `triton.autotune`.

    A config that already names a mode stays as it is, and so do all configs on CUDA and ROCm.
    """
    from ._compat.triton.configs import expand

    return expand(list(configs), list(modes))


def prune_spilling(
    configs: list[Any], named_args: Mapping[str, Any], /, **kwargs: Any
) -> list[Any]:
    """An `early_config_prune` that drops configs which spill heavily where another does not.

    It drops none on CUDA and ROCm, and none while `torch.compile` traces.
    """
    torch = sys.modules.get("torch")
    if torch is not None and torch.compiler.is_compiling():
        return configs
    from ._compat.triton.autotune.hooks import without_heavy_spillers

    return without_heavy_spillers(list(configs), kwargs)
