"""Turns a policy for each kernel into a short value of `TRITON_INTEL_LARGE_GRF`, using globs."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Mapping
from fnmatch import fnmatchcase

from .._core.policy import MAX_TEXT_CHARACTERS, Policy, PolicyTable

_WORD = re.compile(r"[^_]*_+")


def _literal(text: str) -> str:
    """Escapes glob characters. One that the variable's syntax cannot hold becomes `?`."""
    return re.sub(r"[=;,\s'\"]", "?", re.sub(r"[*?\[]", r"[\g<0>]", text))


def _exactly(name: str) -> str:
    glob = _literal(name)
    reads_like_a_setting = PolicyTable(((glob, Policy()),)).warnings()
    return f"[{glob[0]}]{glob[1:]}" if reads_like_a_setting else glob


def _globs_for(name: str, wanted: Collection[str]) -> Iterator[str]:
    """Globs that match `name`, the widest first: prefixes shared within `wanted`, then itself."""
    for word in _WORD.finditer(name):
        family = [each for each in wanted if each.startswith(name[: word.end()])]
        if len(family) > 1:
            yield _literal(os.path.commonprefix(family)) + "*"  # noqa: RUF071
    yield _exactly(name)


def table_for(choices: Mapping[str, Policy], default: Policy) -> PolicyTable:
    """`choices` has every kernel name that was seen, the most important first.

    A name gets the default if no glob separates it from the others, or if the value is full.
    """
    rules: list[tuple[str, Policy]] = []
    free_characters = MAX_TEXT_CHARACTERS - len(str(default))
    for name, policy in choices.items():
        if PolicyTable(tuple(rules), default).for_kernel(name) == policy:
            continue
        wanted = {each for each, its in choices.items() if its == policy}
        others = choices.keys() - wanted
        safe = (g for g in _globs_for(name, wanted) if not any(fnmatchcase(o, g) for o in others))
        if (glob := next(safe, None)) and (size := len(f"{glob}={policy},")) <= free_characters:
            rules.append((glob, policy))
            free_characters -= size
    return PolicyTable(tuple(rules), default)
