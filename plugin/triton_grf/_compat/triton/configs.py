"""Expands autotune configs over register modes."""

from __future__ import annotations

import copy
from typing import Any

from ..._core.errors import PolicyError
from ..._core.policy import policy_from_options
from .options import POLICY_OPTIONS


def _compiles_for_xpu() -> bool:
    """This runs while a module is being imported, so it must not start a driver."""
    from triton.backends import backends
    from triton.runtime import driver

    state = vars(driver)
    # Up to 3.5 an unstarted driver is a proxy that holds None; later it is None itself.
    active = state.get("_active", state.get("active"))
    active = getattr(active, "__dict__", {}).get("_obj", active)
    if active is not None:
        return bool(active.get_current_target().backend == "xpu")
    return "intel" in backends and bool(backends["intel"].driver.is_active())


def expand(configs: list[Any], modes: list[Any]) -> list[Any]:
    policies = [policy_from_options(mode, None) for mode in modes]
    if not policies or None in policies:
        raise PolicyError(
            f"modes is {modes!r}; give one or more policies, as in ('never', 'always')"
        )
    if not _compiles_for_xpu():
        return configs
    expanded = []
    for config in configs:
        if any(name in config.kwargs for name in POLICY_OPTIONS):
            expanded.append(config)
            continue
        for policy in dict.fromkeys(policies):
            expanded.append(copy.copy(config))
            expanded[-1].kwargs = {**config.kwargs, "large_grf": str(policy)}
    return expanded
