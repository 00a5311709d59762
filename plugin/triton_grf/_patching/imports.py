"""Runs callbacks once a module has been imported, without importing it.

This is loaded at interpreter start when the policy variable is set, so it imports only `sys`.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_waiting: dict[str, list[Callable[[ModuleType], object]]] = {}
_preparations: dict[str, Callable[[], object]] = {}


def when_imported(name: str, callback: Callable[[ModuleType], object]) -> None:
    """Call `callback(module)` now if `name` is imported, else as the last step of its import."""
    module = sys.modules.get(name)
    if module is not None and name not in _waiting:
        callback(module)
        return
    _waiting.setdefault(name, []).append(callback)
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


def around_import(
    name: str, before: Callable[[], object], after: Callable[[ModuleType], object]
) -> None:
    """For a module that has not been imported: call `before()` just before it is loaded."""
    _preparations[name] = before
    when_imported(name, after)


class _NotifyingLoader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        # An extension module is loaded by this step.
        if spec.name in _preparations:
            _preparations[spec.name]()
            del _preparations[spec.name]
        module: ModuleType | None = self._loader.create_module(spec)
        return module

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._loader
        if module.__spec__ is not None:
            module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        # A callback that raises stays, so that a second attempt at the import fails as well.
        callbacks = _waiting.get(module.__name__, [])
        while callbacks:
            callbacks[0](module)
            del callbacks[0]
        _waiting.pop(module.__name__, None)


class _Finder:
    def __init__(self) -> None:
        self._asking: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _waiting or name in self._asking:
            return None
        from importlib.util import find_spec

        self._asking.add(name)
        try:
            spec = find_spec(name)
        finally:
            self._asking.discard(name)
        if spec is not None and spec.loader is not None:
            spec.loader = _NotifyingLoader(spec.loader)  # type: ignore[assignment]
        return spec


_FINDER = _Finder()
