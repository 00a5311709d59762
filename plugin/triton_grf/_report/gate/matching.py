"""The rule of matching: kernels are paired, then their launches, then each launch's configs."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from .kernels import Build, Kernel, grouped
from .pairing import Pairing, Traits
from .results import Standing, standing

# Triton makes a constant of an integer that is 1, but it is the same argument.
_ONE = "=1"
# What tells launches apart, from the most telling to the least.
_TIERS = {"type": 0, "constant": 0, "option": 1, "hint": 2}


class Match(NamedTuple):
    """One of the two is None for a build that is new or gone."""

    before: Build | None
    after: Build | None
    # They are the best configs of a launch whose configs have changed.
    are_best: bool = False


def _merged(kernels: list[Kernel]) -> list[Kernel]:
    """Namesakes as one, for comparing with a file that does not tell them apart."""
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

    def worst(kernel: Kernel) -> Standing:
        return max(standing(build.result, kernel.device) for build in kernel.builds)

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
    """By name, and what has a new name by its body. A file without bodies has its parameters."""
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


def _values(build: Build) -> dict[tuple[str, str], str]:
    """By kind and name. An argument's type is apart from what Triton noticed of its value."""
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


class _Setting(NamedTuple):
    """Something that a kernel is built with, both before and after."""

    kind: str
    # Before and after.
    names: tuple[str, str]


def _shared_settings(sides: Iterable[Iterable[dict[tuple[str, str], str]]]) -> list[_Setting]:
    """A parameter that is gone is taken to be the new one that has the most of its values."""
    seen: tuple[dict[tuple[str, str], set[str]], ...] = ({}, {})
    for found, side in zip(seen, sides, strict=True):
        for values in side:
            for key, value in values.items():
                found.setdefault(key, set()).add(value)
    old, new = seen
    shared = [_Setting(kind, (name, name)) for kind, name in old.keys() & new.keys()]
    renamings = sorted(
        (-len(old[a] & new[b]) / len(old[a] | new[b]), a, b)
        for a in old.keys() - new.keys()
        for b in new.keys() - old.keys()
        if a[0] == b[0] and old[a] & new[b]
    )
    for _, a, b in renamings:
        if a in old and b in new:
            shared.append(_Setting(a[0], (a[1], b[1])))
            del old[a], new[b]
    return sorted(shared, key=lambda setting: (setting.kind != "type", setting))


def _tiers(settings: list[_Setting]) -> list[int]:
    return [_TIERS[setting.kind] for setting in settings]


class BuildMatcher:
    """For two kernels that have been paired."""

    def __init__(self, old: Kernel, new: Kernel) -> None:
        self._sides, self._device = (old.builds, new.builds), new.device
        self._values = {build: _values(build) for side in self._sides for build in side}
        self._all = _shared_settings(map(self._values.__getitem__, side) for side in self._sides)
        self._is_tuned = old.tuned is not None or new.tuned is not None
        tuned, derived = {*(old.tuned or ()), *(new.tuned or ())}, old.derived | new.derived
        self._of_launch, self._of_config = [], []
        for setting in self._all:
            if not (tuned.intersection(setting.names) or setting.kind == "option"):
                self._of_launch.append(setting)
            elif not derived.intersection(setting.names):
                self._of_config.append(setting)

    def _traits(self, build: Build, side: int, settings: list[_Setting]) -> Traits:
        return tuple(self._values[build].get((kind, names[side])) for kind, names in settings)

    def _standing(self, build: Build) -> Standing:
        return standing(build.result, self._device)

    def _pairing(self, old: list[Build], new: list[Build]) -> Pairing[Build]:
        before, after = (
            [(self._traits(build, side, self._all), build) for build in builds]
            for side, builds in enumerate((old, new))
        )
        return Pairing(before, after, _tiers(self._all), self._standing)

    def _groups(
        self, builds: list[Build], side: int, settings: list[_Setting]
    ) -> dict[Traits, list[Build]]:
        return grouped(builds, lambda build: self._traits(build, side, settings))

    def _of_one_launch(self, old: list[Build], new: list[Build]) -> Iterator[Match]:
        """A config is held against itself. If the configs have changed, so are the best."""
        olds, news = self._groups(old, 0, self._of_config), self._groups(new, 1, self._of_config)
        matches = [
            match
            for config in {**news, **olds}
            for match in _matches_of(self._pairing(olds.get(config, []), news.get(config, [])))
        ]
        yield from matches
        before, after = min(old, key=self._standing), min(new, key=self._standing)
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
            old, new, _tiers(self._of_launch), lambda its: (*sorted(map(self._standing, its)),)
        )
        for pair in launches.pairs:
            yield from self._of_one_launch(*pair)
        yield from (Match(build, None) for builds in launches.gone for build in builds)
        yield from (Match(None, build) for builds in launches.added for build in builds)


def _matches_of(pairing: Pairing[Build]) -> Iterator[Match]:
    yield from (Match(*pair) for pair in pairing.pairs)
    yield from (Match(build, None) for build in pairing.gone)
    yield from (Match(None, build) for build in pairing.added)
