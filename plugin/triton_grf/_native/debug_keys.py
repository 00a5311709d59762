"""Tells the driver's debug keys from other programs' variables that are spelled like them."""

from __future__ import annotations

import functools
import mmap
import os
import re
from pathlib import Path

from .._core import signals
from .._core.errors import ToolError
from .identity import is_debug_key_by_spelling
from .locate import require_ocloc
from .ocloc import probe

_DRIVER = re.compile(r"/.*/libze_intel_gpu\.so[.\d]*$", re.MULTILINE)
_PREFIX = re.compile(r"NEO_(?:L0_|OCL_|OCLOC_)?")
# A library that has the table of keys has this one.
_KNOWN_KEY = b"ProductFamilyOverride"


@functools.cache
def _library() -> str | None:
    """The driver that this process has loaded, or else ocloc's library."""
    with signals.suppress(OSError, ToolError):
        if found := _DRIVER.search(os.fsdecode(Path("/proc/self/maps").read_bytes())):
            return found[0]
        return next(iter(probe(require_ocloc()).libraries or ()), None)
    return None


@functools.cache
def is_foreign(variable: str) -> bool:
    """True if it counts as a key only for its spelling, and the driver has no key of that name."""
    if not is_debug_key_by_spelling(variable) or not (library := _library()):
        return False
    key = os.fsencode(_PREFIX.sub("", variable, count=1))
    with (
        signals.suppress(OSError, ValueError),
        open(library, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        return content.find(key) < 0 <= content.find(_KNOWN_KEY)
    return False
