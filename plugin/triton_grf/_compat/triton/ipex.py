"""Imports `intel_extension_for_pytorch` where it alone can give torch an XPU.

Beside another minor version of torch its import ends the program, so metadata is read first.
"""

from __future__ import annotations

import functools
import importlib
import re
from dataclasses import dataclass
from importlib import metadata
from typing import Literal

from ..._core import log, signals
from ..packages import folder_of, torch_has_xpu_support

_NAME = "intel_extension_for_pytorch"


@dataclass(frozen=True)
class Status:
    state: Literal["absent", "unneeded", "mismatch", "usable"]
    version: str | None
    # One line for a person.
    detail: str


def version_of(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except (metadata.PackageNotFoundError, OSError, KeyError, ValueError) as error:
        signals.reraise(error)
        return None


def _minor_of(version: str) -> str | None:
    match = re.match(r"\d+\.\d+", version)
    return match[0] if match else None


def _is_for_cpus(version: str) -> bool:
    """True for the CPU build, which gives no XPU. PyPI's metadata omits the `+cpu` tag."""
    files = folder.glob("_version.py") if (folder := folder_of(_NAME)) else ()
    texts = [path.read_text("utf-8", "replace") for path in files]
    return any("+cpu" in text for text in (version, *texts))


def status() -> Status:
    """Says if the extension is needed and usable, without importing it or torch."""
    version = version_of(_NAME)
    if version is None:
        return Status("absent", None, "not installed (only a torch with no XPU support needs it)")
    torch_version, minor = version_of("torch"), _minor_of(version)
    if minor is None or minor != _minor_of(torch_version or ""):
        found = f"torch is {torch_version}" if torch_version else "torch is not installed"
        return Status(
            "mismatch",
            version,
            f"{version} needs torch {minor or 'of the same version'} and {found}, so it is not "
            "imported",
        )
    if torch_has_xpu_support():
        return Status(
            "unneeded", version, f"{version}, not imported: torch has its own XPU support"
        )
    if _is_for_cpus(version):
        return Status("unneeded", version, f"{version}, not imported: it has no XPU support")
    return Status("usable", version, f"{version}, imported when Triton looks for an XPU")


@functools.cache
def import_if_needed() -> bool:
    """Returns True if the extension has been imported. A failure gives one warning."""
    try:
        if status().state != "usable":
            return False
        importlib.import_module(_NAME)
    except (Exception, SystemExit) as error:
        signals.reraise(error)
        log.warn_once(f"{_NAME} could not be imported ({error!r}); reinstall or uninstall it")
        return False
    return True
