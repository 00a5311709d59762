"""Reads input files up to a size limit, and replaces output files atomically."""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any, BinaryIO

from .._core.errors import InputError

_CHUNK_BYTES = 4 * 1024 * 1024
# The same bytes on every system, as a baseline is committed.
_TEXT: dict[str, Any] = {"encoding": "utf-8", "errors": "backslashreplace", "newline": "\n"}


@contextlib.contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def read_rest(file: BinaryIO, limit_bytes: int, what: str, start: bytes = b"") -> bytearray:
    """`start` and the rest of the file. Reads in chunks, as a pipe has no size to check first."""
    data = bytearray(start)
    while max(len(data), os.fstat(file.fileno()).st_size) <= limit_bytes:
        if not (chunk := file.read(_CHUNK_BYTES)):
            return data
        data += chunk
    raise InputError(
        f"{file.name} is over the limit of {limit_bytes:,} bytes for {what}: is it the right file?"
    )


def read(path: Path, limit_bytes: int, what: str) -> bytes:
    with opened(path) as file:
        return bytes(read_rest(file, limit_bytes, what))


def ensure_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot create the folder {folder}: {error.strerror}") from None
    if not os.access(folder, os.W_OK):
        raise InputError(f"cannot write in {folder}: name another folder")


def _copy_access(original: Path, copy: Path) -> None:
    """Copies the mode and, where this user is allowed to, the owner, group and access lists."""
    status = original.stat()
    for uid in (status.st_uid, -1) if hasattr(os, "chown") else ():
        with contextlib.suppress(OSError):
            os.chown(copy, uid, status.st_gid)
    with contextlib.suppress(OSError):
        shutil.copystat(original, copy)


def _replace(path: Path, chunks: Iterable[str], like: Path) -> None:
    # Created private, so that nobody can open it before it has the earlier file's permissions.
    mode = stat.S_IMODE(like.stat().st_mode) & stat.S_IRWXU if like.is_file() else 0o666
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.unlink(missing_ok=True)
        with open(partial, "x", **_TEXT, opener=functools.partial(os.open, mode=mode)) as file:
            if like.is_file():
                _copy_access(like, partial)
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        if partial.is_file():
            partial.unlink()


def write_atomically(path: Path, chunks: Iterable[str], like: Path | None = None) -> None:
    """A failure leaves the earlier file as it was. The permissions are kept, or are `like`'s."""
    try:
        if path.exists() and not path.is_file():
            # A pipe or a device, such as /dev/stdout, must be written to and not replaced.
            with path.open("w", **_TEXT) as file:
                file.writelines(chunks)
        else:
            _replace(path.resolve(), chunks, like or path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def locked(path: Path, mode: str) -> IO[bytes]:
    """The open file, once no other process has it open through this function. Not on Windows."""
    import fcntl

    file = path.open(mode)
    fcntl.flock(file, fcntl.LOCK_EX)
    return file
