"""Whether a case's outputs under one policy are those of the reference."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Literal

from .._compat.probe.records import Case, Sample, Store

# From the best to the worst. `varies`: as near as the reference's own runs are to each other.
Agreement = Literal["unchecked", "same", "close", "varies", "differs"]
_RANKS: tuple[Agreement, ...] = ("unchecked", "same", "close", "varies", "differs")
# A few runs show only a part of how far apart two can be.
_VARIATION_MARGIN = 4


def worst(agreements: Iterable[Agreement]) -> Agreement:
    return max(agreements, key=_RANKS.index, default="unchecked")


def distance(store: Store, first: Sample, second: Sample) -> float | None:
    """The largest difference, in tolerances. None if there is nothing to compare.

    An element that neither launch changed is an input, or memory that was never set.
    """
    import numpy

    if first.dtype != second.dtype:
        return None
    masks = [numpy.frombuffer(store.get(each.changed), bool) for each in (first, second)]
    if len(masks[0]) != len(masks[1]) or not (written := masks[0] | masks[1]).any():
        return None
    if first.values == second.values:
        return 0.0
    a, b = (numpy.frombuffer(store.get(s.values), s.dtype)[written] for s in (first, second))
    unequal = (a != b) & ~(numpy.isnan(a) & numpy.isnan(b))
    if not unequal.any():
        return 0.0
    x, y = a[unequal].astype(float), b[unequal].astype(float)
    tolerance = max(first.tolerance, second.tolerance)
    if not tolerance or not (numpy.isfinite(x) & numpy.isfinite(y)).all():
        return math.inf
    if a.dtype.kind != "f":
        return float(abs(x - y).max() / tolerance)
    # A sum that nearly cancels is as inexact as its terms, which are of the typical size.
    sizes = abs(a[numpy.isfinite(a) & (a != 0)].astype(float))
    typical = numpy.median(sizes) if sizes.size else 0.0
    scale = numpy.maximum(numpy.maximum(abs(x), abs(y)), typical)
    return float(abs(x / scale - y / scale).max() / tolerance)


def _of_tensor(store: Store, reference: Sequence[Sample], runs: Sequence[Sample]) -> Agreement:
    distances = (distance(store, reference[0], sample) for sample in runs)
    found = [each for each in distances if each is not None]
    if not found:
        return "unchecked"
    if max(found) <= 1:
        return "close" if max(found) else "same"
    variation = max(
        (distance(store, *pair) or 0.0 for pair in itertools.combinations(reference, 2)), default=0
    )
    return "varies" if max(found) <= _VARIATION_MARGIN * variation else "differs"


def judge(store: Store, reference: Sequence[Case], runs: Sequence[Case]) -> Agreement:
    """Both are one case in each run. A policy that is right only in some runs differs."""
    known = [case.outputs for case in reference if case.outputs]
    given = [case.outputs for case in runs if known and len(case.outputs) == len(known[0])]
    columns = zip(zip(*known, strict=False), zip(*given, strict=False), strict=False)
    return worst(_of_tensor(store, *pair) for pair in columns)
