"""Checks each row of the patch tables against the installed torch and Triton."""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Iterator
from inspect import Parameter
from typing import Any

from .._patching.patches import ABSENT, Patch, original_of
from . import tables
from .packages import folder_of, has_intel_backend

_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)


def _can_be_checked(patch: Patch) -> bool:
    """False for a package that is missing, and for `driver.active`, which would start a driver."""
    if folder_of(patch.module.partition(".")[0]) is None or "driver.active" in patch.target:
        return False
    return has_intel_backend() or "backends.intel" not in patch.target


def patches() -> list[Patch]:
    """All the patches of the packages that are installed."""
    patch_tables = tables.of_users_process() + (tables.of_tools() if folder_of("torch") else [])
    return [patch for table in patch_tables for patch in table.patches if _can_be_checked(patch)]


def _parameters(original: Any) -> list[Parameter] | None:
    """None if `original` is no function, or is written in C and has no signature."""
    function = getattr(original, "__func__", original)
    if isinstance(function, type):
        return None
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return None


def _calls(parameters: list[Parameter], relied_on: int) -> Iterator[tuple[list[str], list[str]]]:
    """Two ways to call the function: with the most arguments by position, and by keyword."""
    positional = [each for each in parameters if each.kind in _POSITIONAL]
    keywords = [each.name for each in parameters if each.kind is Parameter.KEYWORD_ONLY]
    names = [each.name for each in positional]
    yield names, keywords
    fewest = max(relied_on, sum(each.default is each.empty for each in positional))
    yield names[:fewest], names[fewest:] + keywords


def _signature_mismatch(patch: Patch, parameters: list[Parameter]) -> str | None:
    names, expected = [each.name for each in parameters], patch.takes.split()
    takes = f"takes ({', '.join(names)})"
    if len(names) < len(expected) or any(
        name not in allowed.split("|") for name, allowed in zip(names, expected, strict=False)
    ):
        return f"{takes}, and not ({', '.join(expected)}, ...)"
    if advice := getattr(patch.wrapper, "advice", None):
        for positional, keywords in _calls(parameters, len(expected)):
            try:
                inspect.signature(advice).bind("original", *positional, **dict.fromkeys(keywords))
            except TypeError as error:
                return f"{takes}, which its wrapper does not ({error})"
    return None


def mismatch(patch: Patch) -> str | None:
    """How the installed package differs from what the patch relies on, if it does."""
    try:
        importlib.import_module(patch.module)
        original = original_of(patch)
    except ImportError:
        original = ABSENT
    if original is ABSENT:
        return f"{patch.target} is missing" if not (patch.adds or patch.optional) else None
    parameters = _parameters(original)
    found = None if parameters is None else _signature_mismatch(patch, parameters)
    return found and f"{patch.target} {found}"


def mismatches() -> list[str]:
    return list(dict.fromkeys(filter(None, map(mismatch, patches()))))
