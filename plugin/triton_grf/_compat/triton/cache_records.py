"""Small records that the plugin keeps in Triton's cache to spare a later process some builds."""

from __future__ import annotations

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any, Generic, TypeVar

from ..._core import signals
from ..._core.record import decode

SCHEMA = 1
_Record = TypeVar("_Record")
_BYPASSING_VARIABLES = ("TRITON_ALWAYS_COMPILE", "TRITON_KERNEL_OVERRIDE")


def is_bypassed() -> bool:
    """True if a variable makes Triton build something else than its cache key describes."""
    return any(os.environ.get(name, "0") not in ("", "0") for name in _BYPASSING_VARIABLES)


class CacheRecord(Generic[_Record]):
    """A record that only saves time: if it is damaged, newer or unwritable, a build is repeated.

    Every error is ignored, as the cache manager can be the user's own and may raise anything.
    """

    def __init__(self, entry: Any, file_name: str, kind: type[_Record]) -> None:
        """`entry` is a key of Triton's cache, or the cache manager of one."""
        self._entry, self._file_name, self._kind = entry, file_name, kind

    def _cache(self) -> Any:
        from triton.runtime.cache import get_cache_manager

        return get_cache_manager(self._entry) if isinstance(self._entry, str) else self._entry

    def read(self) -> _Record | None:
        with signals.suppress(Exception):
            stored = json.loads(Path(self._cache().get_file(self._file_name)).read_bytes())
            if stored["schema"] == SCHEMA:
                return decode(stored, self._kind)
        return None

    def write(self, record: Any) -> None:
        with signals.suppress(Exception):
            text = json.dumps({"schema": SCHEMA, **asdict(record)})
            self._cache().put(text, self._file_name, binary=False)
