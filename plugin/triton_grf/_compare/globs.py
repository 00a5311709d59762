"""Writes a choice of policy for each kernel as a value of the variable."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Mapping
from fnmatch import fnmatchcase

from .._core.policy import MAX_TEXT_CHARACTERS, Policy, PolicyTable

_WORD = re.compile(r"[^_]*_+")


def _literal(text: str) -> str:
    """What the variable's syntax cannot hold becomes a wildcard."""
    return re.sub(r"[=;,\s'\"]", "?", re.sub(r"[*?\[]", r"[\g<0>]", text))


def _exactly(name: str) -> str:
    glob = _literal(name)
    reads_like_a_setting = PolicyTable(((glob, Policy()),)).doubts()
    return f"[{glob[0]}]{glob[1:]}" if reads_like_a_setting else glob


def _globs_for(name: str, wanted: Collection[str]) -> Iterator[str]:
    """The widest first. None is wider than the names that it stands for make it."""
    for word in _WORD.finditer(name):
        family = [each for each in wanted if each.startswith(name[: word.end()])]
        if len(family) > 1:
            yield _literal(os.path.commonprefix(family)) + "*"  # noqa: RUF071
    yield _exactly(name)


def table_for(choices: Mapping[str, Policy], default: Policy) -> PolicyTable:
    """`choices` has every name that was seen, those that matter most first.

    A name that cannot be told from another, or that no longer fits, is left to the default.
    """
    rules: list[tuple[str, Policy]] = []
    room = MAX_TEXT_CHARACTERS - len(str(default))
    for name, policy in choices.items():
        if PolicyTable(tuple(rules), default).for_kernel(name) == policy:
            continue
        wanted = {each for each, its in choices.items() if its == policy}
        others = choices.keys() - wanted
        safe = (g for g in _globs_for(name, wanted) if not any(fnmatchcase(o, g) for o in others))
        if (glob := next(safe, None)) and (size := len(f"{glob}={policy},")) <= room:
            rules.append((glob, policy))
            room -= size
    return PolicyTable(tuple(rules), default)
