"""Caches Triton's digest of its own files, for which each process would read 200 MB or more.

That is most of a first call with a warm cache, and saving it pays for the plugin's own checks.
"""

from __future__ import annotations

import functools
import hashlib
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..._core import settings, signals
from ..._patching.patches import Patch

_FILE_NAME = "triton-key.grf"
_UNREAD_FOLDERS = ("__pycache__", "include")
# A file that was written this lately could be written again within the same tick of its clock.
_SETTLED_NANOSECONDS = 3 * 10**9


@dataclass(frozen=True)
class _Digest:
    key: str
    # A checksum of `key`, as a damaged key would still look valid.
    sha256: str


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def _files(folder: str) -> Iterator[tuple[str, os.stat_result]]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if not entry.is_dir():
            yield entry.path, entry.stat()
        elif entry.name not in _UNREAD_FOLDERS:
            yield from _files(entry.path)


def _state_of(folder: str) -> str | None:
    """A digest of the files' names, sizes and times. None if a change could leave it the same."""
    with signals.suppress(OSError):
        files = [(p, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for p, s in _files(folder)]
        if all(max(file[-2:]) < time.time_ns() - _SETTLED_NANOSECONDS for file in files):
            return _sha256(repr(files))
    return None


def remembered(compute: Callable[[], str], folder: str) -> str:
    """The result of `compute`, which must depend on nothing but the files in `folder`."""
    from .cache_records import CacheRecord

    if (state := _state_of(folder)) is None:
        return compute()
    record = CacheRecord(state, _FILE_NAME, _Digest)
    if (digest := record.read()) and digest.sha256 == _sha256(digest.key):
        return digest.key
    key = compute()
    if _state_of(folder) == state:
        record.write(_Digest(key, _sha256(key)))
    return key


def _remembering(triton_key: Callable[..., str]) -> Callable[..., str]:
    @functools.cache
    @functools.wraps(triton_key)
    def key(*args: object, **kwargs: object) -> str:
        import triton

        if args or kwargs or settings.policy_table().is_stock:
            return triton_key(*args, **kwargs)
        return remembered(triton_key, os.path.dirname(triton.__file__))

    return key


# The function's module differs by release.
PATCHES = tuple(
    Patch(
        f"{module}:triton_key",
        _remembering,
        "gives the same digest of Triton's files without reading them, while none has changed",
        optional=True,
    )
    for module in ("triton.compiler.compiler", "triton.runtime.cache")
)
