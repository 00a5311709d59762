"""Replaces attributes of other packages, from tables that say what, with what and why."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Iterable, Iterator
from types import ModuleType
from typing import Any, NamedTuple

from .imports import when_imported

Wrapper = Callable[[Any], Any]
ABSENT = object()
# By target, what was there before any patch.
_originals: dict[str, Any] = {}


class MissingTargetError(Exception):
    """The installed package lacks something that a table names. Nothing has been changed."""


class Patch(NamedTuple):
    # `MODULE:NAME.NAME`. Each name is an attribute, or a key where it follows a dict.
    target: str
    # Takes the original value, and returns its replacement.
    wrapper: Wrapper
    reason: str
    # Some supported releases have no such target, and need no patch.
    optional: bool = False
    # The target may be added, in which case the wrapper is given None.
    adds: bool = False
    # The first parameters of a function, as far as the wrapper relies on them. `a|b` is either.
    takes: str = ""

    @property
    def module(self) -> str:
        return self.target.partition(":")[0]


class PatchTable(NamedTuple):
    """A table of patches that serve one purpose, with the title that `doctor` prints."""

    title: str
    patches: tuple[Patch, ...]


def around(advice: Callable[..., Any]) -> Wrapper:
    """A wrapper that calls `advice` with the original function, and then the arguments."""

    def wrap(original: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(original)
        def call(*args: Any, **kwargs: Any) -> Any:
            return advice(original, *args, **kwargs)

        return call

    wrap.advice = advice  # type: ignore[attr-defined]
    return wrap


def replaced_by(value: object) -> Wrapper:
    """A wrapper that discards the original and puts `value` in its place."""
    return lambda original: value


def _member(container: Any, name: str) -> Any:
    """The attribute or dict entry as it is stored, so that static and class methods stay so."""
    if isinstance(container, dict):
        return container.get(name, ABSENT)
    for base in container.__mro__ if isinstance(container, type) else ():
        if isinstance(vars(base).get(name), staticmethod | classmethod):
            return vars(base)[name]
        if name in vars(base):
            break
    return getattr(container, name, ABSENT)


def _store(container: Any, name: str, value: Any) -> None:
    if isinstance(container, dict):
        container[name] = value
    elif value is ABSENT:
        delattr(container, name)
    else:
        setattr(container, name, value)


def _locate(patch: Patch) -> tuple[Any, str] | None:
    *path, name = patch.target.partition(":")[2].split(".")
    container: Any = sys.modules.get(patch.module, ABSENT)
    for step in path:
        container = container if container is ABSENT else _member(container, step)
    is_there = container is not ABSENT and (patch.adds or _member(container, name) is not ABSENT)
    return (container, name) if is_there else None


def _wrapped(patch: Patch, original: Any) -> Any:
    if isinstance(original, staticmethod | classmethod):
        return type(original)(patch.wrapper(original.__func__))
    return patch.wrapper(None if original is ABSENT else original)


def original_of(patch: Patch) -> Any:
    """The target as it was before any patch, or `ABSENT`. Its module must have been imported."""
    place = _locate(patch)
    return _originals.get(patch.target, _member(*place) if place else ABSENT)


def _undo(changes: list[tuple[Any, str, Any]]) -> None:
    for change in reversed(changes):
        _store(*change)


def _change(patches: Iterable[Patch]) -> list[tuple[Any, str, Any]]:
    places = [(patch, _locate(patch)) for patch in patches]
    if missing := [patch.target for patch, place in places if not (place or patch.optional)]:
        raise MissingTargetError(f"it has no {', '.join(missing)}")
    changes: list[tuple[Any, str, Any]] = []
    try:
        for patch, place in places:
            if place:
                original = _member(*place)
                _store(*place, _wrapped(patch, original))
                changes.append((*place, original))
                _originals.setdefault(patch.target, original)
    except BaseException:
        _undo(changes)
        raise
    return changes


def apply(patches: Iterable[Patch]) -> None:
    """Make all of these changes, to modules that are imported, or raise and make none."""
    _change(patches)


@contextlib.contextmanager
def applied(patches: Iterable[Patch]) -> Iterator[None]:
    """As `apply`, for the length of the context."""
    changes = _change(patches)
    try:
        yield
    finally:
        _undo(changes)


def apply_on_import(patches: Iterable[Patch], on_failure: Callable[[Exception], object]) -> None:
    """`apply` each module's patches once the program imports it. No failure fails that import."""
    by_module: dict[str, list[Patch]] = {}
    for patch in patches:
        by_module.setdefault(patch.module, []).append(patch)

    def attempt(group: list[Patch], module: ModuleType) -> None:
        try:
            apply(group)
        except Exception as error:  # an unknown release can fail a wrapper in any way
            on_failure(error)

    for name, group in by_module.items():
        when_imported(name, functools.partial(attempt, group))
