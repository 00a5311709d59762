"""Compares the outputs of a launch under one policy with those under the reference policy."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, get_args

from .._compat.probe.records import Case, Sample, Store
from .rounding import Distance, between

# From best to worst. "varies" means about as close as the reference's own runs are to each other.
Agreement = Literal["unchecked", "same", "close", "varies", "differs"]
# A few runs understate how far apart two runs can be.
_VARIATION_MARGIN = 4
_VARIATION_SLACK_SHARE = 1 / 16
# A kernel may amplify a difference between its inputs by this factor.
_AMPLIFICATION = 16


class _Drift(NamedTuple):
    """How the inputs of one launch differ between two runs, by rounding in earlier launches."""

    # The largest relative difference between floats, and whether any quantised bytes differ.
    share: float = 0.0
    in_bytes: bool = False


def worst(agreements: Iterable[Agreement]) -> Agreement:
    return max(agreements, key=get_args(Agreement).index, default="unchecked")


def _array(store: Store, name: str, dtype: str) -> Any:
    import numpy

    return numpy.frombuffer(store.get(name), dtype)


def _drift(store: Store, first: Case, second: Case) -> _Drift:
    drift = _Drift()
    for one, other in zip(first.outputs, second.outputs, strict=True):
        if not (one.given and other.given) or one.given_checksum == other.given_checksum:
            continue
        a, b = _array(store, one.given, one.dtype), _array(store, other.given, other.dtype)
        if one.is_bytes:
            drift = _Drift(1.0, in_bytes=True)
        elif a.dtype.kind == "f" and len(a) == len(b):
            # If the samples are equal, the difference is outside them and its size is unknown.
            share = between(a, b, 1.0, one.smallest).largest or 1.0
            drift = drift._replace(share=max(drift.share, share))
    return drift


def _distance(store: Store, first: Sample, second: Sample, drift: _Drift) -> Distance | None:
    """Compares the elements that either launch changed: the rest are inputs or uninitialised."""
    kept = first.sampled, second.sampled
    if first.whole and second.whole:
        kept = first.whole, second.whole
    masks = [_array(store, each.changed, "bool") for each in kept]
    if first.dtype != second.dtype or len(masks[0]) != len(masks[1]):
        return None
    if not (written := masks[0] | masks[1]).any():
        return None
    if kept[0].values == kept[1].values:
        return Distance(0.0)
    a, b = (_array(store, each.values, first.dtype)[written] for each in kept)
    if a.dtype.kind == "f":
        inherited = min(first.inheritable, _AMPLIFICATION * drift.share)
    else:
        inherited = float(first.is_bytes and drift.in_bytes)
    return between(a, b, max(first.tolerance, second.tolerance, inherited), first.smallest)


def _distances(store: Store, first: Case, second: Case) -> list[Distance | None]:
    drift = _drift(store, first, second)
    return [
        _distance(store, *pair, drift) for pair in zip(first.outputs, second.outputs, strict=True)
    ]


def _of_tensor(found: list[Distance], variations: list[Distance]) -> Agreement:
    if not found:
        return "unchecked"
    largest, share = map(max, zip(*found, strict=True))
    if largest <= 1:
        return "close" if largest else "same"
    most, varying_share = map(max, zip(Distance(0.0), *variations, strict=True))
    # A few elements that vary do not excuse all the others.
    is_as_rare = share <= _VARIATION_MARGIN * varying_share + _VARIATION_SLACK_SHARE
    return "varies" if largest <= _VARIATION_MARGIN * most and is_as_rare else "differs"


def judge(store: Store, reference: Sequence[Case], runs: Sequence[Case]) -> Agreement:
    """Each sequence has the same case from every run. One wrong run makes the result "differs"."""
    first = next((case for case in reference if case.outputs), None)
    if first is None:
        return "unchecked"
    known, given = (
        [case for case in cases if len(case.outputs) == len(first.outputs)]
        for cases in (reference, runs)
    )
    found = [_distances(store, first, case) for case in given]
    is_apart = any(each and each.largest > 1 for row in found for each in row)
    pairs = itertools.combinations(known if is_apart else (), 2)
    variations = [_distances(store, *pair) for pair in pairs]
    return worst(
        _of_tensor(
            *([each for row in rows if (each := row[index])] for rows in (found, variations))
        )
        for index in range(len(first.outputs))
    )
