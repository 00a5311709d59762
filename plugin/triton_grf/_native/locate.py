"""Chooses the ocloc to use: the one named, else the one on the PATH, else the cached one."""

from __future__ import annotations

import functools
import os
import shlex
import shutil

from .._core.errors import ToolError
from .._core.paths import OCLOC_VARIABLE, absolute_path
from . import toolchain
from .ocloc import Ocloc, probe, supports


def _named(text: str) -> Ocloc:
    """Parse a program's path, or a whole command line as `triton-grf doctor` prints it."""
    words = [os.path.expanduser(text)]
    if not os.path.exists(words[0]):
        try:
            # On Windows a backslash is part of a path, and no escape.
            words = shlex.split(text.replace("\\", "/") if os.name == "nt" else text) or words
        except ValueError:
            words = [text]
    # Builds run in a folder of their own.
    words[0] = os.path.abspath(shutil.which(words[0]) or words[0])
    return Ocloc(words[-1], tuple(words[:-1]))


def candidates() -> list[Ocloc]:
    if named := absolute_path(OCLOC_VARIABLE):
        return [_named(named)]
    on_path = shutil.which("ocloc")
    found = (Ocloc(os.path.abspath(on_path)) if on_path else None, toolchain.installed_ocloc())
    return [ocloc for ocloc in found if ocloc is not None]


@functools.cache
def unusable_reason(ocloc: Ocloc, arch: str | None) -> str | None:
    """Why this ocloc cannot build for `arch` (or at all), or None if it can."""
    try:
        version = probe(ocloc).version
        if arch is None or supports(ocloc, arch):
            return None
    except ToolError as error:
        return str(error)
    return f"{ocloc.program} (version {version}) is too old for {arch}"


def how_to_get(*, for_gpu: bool) -> str:
    """Advice on getting an ocloc. A GPU's driver may refuse the binaries of any but its own."""
    if absolute_path(OCLOC_VARIABLE):
        return f"correct {OCLOC_VARIABLE}, or unset it"
    if os.name == "nt":
        return "put Intel's ocloc.exe, which comes with oneAPI, on the PATH"
    if for_gpu:
        return "install the ocloc of your GPU's driver (package intel-ocloc) and put it on the PATH"
    return "run `triton-grf setup`, or put a current ocloc on the PATH"


def is_fetched(ocloc: Ocloc) -> bool:
    """True for the copy from `triton-grf setup`, unless the user has asked for it by name."""
    return not absolute_path(OCLOC_VARIABLE) and ocloc == toolchain.installed_ocloc()


def require_ocloc(arch: str | None = None, *, for_gpu: bool = False) -> Ocloc:
    reasons = []
    for ocloc in candidates():
        why_not = unusable_reason(ocloc, arch)
        if why_not is None:
            return ocloc
        reasons.append(why_not)
    cause = "; ".join(reasons) or "Intel's offline compiler, ocloc, was not found"
    raise ToolError(f"{cause}: {how_to_get(for_gpu=for_gpu)}")
