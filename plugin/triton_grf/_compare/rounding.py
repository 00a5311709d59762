"""How far apart two arrays are, in units of what rounding could have done."""

from __future__ import annotations

import itertools
import math
from typing import Any, NamedTuple

# Magnitudes with a gap of this factor between them are separate clusters, as scores and the
# value that masks them are. A cluster of only a few values is sums that happened to cancel.
_GAP, _SMALLEST_CLUSTER = 16, 4
# Magnitudes within this factor are one value, as when a mask has been added to scores.
_NARROW = 1.01
# The residue of terms that cancel counts as this fraction of their size, unless it is so much
# smaller that it cannot be their rounding error. Both are for float32 and coarser types.
_RESIDUE_FRACTION, _LEAST_RESIDUE_FRACTION = 1 / 256, 1e-12
_FLOAT32_TOLERANCE = 1e-3
# Rounding changes a quantised value only near the middle of two steps, where few values lie.
_MOST_STEPPED_FRACTION = 0.25


class Distance(NamedTuple):
    # The largest error of any element. Rounding explains an error of up to 1.
    largest: float
    # The fraction of the elements whose error is above 1.
    share_beyond: float = 0.0


def _median(ordered: Any, weights: Any) -> float:
    reached = weights.cumsum()
    return float(ordered[reached.searchsorted(reached[-1] / 2)])


def _typical_sizes(reference: Any, sizes: Any, tolerance: float) -> Any:
    """The likely size of the terms behind each value: a sum that cancels inherits their error."""
    import numpy

    numbers = abs(reference[numpy.isfinite(reference) & (reference != 0)].astype(float))
    known, counts = numpy.unique(numbers, return_counts=True)
    if not len(known):
        return 0.0
    firsts = numpy.flatnonzero(known / _GAP > numpy.append(-1, known[:-1]))
    clusters = list(map(slice, firsts, [*firsts[1:], None]))
    spreads = numpy.array([known[cluster][-1] / known[cluster][0] for cluster in clusters])
    is_many = (numpy.diff(firsts, append=len(known)) >= _SMALLEST_CLUSTER) & (spreads > _NARROW)
    counts = counts.astype(float)
    for cluster, spread in itertools.compress(zip(clusters, spreads, strict=True), ~is_many):
        # A value that stands alone counts once, however much of the tensor it fills.
        counts[cluster] = 1 if spread > _NARROW else 1 / len(counts[cluster])
    overall = _median(known, counts)
    medians = numpy.array([_median(known[cluster], counts[cluster]) for cluster in clusters])
    typical = numpy.where(is_many, medians.clip(overall * _RESIDUE_FRACTION, overall), overall)
    least = overall * _LEAST_RESIDUE_FRACTION * min(1.0, tolerance / _FLOAT32_TOLERANCE)
    typical = numpy.where(medians < least, medians, typical)
    return typical[(numpy.searchsorted(known[firsts] / math.sqrt(_GAP), sizes) - 1).clip(0)]


def between(first: Any, second: Any, tolerance: float, smallest: float = 0.0) -> Distance:
    """`tolerance` is in steps for integers. For floats it is relative, down to `smallest`."""
    import numpy

    unequal = (first != second) & ~(numpy.isnan(first) & numpy.isnan(second))
    if not unequal.any():
        return Distance(0.0)
    if not tolerance:
        return Distance(math.inf, unequal.mean())
    x, y = first[unequal].astype(float), second[unequal].astype(float)
    if first.dtype.kind != "f":
        is_rounding = len(x) <= math.ceil(_MOST_STEPPED_FRACTION * len(first))
        errors = abs(x - y) / (tolerance if is_rounding else tolerance / 2)
    else:
        sizes = numpy.maximum(abs(x), abs(y))
        scales = numpy.maximum(sizes, _typical_sizes(first, sizes, tolerance)).clip(smallest)
        with numpy.errstate(invalid="ignore"):
            errors = abs(x / scales - y / scales) / tolerance
        errors[numpy.isnan(errors)] = math.inf
    return Distance(float(errors.max()), (errors > 1).sum() / len(first))
