"""When one of an autotuner's configs spills so much that it is unlikely to be the fastest."""

from __future__ import annotations

from collections.abc import Iterable

# Per hardware thread. Intel's own rebuild rule accepts about this much.
HEAVY_BYTES = 1024
# Nor is a spill heavy unless it is more than this many times the least of its siblings'.
_TOLERATED_RATIO = 2


def tolerated_bytes(spills: Iterable[int]) -> int:
    return max(HEAVY_BYTES, _TOLERATED_RATIO * min(spills, default=0))
