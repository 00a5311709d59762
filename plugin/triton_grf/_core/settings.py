"""The environment variables, read each time they are needed."""

from __future__ import annotations

import functools
import math
import os
from pathlib import Path

from .errors import InputError, PolicyError
from .policy import PolicyTable, parse_table

POLICY_VARIABLE = "TRITON_INTEL_LARGE_GRF"
LOG_VARIABLE = "TRITON_INTEL_GRF_LOG"
PREDICT_VARIABLE = "TRITON_INTEL_GRF_PREDICT"
OCLOC_VARIABLE = "TRITON_INTEL_GRF_OCLOC"
TIMEOUT_VARIABLE = "TRITON_INTEL_GRF_TIMEOUT"
# Set by `triton-grf run` and `report` to a device's name: CPU tensors then stand for that GPU's.
OFFLINE_VARIABLE = "_TRITON_GRF_OFFLINE"

# Far above any build that ends: stock Triton has no limit, and a slow kernel must keep working.
_DEFAULT_TIMEOUT_SECONDS = 1800.0
_parse_table_once = functools.lru_cache(maxsize=8)(parse_table)


def text_of(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def policy_table() -> PolicyTable:
    try:
        return _parse_table_once(text_of(POLICY_VARIABLE))
    except PolicyError as error:
        raise PolicyError(f"{POLICY_VARIABLE}: {error}") from None


def predicts() -> bool:
    word = text_of(PREDICT_VARIABLE).lower()
    if word in ("", "1", "on", "true", "yes"):
        return True
    if word in ("0", "off", "false", "no"):
        return False
    raise InputError(f"{PREDICT_VARIABLE}: {word!r} is neither 0 nor 1")


def timeout_seconds() -> float:
    text = text_of(TIMEOUT_VARIABLE)
    try:
        seconds = float(text or _DEFAULT_TIMEOUT_SECONDS)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= 1e6:
        raise InputError(f"{TIMEOUT_VARIABLE}: {text!r} is not a number of seconds, such as 600")
    return seconds


def validate() -> None:
    """Raise `InputError` for the first variable that cannot be understood."""
    policy_table()
    predicts()
    timeout_seconds()


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("triton-grf", appauthor=False)
