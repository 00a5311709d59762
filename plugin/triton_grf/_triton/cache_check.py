"""Makes a damaged entry of Triton's cache a miss. Triton would fail on it, or load it as it is."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
from pathlib import Path
from typing import Any

from .metadata import DECISION_KEY, PLAN_KEY

_FORMAT = 1
_CHECKSUMS_FILE = "checksums.grf"


def _checksums(group: dict[str, str]) -> dict[str, str]:
    """Without the metadata, whose timings differ when two processes write one entry."""
    return {
        name: hashlib.sha256(Path(path).read_bytes()).hexdigest()
        for name, path in group.items()
        if not name.endswith(".json")
    }


def _is_ours(group: dict[str, str], name: str) -> bool:
    if not name.endswith(".json") or name not in group:
        return False
    metadata = json.loads(Path(group[name]).read_bytes())
    return isinstance(metadata, dict) and (DECISION_KEY in metadata or PLAN_KEY in metadata)


def attach() -> None:
    from triton.runtime.cache import FileCacheManager

    get_group, put_group = FileCacheManager.get_group, FileCacheManager.put_group

    @functools.wraps(put_group)
    def put_with_checksums(self: Any, name: str, group: dict[str, str]) -> Any:
        with contextlib.suppress(OSError, ValueError):
            if _is_ours(group, name):
                text = json.dumps({"schema": _FORMAT, "sha256": _checksums(group)})
                self.put(text, _CHECKSUMS_FILE, binary=False)
        return put_group(self, name, group)

    @functools.wraps(get_group)
    def get_if_whole(self: Any, name: str) -> Any:
        try:
            group = get_group(self, name)
            if group and _is_ours(group, name) and (path := self.get_file(_CHECKSUMS_FILE)):
                expected = json.loads(Path(path).read_bytes())["sha256"]
                return group if _checksums(group) == expected else None
        except (ValueError, KeyError, TypeError, AttributeError):
            return None
        return group

    FileCacheManager.get_group, FileCacheManager.put_group = get_if_whole, put_with_checksums
