"""The bundles that the user or an imported library has named. No other folder is ever read."""

from __future__ import annotations

import os

from .._core import paths

registered: list[str] = []


def register(folder: str | os.PathLike[str]) -> None:
    if (path := os.path.abspath(os.path.expanduser(folder))) not in registered:
        registered.append(path)


def named() -> list[str]:
    """In the order in which they are searched: the variable's, and then the libraries'."""
    return list(dict.fromkeys([*paths.prebuilt_folders(), *registered]))
