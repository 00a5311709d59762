"""Shares the later stages between an autotuner's configs that have the same IR.

`num_stages` changes nothing in a kernel with no loop to pipeline, and many are tuned over it.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from ..._core.once import is_sharing, once

_SPENT_BY_TTGIR = "num_stages"
_OF_THE_CACHE_ENTRY = ("hash", "cache_dir")


def _reads_spent_option(stage: Callable[..., Any]) -> bool:
    code = inspect.unwrap(stage).__code__
    return _SPENT_BY_TTGIR in (*code.co_names, *code.co_consts)


def run_stage(
    stage: Callable[..., Any], source: Any, metadata: dict[str, Any], *rest: Any, **named: Any
) -> Any:
    """`stage` is one of the backend's that follow TTGIR, and gives text or bytes."""
    if named or not is_sharing() or _reads_spent_option(stage):
        return stage(source, metadata, *rest, **named)
    # The metadata holds every option, and the variables that change a compile.
    given = {k: v for k, v in metadata.items() if k not in (_SPENT_BY_TTGIR, *_OF_THE_CACHE_ENTRY)}

    def run() -> tuple[Any, dict[str, Any]]:
        before = dict(metadata)
        result = stage(source, metadata, *rest)
        return result, {k: v for k, v in metadata.items() if k not in before or before[k] != v}

    (result, changes), _ = once((stage.__name__, str(source), repr(given)), run)
    metadata.update(changes)
    return result
