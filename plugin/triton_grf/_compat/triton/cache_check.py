"""Turns a damaged entry of Triton's cache into a miss. Triton would fail on it, or load it."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Any

from ..._core import signals
from .metadata import DECISION_KEY, DEFERRED_KEY, builds_in, was_interrupted

_FORMAT = 1
_CHECKSUMS_FILE = "checksums.grf"
# The rest of the metadata has times and paths, which differ between writers of one entry.
_LAUNCH_KEYS = ("name", "num_warps", "threads_per_warp", "shared", "build_flags", "binary_ext")


def _our_metadata(group: dict[str, str], name: str) -> dict[str, Any] | None:
    if not name.endswith(".json") or name not in group:
        return None
    metadata = json.loads(Path(group[name]).read_bytes())
    is_ours = isinstance(metadata, dict) and (DECISION_KEY in metadata or DEFERRED_KEY in metadata)
    return metadata if is_ours else None


def _checksums(group: dict[str, str], metadata: dict[str, Any]) -> dict[str, Any]:
    files = {
        name: hashlib.sha256(Path(path).read_bytes()).hexdigest()
        for name, path in group.items()
        if not name.endswith(".json")
    }
    return {"schema": _FORMAT, "sha256": files, "launch": [metadata.get(k) for k in _LAUNCH_KEYS]}


def put_with_checksums(
    put_group: Any, cache: Any, name: str, group: dict[str, str], *args: Any, **kwargs: Any
) -> Any:
    with signals.suppress(OSError, ValueError):
        if metadata := _our_metadata(group, name):
            cache.put(json.dumps(_checksums(group, metadata)), _CHECKSUMS_FILE, binary=False)
    return put_group(cache, name, group, *args, **kwargs)


def get_if_whole(get_group: Any, cache: Any, name: str, *args: Any, **kwargs: Any) -> Any:
    try:
        group = get_group(cache, name, *args, **kwargs)
        if group and (metadata := _our_metadata(group, name)):
            path = cache.get_file(_CHECKSUMS_FILE)
            whole = path and json.loads(Path(path).read_bytes()) == _checksums(group, metadata)
            return group if whole and not was_interrupted(builds_in(metadata)) else None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        signals.reraise(error)
        return None
    return group
