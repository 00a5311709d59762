"""Pairs the items of two lists one to one, each with the one that is most like it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from .kernels import grouped

# Similarity is judged by at most this many traits, which bounds the depth of the recursion.
_MAX_TRAITS = 64
_Item = TypeVar("_Item")
Traits = tuple[Hashable, ...]


class _Entry(NamedTuple):
    traits: Traits
    rank: Any
    item: Any


class Pairing(Generic[_Item]):
    """The `pairs` of old and new items, the old ones that are `gone`, and the new ones `added`.

    Items whose traits are all equal are paired first, and among those the ones of equal rank,
    unless `strict`. The rest are grouped by one trait after another, and what a group leaves over
    is paired without that trait. Traits are taken in the order of their `tiers`, and within a tier
    the one that has changed least comes first.

    `rank` is higher for a worse item. Where the traits leave a choice, the worst new items are
    paired with the best old ones, so that an added item cannot hide a regression.
    """

    def __init__(
        self,
        old: Sequence[tuple[Traits, _Item]],
        new: Sequence[tuple[Traits, _Item]],
        tiers: Sequence[int],
        rank: Callable[[_Item], Any],
        strict: bool = False,
    ) -> None:
        self.pairs: list[tuple[_Item, _Item]] = []
        before, after = ([_Entry(t, rank(item), item) for t, item in side] for side in (old, new))
        if not strict:
            before, after = self._split(before, after, lambda e: (e.traits, e.rank), ())
        before, after = self._split(before, after, lambda e: e.traits, ())
        before, after = self._pair(before, after, _in_order(before, after, tiers))
        self.gone: list[_Item] = [entry.item for entry in before]
        self.added: list[_Item] = [entry.item for entry in after]

    def _split(
        self,
        old: list[_Entry],
        new: list[_Entry],
        key: Callable[[_Entry], Hashable],
        places: Sequence[int],
    ) -> tuple[list[_Entry], list[_Entry]]:
        """Pairs within each group of equal `key`, and returns the old and new items left over."""
        olds, gone, added = grouped(old, key), [], []
        for value, group in grouped(new, key).items():
            left = self._pair(olds.pop(value, []), group, places)
            gone += left[0]
            added += left[1]
        return gone + [entry for group in olds.values() for entry in group], added

    def _pair(
        self, old: list[_Entry], new: list[_Entry], places: Sequence[int]
    ) -> tuple[list[_Entry], list[_Entry]]:
        for number, place in enumerate(places):
            if not (old and new) or len(old) == len(new) == 1:
                break
            old, new = self._split(old, new, _trait_at(place), places[number + 1 :])
        if not (count := min(len(old), len(new))):
            return old, new
        old, new = (sorted(side, key=lambda e: (e.rank, repr(e.traits))) for side in (old, new))
        self.pairs += [(a.item, b.item) for a, b in zip(old, new[-count:], strict=False)]
        return old[count:], new[:-count]


def _trait_at(place: int) -> Callable[[_Entry], Hashable]:
    return lambda entry: entry.traits[place]


def _in_order(old: list[_Entry], new: list[_Entry], tiers: Sequence[int]) -> list[int]:
    """The indices of the traits that tell some items apart, in the order in which to use them."""
    kept = {}
    for place in range(len(tiers) if old and new else 0):
        before, after = (Counter(entry.traits[place] for entry in side) for side in (old, new))
        if len(before | after) > 1 and (count := (before & after).total()):
            kept[place] = count
    return sorted(kept, key=lambda place: (tiers[place], -kept[place]))[:_MAX_TRAITS]
