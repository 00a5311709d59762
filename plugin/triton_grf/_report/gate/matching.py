"""Matches a report with a baseline: first kernels, then their launches, then autotuning configs."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from typing import NamedTuple

from .kernels import Build, Kernel, grouped
from .pairing import Pairing, Traits
from .results import Rank, rank

# Triton specialises an integer argument that is 1 to a constant, but it is the same argument.
_ONE = "=1"
# How much each kind of input counts when launches are paired: the lowest number counts most.
_TIERS = {"type": 0, "constant": 0, "option": 1, "hint": 2}


# The kind of an input, which is a key of `_TIERS`, and its name.
_Key = tuple[str, str]


class Match(NamedTuple):
    """A build of the baseline and one of the report. Either is None if the other has no match."""

    before: Build | None
    after: Build | None
    # True if these are the best configs of a launch whose earlier best config is gone.
    are_best: bool = False


def _merged(kernels: list[Kernel]) -> list[Kernel]:
    """Merges kernels of the same name, for a baseline or report that does not tell them apart."""
    merged = []
    for group in grouped(kernels, lambda k: (k.name, k.device)).values():
        tuned = [k.tuned for k in group if k.tuned is not None]
        merged.append(
            replace(
                group[0],
                builds=[build for k in group for build in k.builds],
                body=None,
                file=None,
                tuned=frozenset().union(*tuned) if tuned else None,
                derived=frozenset().union(*(k.derived for k in group)),
            )
        )
    return merged


def _paired_by(
    key: Callable[[Kernel], Hashable], old: list[Kernel], new: list[Kernel]
) -> Iterator[tuple[Kernel, Kernel]]:
    def described(kernels: list[Kernel]) -> list[tuple[Traits, Kernel]]:
        return [((k.body, k.file, *_launched_with(k), k.name), k) for k in kernels]

    def worst(kernel: Kernel) -> Rank:
        return max(rank(build.result, kernel.device) for build in kernel.builds)

    olds = grouped(old, lambda k: (k.device, key(k)))
    for (device, value), group in grouped(new, lambda k: (k.device, key(k))).items():
        if value:
            before, after = described(olds.get((device, value), [])), described(group)
            yield from Pairing(before, after, range(len(after[0][0])), worst).pairs


def _launched_with(kernel: Kernel) -> tuple[tuple[str, ...], ...]:
    texts = {t for b in kernel.builds for t in (*b.arguments.values(), *b.constants.values())}
    return tuple(sorted(kernel.parameters)), tuple(sorted(texts))


def match_kernels(
    old: list[Kernel], new: list[Kernel]
) -> list[tuple[Kernel | None, Kernel | None]]:
    """Pairs by name, and renamed kernels by body digest or, lacking digests, by parameter names."""
    has_bodies = all(any(kernel.body for kernel in side) for side in (old, new))
    if not has_bodies:
        old, new = _merged(old), _merged(new)
    pairs = list(_paired_by(lambda k: k.stem, old, new))
    # A kernel may have been renamed, and its name given to another.
    settled = {before for before, after in pairs if before.body == after.body}
    named = {after for _, after in pairs}
    pairs += _paired_by(
        lambda k: k.body if has_bodies else k.parameters,
        [k for k in old if k not in settled],
        [k for k in new if k not in named],
    )
    paired = {kernel for pair in pairs for kernel in pair}
    gone, added = ([k for k in side if k not in paired] for side in (old, new))
    return [*pairs, *((k, None) for k in gone), *((None, k) for k in added)]


def _values(build: Build) -> dict[_Key, str]:
    """The build's inputs by kind and name. A "hint" is a specialisation, such as divisibility."""
    values = {}
    for name, text in build.arguments.items():
        given = text.removeprefix(name)
        type_name, _, hints = given.removeprefix(": ").partition(":")
        values["type", name], values["hint", name] = (
            ("i32", given) if given == _ONE else (type_name, hints)
        )
    values |= {
        ("constant", name): text.removeprefix(name) for name, text in build.constants.items()
    }
    return values | {("option", name): text for name, text in build.options.items()}


class _Input(NamedTuple):
    """A parameter or option that the kernel has in both the baseline and the report."""

    kind: str
    # Its name in the baseline, and in the report.
    names: tuple[str, str]


