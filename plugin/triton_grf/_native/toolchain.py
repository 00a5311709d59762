"""The copy of Intel's compiler and Level Zero driver in the user's cache."""

from __future__ import annotations

import os
import shutil
import tempfile
from pathlib import Path

from .._core.errors import ToolError
from .._core.settings import cache_folder
from . import debian
from .ocloc import Ocloc, probe

_SUITE = "sid"
_PACKAGES = ("intel-ocloc", "libigc2", "libze-intel-gpu1", "libze1", "libze-dev")


def _current_link() -> Path:
    return cache_folder() / "toolchain" / "current"


def installed_tree() -> Path | None:
    """The unpacked toolchain. Its link appears in one step, so it is never seen half-made."""
    link = _current_link()
    return link.resolve() if os.path.isdir(link) else None


def installed_ocloc() -> Ocloc | None:
    tree = installed_tree()
    return Ocloc.in_tree(tree) if tree else None


def _works(ocloc: Ocloc | None) -> bool:
    try:
        return ocloc is not None and probe(ocloc).libraries is not None
    except ToolError:
        return False


def install(progress: debian.Progress, *, refresh: bool = False, mirror: str | None = None) -> Path:
    """Fetch the toolchain unless a working one is there. Safe to interrupt and to run twice."""
    from filelock import FileLock, Timeout

    home = _current_link().parent
    try:
        home.mkdir(parents=True, exist_ok=True)
        lock = FileLock(home / "lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            progress("Waiting for another `triton-grf setup` to finish")
            lock.acquire()
        try:
            if refresh or not _works(installed_ocloc()):
                _fetch(home, progress, mirror)
        finally:
            lock.release()
    except OSError as error:
        raise ToolError(
            f"cannot write to {home} ({error.strerror}): make room there, or point XDG_CACHE_HOME "
            "at another folder"
        ) from None
    return _current_link().resolve()


def _fetch(home: Path, progress: debian.Progress, mirror: str | None) -> None:
    # The tree in use stays until the refresh after this one, for programs that are running now.
    for leftover in (*home.glob("work-*"), *home.glob("tree-*")):
        if leftover.resolve() != installed_tree():
            shutil.rmtree(leftover, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix="work-", dir=home) as folder:
        work = Path(folder)
        unpacked = debian.unpack(_SUITE, _PACKAGES, work, progress, mirror)
        tree = unpacked.rename(home / work.name.replace("work-", "tree-"))
        if not _works(Ocloc.in_tree(tree)):
            raise ToolError(
                f"the compiler unpacked in {tree} does not start: point XDG_CACHE_HOME at a folder "
                "that allows programs to run and has no ':' or ';' in its path"
            )
        (work / "link").symlink_to(tree.name)
        (work / "link").replace(_current_link())
