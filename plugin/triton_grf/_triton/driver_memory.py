"""Remembers on disk what the driver's builds gave, so that the next process makes only one."""

from __future__ import annotations

import contextlib
import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .._record import Build, Mode

_FORMAT = 1
_FILE_NAME = "driver-builds.grf"
_DEVICE_KEYS = ("name", "device_id", "architecture", "driver_version")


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
        try:
            stored = json.loads(Path(self._cache().get_file(_FILE_NAME)).read_bytes())
            builds = [Build.from_json(item) for item in stored["builds"]]
            if stored["schema"] == _FORMAT and all(map(_is_lasting, builds)):
                self._stored = {build.mode: build for build in builds}
        except Exception:  # a cache manager is the user's own and may raise anything
            self._stored = {}
        return dict(self._stored)

    def store(self, builds: dict[Mode, Build]) -> None:
        lasting = [build for build in builds.values() if _is_lasting(build)]
        if _results(lasting) == _results(list(self._stored.values())):
            return
        with contextlib.suppress(Exception):
            text = json.dumps({"schema": _FORMAT, "builds": [asdict(build) for build in lasting]})
            self._cache().put(text, _FILE_NAME, binary=False)


def _is_lasting(build: Build) -> bool:
    """A binary or an overflow will come again; any other failure may have been passing."""
    if build.error is not None:
        return isinstance(build.error, str) and bool(build.overflow_bytes)
    return isinstance(build.spill_bytes, int) and isinstance(build.grf, int | None)


def _results(builds: list[Build]) -> set[tuple[object, ...]]:
    return {(build.mode, build.grf, build.spill_bytes) for build in builds}