def _shared_inputs(
    before: list[dict[_Key, str]], after: list[dict[_Key, str]], tuned: set[str]
) -> list[_Input]:
    """A parameter that is gone counts as renamed to the new one that shares most of its values.

    A tuned constant prefers another tuned one, and ties go by the order of the parameters.
    """
    old: dict[_Key, set[str]] = {}
    new: dict[_Key, set[str]] = {}
    for seen, side in ((old, before), (new, after)):
        for key, value in (item for values in side for item in values.items()):
            seen.setdefault(key, set()).add(value)
    shared = [_Input(kind, (name, name)) for kind, name in old.keys() & new.keys()]
    gone, added = [key for key in old if key not in new], [key for key in new if key not in old]
    distances = {
        (a, b): ((a[1] in tuned) != (b[1] in tuned), -len(old[a] & new[b]))
        for a, b in itertools.product(gone, added)
        if a[0] == b[0] and old[a] & new[b]
    }
    for a, b in sorted(distances, key=distances.__getitem__):
        if a in old and b in new:
            shared.append(_Input(a[0], (a[1], b[1])))
            del old[a], new[b]
    return sorted(shared, key=lambda each: (each.kind != "type", each))


def _tiers(inputs: list[_Input]) -> list[int]:
    return [_TIERS[each.kind] for each in inputs]


class BuildMatcher:
    """Matches the builds of two kernels that have been paired."""

    def __init__(self, old: Kernel, new: Kernel) -> None:
        self._sides, self._device = (old.builds, new.builds), new.device
        self._values = {build: _values(build) for side in self._sides for build in side}
        self._is_tuned = old.tuned is not None or new.tuned is not None
        tuned, derived = {*(old.tuned or ()), *(new.tuned or ())}, old.derived | new.derived
        before, after = ([self._values[build] for build in side] for side in self._sides)
        self._all = _shared_inputs(before, after, tuned)
        # A new parameter may split one build into several, and any of them may be the old launch.
        known = {(each.kind, each.names[1]) for each in self._all}
        added = {kind for values in after for kind, _ in values.keys() - known}
        self._has_new_parameter = bool(old.parameters and added & {"type", "constant"})
        # Options identify neither a launch nor a config: a tile with other warps is the same tile.
        parameters = [each for each in self._all if each.kind != "option"]
        self._of_launch = [each for each in parameters if tuned.isdisjoint(each.names)]
        self._of_config = [each for each in parameters if (tuned - derived) & {*each.names}]

    def _traits(self, build: Build, side: int, inputs: list[_Input]) -> Traits:
        return tuple(self._values[build].get((kind, names[side])) for kind, names in inputs)

    def _rank(self, build: Build) -> Rank:
        return rank(build.result, self._device)

    def _pairing(self, old: list[Build], new: list[Build]) -> Pairing[Build]:
        before, after = (
            [(self._traits(build, side, self._all), build) for build in builds]
            for side, builds in enumerate((old, new))
        )
        return Pairing(before, after, _tiers(self._all), self._rank, self._has_new_parameter)

    def _groups(
        self, builds: list[Build], side: int, inputs: list[_Input]
    ) -> dict[Traits, list[Build]]:
        return grouped(builds, lambda build: self._traits(build, side, inputs))

    def _of_one_launch(self, old: list[Build], new: list[Build]) -> Iterator[Match]:
        """Pairs configs with equal constants, and a best config that is gone with the new best."""
        olds, news = self._groups(old, 0, self._of_config), self._groups(new, 1, self._of_config)
        matches = [
            match
            for config in {**news, **olds}
            for match in _matches_of(self._pairing(olds.get(config, []), news.get(config, [])))
        ]
        yield from matches
        before, after = min(old, key=self._rank), min(new, key=self._rank)
        gone = {match.before for match in matches if match.after is None}
        if before in gone and before.result != after.result:
            yield Match(before, after, are_best=True)

    def matches(self) -> Iterator[Match]:
        if not self._is_tuned:
            yield from _matches_of(self._pairing(*self._sides))
            return
        old, new = (
            list(self._groups(builds, side, self._of_launch).items())
            for side, builds in enumerate(self._sides)
        )
        launches = Pairing(
            old, new, _tiers(self._of_launch), lambda its: (*sorted(map(self._rank, its)),)
        )
        for pair in launches.pairs:
            yield from self._of_one_launch(*pair)
        yield from (Match(build, None) for builds in launches.gone for build in builds)
        yield from (Match(None, build) for builds in launches.added for build in builds)


def _matches_of(pairing: Pairing[Build]) -> Iterator[Match]:
    yield from (Match(*pair) for pair in pairing.pairs)
    yield from (Match(build, None) for build in pairing.gone)
    yield from (Match(None, build) for build in pairing.added)
