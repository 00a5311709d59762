"""The environment variables, read each time they are needed."""

from __future__ import annotations

import functools
import math
import os
import re
from pathlib import Path

from . import paths
from .errors import InputError, PolicyError
from .log import warn_once
from .optional_passes import SkipTable, parse_skips
from .policy import PolicyTable, parse_table

POLICY_VARIABLE = "TRITON_INTEL_LARGE_GRF"
LOG_VARIABLE = paths.LOG_VARIABLE
PREDICT_VARIABLE = "TRITON_INTEL_GRF_PREDICT"
OCLOC_VARIABLE = paths.OCLOC_VARIABLE
TIMEOUT_VARIABLE = "TRITON_INTEL_GRF_TIMEOUT"
FP64_VARIABLE = "TRITON_INTEL_GRF_FP64_EMULATION"
AUTOTUNE_VARIABLE = "TRITON_INTEL_GRF_AUTOTUNE"
SKIP_VARIABLE = "TRITON_INTEL_GRF_SKIP_PASSES"
PREBUILT_VARIABLE = paths.PREBUILT_VARIABLE
PREBUILT_ONLY_VARIABLE = "TRITON_INTEL_GRF_PREBUILT_ONLY"
VALIDATED_VARIABLES = (
    POLICY_VARIABLE,
    PREDICT_VARIABLE,
    FP64_VARIABLE,
    TIMEOUT_VARIABLE,
    AUTOTUNE_VARIABLE,
    SKIP_VARIABLE,
    PREBUILT_ONLY_VARIABLE,
)

# Far above any build that ends: stock Triton has no limit, and a slow kernel must keep working.
_DEFAULT_TIMEOUT_SECONDS = 1800.0
_AUTOTUNING = ("all", "prune", "first", "off")
_YES, _NO = ("1", "on", "true", "yes"), ("0", "off", "false", "no")


def text_of(variable: str) -> str:
    return os.environ.get(variable, "").strip()


@functools.lru_cache(maxsize=8)
def _parse_table_once(text: str) -> PolicyTable:
    table = parse_table(text)
    for warning in table.warnings():
        warn_once(f"{POLICY_VARIABLE}: {warning}")
    return table


def policy_table() -> PolicyTable:
    try:
        return _parse_table_once(text_of(POLICY_VARIABLE))
    except PolicyError as error:
        raise PolicyError(f"{POLICY_VARIABLE}: {error}") from None


def skip_table() -> SkipTable:
    try:
        return parse_skips(text_of(SKIP_VARIABLE))
    except InputError as error:
        raise InputError(f"{SKIP_VARIABLE}: {error}") from None


def changes_binaries() -> bool:
    """False if the variables leave every kernel as stock Triton compiles it."""
    return not policy_table().is_stock or bool(skip_table().rules)


def _switch(variable: str, default: bool) -> bool:
    word = text_of(variable).strip("'\" ").lower()
    if word in _YES:
        return True
    if word in _NO:
        return False
    if word:
        raise InputError(f"{variable}: {word!r} is neither 0 nor 1")
    return default


def uses_estimate() -> bool:
    return _switch(PREDICT_VARIABLE, default=True)


def emulates_fp64() -> bool:
    return _switch(FP64_VARIABLE, default=False)


def is_prebuilt_only() -> bool:
    return _switch(PREBUILT_ONLY_VARIABLE, default=False)


def _autotuning_word() -> str:
    return text_of(AUTOTUNE_VARIABLE).strip("'\" ").lower()


def shortlist_size() -> int | None:
    """The N of `top:N`."""
    if not (word := _autotuning_word()).startswith("top"):
        return None
    if not (found := re.fullmatch(r"top\s*[:=]?\s*0*([1-9]\d{0,8})", word, re.ASCII)):
        raise InputError(f"{AUTOTUNE_VARIABLE}: {word!r} needs a count above zero, as in top:8")
    return int(found[1])


def autotuning() -> str:
    """What to do with the configs that an autotuner times: "all", "prune", "first" or "off"."""
    word = "all" if shortlist_size() else _autotuning_word()
    if not word:
        return "off" if policy_table().is_stock else "all"
    if word in (*_YES, *_NO):
        return "all" if word in _YES else "off"
    if word not in _AUTOTUNING:
        known = ", ".join([*_AUTOTUNING, "top:N"])
        raise InputError(f"{AUTOTUNE_VARIABLE}: {word!r} is not one of {known}")
    return word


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
    paths.make_paths_absolute()
    policy_table()
    skip_table()
    uses_estimate()
    emulates_fp64()
    is_prebuilt_only()
    autotuning()
    timeout_seconds()


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("triton-grf", appauthor=False)
