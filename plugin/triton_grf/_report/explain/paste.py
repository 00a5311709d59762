"""Writes advice as it is typed: launch options, a `triton.Config`, or what Inductor takes."""

from __future__ import annotations

import json

import msgspec

from ..._compat.offline import tunables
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


def _text(advice: Advice, row: Row, num_warps: int | None) -> str | None:
    shape = {"num_warps": num_warps, "num_stages": advice.num_stages}
    launch = {name: str(value) for name, value in shape.items() if value}
    own = {name: str(value) for name, value in (advice.constants | advice.options).items()}
    if row.is_generated:
        return _for_inductor(advice, row, own | launch)
    own |= _mode(advice, row)
    remarks = [f"set {name}={value}" for name, value in advice.variables.items()]
    config = _settings(row.config)
    if row.autotuned:
        given = set(row.tuned or ()) - set(row.derived or ())
        tuned = {name: value for name, value in _settings(row.constants).items() if name in given}
        launch = {name: config[name] for name in shape if name in config} | launch
        text = f"triton.Config({_dictionary(tuned | own)}, {_keywords(launch)})"
        remarks += [f"stop passing {name}" for name in advice.constants if name not in given]
    else:
        text = _keywords(own | launch)
        remarks += ["drop the launch's own register mode"] * ("large_grf" in config)
    return f"{text}  # {'; '.join(remarks)}" if remarks else text or None


def pasteable(advice: Advice, row: Row, num_warps: int | None) -> Advice:
    """`num_warps` is the count to ask for, if that changes. `fit` may then add more."""
    return msgspec.structs.replace(advice, paste=_text(advice, row, num_warps))
