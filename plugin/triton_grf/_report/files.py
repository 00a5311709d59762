"""Reads the user's files within limits, and writes outputs so that no earlier one is lost."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from .._core.errors import InputError

_CHUNK_BYTES = 4 * 1024 * 1024


@contextlib.contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def read_rest(file: BinaryIO, limit_bytes: int, what: str, start: bytes = b"") -> bytearray:
    """`start` and all that follows it. A pipe's size is found only by reading."""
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


def write_whole(path: Path, chunks: Iterable[str]) -> None:
    """Replace the file in one step, so that a failure leaves the earlier one as it was."""
    # A pipe or a device, such as /dev/stdout, must be written to and not replaced.
    in_place = path.exists() and not path.is_file()
    final = path if in_place else path.resolve()
    partial = final if in_place else final.with_name(f".{final.name}.{os.getpid()}.partial")
    try:
        with partial.open("w", encoding="utf-8", errors="backslashreplace") as file:
            file.writelines(chunks)
        if not in_place:
            partial.replace(final)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        if not in_place and partial.is_file():
            partial.unlink()
