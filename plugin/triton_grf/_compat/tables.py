"""Collects the tables of patches: what the plugin and the tools replace in other packages."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Iterator

from .._core.errors import ToolError
from .._patching.patches import PatchTable

_IN_USERS_PROCESS = ("triton", "inductor")
_TOOLS = ("device", "offline", "capture", "prebuild", "probe")


def _tables_in(names: tuple[str, ...]) -> Iterator[PatchTable]:
    """A module may define a `TABLE`, and a function `table` whose defaults give a typical table."""
    for package in (importlib.import_module(f"{__package__}.{name}") for name in names):
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            members = vars(importlib.import_module(found.name))
            if "TABLE" in members:
                yield members["TABLE"]
            if "table" in members:
                yield members["table"]()


def of_users_process() -> list[PatchTable]:
    """The tables that apply in a user's process. Listing them imports neither torch nor Triton."""
    return list(_tables_in(_IN_USERS_PROCESS))


def of_tools() -> list[PatchTable]:
    """The tables that the commands add to a program."""
    try:
        return list(_tables_in(_TOOLS))
    except ImportError as error:
        raise ToolError(f"the tools' patches cannot be listed ({error}): install it") from None
