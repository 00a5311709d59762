"""Finds a kernel in the bundles that were named, or says why it is in none."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, get_args

from .._core import log, signals
from .._core.errors import InputError
from .records import Address, Entry, KeyKind, Section, Target
from .store import Bundle, DamagedError

# Gives None for a kernel that has no key of that kind.
AddressOf = Callable[[KeyKind], Address | None]


class MissError(Exception):
    """No bundle can serve this compile. The message says why."""


class Found(NamedTuple):
    section: Section
    entry: Entry


class _Place(NamedTuple):
    bundle: Bundle
    section: Section
    folder_name: str


@functools.cache
def _open(folder: str) -> tuple[list[_Place], list[str]]:
    """A bundle's sections and faults, read once in a process."""
    try:
        bundle = Bundle(folder)
        sections, faults = bundle.sections()
    except (InputError, OSError) as error:
        signals.reraise(error)
        return [], [str(error)]
    return [_Place(bundle, section, section.folder_name) for section in sections], faults


def nearest(pairs: Iterable[tuple[Target, Target]]) -> list[str]:
    """Of a section's target and the one that is wanted, how the most alike pair differs."""
    ranked = ((there.gpu != here.gpu, there.differences(here)) for there, here in pairs)
    return min(ranked, key=lambda pair: (pair[0], len(pair[1])))[1]


def _places_for(folders: Sequence[str], target: Target, faults: list[str]) -> list[_Place]:
    places = []
    for folder in folders:
        opened, its_faults = _open(folder)
        places += opened
        faults += its_faults
    if matching := [place for place in places if place.section.target == target]:
        return matching
    if not places:
        raise MissError("no bundle has any kernel" if folders else "no bundle is named")
    differences = nearest((place.section.target, target) for place in places)
    raise MissError(f"no bundle is for this set-up ({'; '.join(differences)})")


def has_name(folders: Sequence[str], target: Target, name: str) -> bool:
    """True if some form of this kernel is prebuilt. Raises `MissError` if none of any is."""
    places = itertools.product(_places_for(folders, target, []), get_args(KeyKind))
    return any(place.bundle.has_any(place.folder_name, name, kind) for place, kind in places)


def _search(places: list[_Place], name: str, address_of: AddressOf, faults: list[str]) -> Found:
    is_known = False
    for place in places:
        for kind in get_args(KeyKind):
            if not place.bundle.has_any(place.folder_name, name, kind):
                continue
            is_known, address = True, address_of(kind)
            try:
                if address and (entry := place.bundle.read(place.folder_name, address)):
                    return Found(place.section, entry)
            except DamagedError as error:
                faults.append(str(error))
    if is_known:
        raise MissError("no bundle has it with this source, specialisation and options")
    raise MissError("no bundle has a kernel of this name")


def find(
    folders: Sequence[str],
    target: Target,
    name: str,
    address_of: AddressOf,
    driver_build: int | None,
) -> Found:
    """Prefers a binary that the driver can load, and then the order of `folders`.

    Raises `MissError`.
    """
    faults: list[str] = []
    try:
        places = _places_for(folders, target, faults)
        places.sort(
            key=lambda place: (
                not place.section.suits_driver(driver_build),
                folders.index(place.bundle.name),
                -(place.section.driver_build or 0),
            )
        )
        return _search(places, name, functools.cache(address_of), faults)
    except MissError as miss:
        raise MissError("; ".join([str(miss), *faults])) from None
    finally:
        for fault in faults:
            log.warn_once(f"a bundle cannot be used in full: {fault}")
