"""Finds the optional passes whose absence makes a wrong launch right."""

from __future__ import annotations

import bisect
import functools
from collections.abc import Callable, Iterable, Sequence

# Without one of these a kernel can take minutes to compile, so each is left out only on its own.
_STRUCTURAL = ("coalesce", "accelerate_matmul", "remove_layout_conversions")


def curing_passes(
    is_right_without: Callable[[frozenset[str]], bool],
    passes: Sequence[str],
    suspects: Iterable[str],
) -> list[str]:
    """The pass at fault, and then any others that must go with it. Empty if no choice cures it.

    `passes` are in the order in which they run. `suspects` are tried first.
    """
    is_right = functools.cache(is_right_without)

    def first_that_cures(names: Iterable[str]) -> list[str]:
        return next(([name] for name in names if is_right(frozenset([name]))), [])

    if found := first_that_cures(suspects):
        return found
    candidates = [name for name in passes if name not in _STRUCTURAL]
    if not (candidates and is_right(frozenset(candidates))):
        return first_that_cures(name for name in _STRUCTURAL if name in passes)
    # As LLVM's opt-bisect does: the culprit is the pass with which the result first goes wrong.
    while candidates and not (found and is_right(frozenset(found))):
        first_wrong = bisect.bisect_left(
            range(len(candidates)),
            True,
            key=lambda kept: not is_right(frozenset([*found, *candidates[kept:]])),
        )
        found.append(candidates.pop(first_wrong - 1))
    return found
