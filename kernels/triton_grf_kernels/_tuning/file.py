"""Reads and writes the file that keeps tuning results between processes."""

from __future__ import annotations

import functools
import json
import logging
import os
import tempfile
from pathlib import Path

from filelock import FileLock

SCHEMA = 1
PATH_VARIABLE = "TRITON_GRF_TUNING_FILE"
_LOCK_TIMEOUT_SECONDS = 10
_log = logging.getLogger("triton_grf_kernels")

# Microseconds by algorithm name.
Timings = dict[str, float]


def _path() -> Path:
    if chosen := os.environ.get(PATH_VARIABLE):
        return Path(chosen)
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(cache, "triton-grf", f"matmul-tuning-v{SCHEMA}.json")


def _read(path: Path) -> dict[str, object]:
    """The file's results. Raises ValueError if it is damaged, and OSError for another schema."""
    try:
        content = json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error
    if not isinstance(content, dict) or content.get("schema") != SCHEMA:
        raise OSError(f"it is not a tuning file of schema {SCHEMA}")
    if not isinstance(content.get("results"), dict):
        raise ValueError("it has no table of results")
    return content["results"]


def _read_or_set_aside(path: Path) -> dict[str, object]:
    try:
        return _read(path)
    except ValueError as error:
        handle, aside = tempfile.mkstemp(".damaged", f"{path.name}.", path.parent)
        os.close(handle)
        path.replace(aside)
        _log.warning("the tuning file %s is damaged (%s): kept as %s", path, error, aside)
        return {}


@functools.lru_cache(maxsize=1)
def _read_once(path: Path, version: tuple[int, ...]) -> dict[str, object]:
    try:
        return _read(path)
    except (OSError, ValueError):
        return {}


def load(key: str) -> Timings:
    """The timings saved for `key`. Empty if the file is absent or unusable."""
    path = _path()
    try:
        status = path.stat()
        entry = _read_once(path, (status.st_ino, status.st_mtime_ns, status.st_size)).get(key)
    except OSError:
        return {}
    pairs = entry.items() if isinstance(entry, dict) else ()
    return {name: us for name, us in pairs if isinstance(us, int | float)}


def save(key: str, timings: Timings) -> bool:
    """Replace one entry and keep the others. A failure is logged, and gives False."""
    path = _path()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{path}.lock", timeout=_LOCK_TIMEOUT_SECONDS):
            results = _read_or_set_aside(path)
            draft = path.with_name(f"{path.name}.new")
            content = {"schema": SCHEMA, "results": {**results, key: timings}}
            draft.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")
            draft.replace(path)
    except OSError as error:
        _log.warning(
            "tuning is not saved in %s (%s): set %s to another file",
            *(path, error, PATH_VARIABLE),
        )
        return False
    return True
