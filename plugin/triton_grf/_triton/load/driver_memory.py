"""Remembers on disk what the driver's builds gave, so that the next process makes only one."""

from __future__ import annotations

import contextlib
import hashlib
import json
from pathlib import Path
from typing import Any

from ..._core.record import Build, Mode
from .driver_errors import is_build_failure

_FORMAT = 1
_FILE_NAME = "driver-builds.grf"
_DEVICE_KEYS = ("name", "device_id", "architecture", "driver_version")
_RESULT_KEYS = ("mode", "grf", "spill_bytes", "error", "overflow_bytes")


class Memory:
    """It lives in Triton's cache. It is only a hint: a damaged or unwritable one costs a build."""

    def __init__(self, spirv: bytes, flags: str, device: dict[str, Any]) -> None:
        facts = [_FORMAT, flags, *(str(device.get(key)) for key in _DEVICE_KEYS)]
        self._key = hashlib.sha256(json.dumps(facts).encode() + spirv).hexdigest()
        self._stored: dict[Mode, Build] = {}

    def _cache(self) -> Any:
        from triton.runtime.cache import get_cache_manager

        return get_cache_manager(self._key)

    def recall(self) -> dict[Mode, Build]:
        """Each build's result alone: no warp count and no time."""
        # A cache manager is the user's own and may raise anything.
        with contextlib.suppress(Exception):
            stored = json.loads(Path(self._cache().get_file(_FILE_NAME)).read_bytes())
            builds = [_build_from(item) for item in stored["builds"]]
            if stored["schema"] == _FORMAT and all(map(_is_lasting, builds)):
                self._stored = {build.mode: build for build in builds}
        return dict(self._stored)

    def store(self, builds: dict[Mode, Build]) -> None:
        results = [_result_of(build) for build in builds.values() if _is_lasting(build)]
        if results != [_result_of(build) for build in self._stored.values()]:
            with contextlib.suppress(Exception):
                text = json.dumps({"schema": _FORMAT, "builds": results})
                self._cache().put(text, _FILE_NAME, binary=False)


def _result_of(build: Build) -> dict[str, Any]:
    return {key: getattr(build, key) for key in _RESULT_KEYS}


def _build_from(result: dict[str, Any]) -> Build:
    return Build.from_json({**{key: result[key] for key in _RESULT_KEYS}, "num_warps": None})


def _is_lasting(build: Build) -> bool:
    """A binary or the compiler's refusal will come again; any other failure may be passing."""
    if build.error is None:
        counts = (build.spill_bytes, 0 if build.grf is None else build.grf)
        return build.overflow_bytes is None and all(map(_is_count, counts))
    if not isinstance(build.error, str) or (build.grf, build.spill_bytes) != (None, None):
        return False
    if build.overflow_bytes is None:
        return is_build_failure(build.error)
    return len(build.overflow_bytes) == 2 and all(map(_is_count, build.overflow_bytes))


def _is_count(value: object) -> bool:
    return isinstance(value, int) and value >= 0
