"""Writes advice as it is typed: launch options, a `triton.Config`, or what Inductor takes."""

from __future__ import annotations

import json

import msgspec

from ..._compat.capture.configs import ConfigText
from ..._compat.offline import tunables
from ..._compat.triton.options import POLICY_OPTIONS
from ..._core.devices import SMALL_GRF, find_device
from ..._core.settings import POLICY_VARIABLE
from ..formatting import items_of
from ..model.details import Advice
from ..model.row import Row


def _settings(text: str | None) -> dict[str, str]:
    return dict(item.partition("=")[::2] for item in items_of(text) if item)


def _dictionary(settings: dict[str, str], prefix: str = "") -> str:
    return f"{{{', '.join(f'{json.dumps(prefix + k)}: {v}' for k, v in settings.items())}}}"


def _keywords(settings: dict[str, str]) -> str:
    return ", ".join(map("=".join, settings.items()))


def _mode(advice: Advice, row: Row) -> dict[str, str]:
    """Stock Triton's own option, which it needs as its rule lets small spills pass."""
    if advice.policy:
        return {"large_grf": json.dumps(advice.policy)}
    device = find_device(row.device)
    was_fixed = "large_grf" in _settings(row.config)
    if not device or (advice.grf <= SMALL_GRF and not (device.compiler_picks_grf or was_fixed)):
        return {}
    return {"grf_mode": json.dumps(tunables.grf_mode_word(advice.grf))}


def _for_inductor(advice: Advice, row: Row, settings: dict[str, str]) -> str | None:
    variable = f"{POLICY_VARIABLE}={advice.policy}" if advice.policy else None
    if not (settings and row.inductor and row.inductor.options_prefix):
        return variable
    options = f"kernel_options={_dictionary(settings, row.inductor.options_prefix)}"
    return f"{options}  # and set {variable}" if variable else options


def _remarks(advice: Advice) -> list[str]:
    """What else must be done, for those who read only this line."""
    remarks = [f"set {name}={value}" for name, value in advice.variables.items()]
    factors = enumerate(advice.grid_factors or ())
    remarks += [f"multiply grid axis {axis} by {factor}" for axis, factor in factors if factor > 1]
    return remarks + ["check the grid and the results"] * bool(
        advice.constants and not advice.executed
    )


def _text(advice: Advice, row: Row, num_warps: int | None, config: ConfigText | None) -> str | None:
    shape = {"num_warps": num_warps, "num_stages": advice.num_stages}
    launch = {name: str(value) for name, value in shape.items() if value}
    own = {name: str(value) for name, value in (advice.constants | advice.options).items()}
    if row.is_generated:
        return _for_inductor(advice, row, own | launch)
    own, remarks = own | _mode(advice, row), _remarks(advice)
    kept = {k: v for k, v in (config.settings if config else {}).items() if k not in POLICY_OPTIONS}
    if config:
        text = f"triton.Config({_dictionary(kept | own)}, {_keywords(config.options | launch)})"
        remarks += ["keep its pre_hook"] * config.has_pre_hook
        remarks += [f"stop passing {name}" for name in advice.constants if name not in kept]
    else:
        text = _keywords(own | launch)
    if "large_grf" in _settings(row.config) and len(kept) == len(config.settings if config else ()):
        remarks.append("drop the launch's own register mode")
    return f"{text}  # {'; '.join(remarks)}" if remarks else text or None


def pasteable(advice: Advice, row: Row, num_warps: int | None, config: ConfigText | None) -> Advice:
    """`num_warps` is the count to ask for, if that changes. `fit` may then add more."""
    return msgspec.structs.replace(advice, paste=_text(advice, row, num_warps, config))
