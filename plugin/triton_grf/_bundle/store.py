"""A bundle on disk.

    bundle.json                        the format's version
    SECTION/section.json               what its kernels are for
    SECTION/KIND-NAME/KEY.kernel       a SHA-256, and an entry in MessagePack

There is no index. A kernel's path follows from what the reader is looking for, and never from what
a file says. Each file appears in one step and is never changed, so readers need no lock.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from .._core import signals
from .._core.errors import InputError
from .._core.writing import PARTIAL_NAME, write_whole
from .records import MOST_BYTES, Address, Entry, KeyKind, Section

FORMAT = 1
_MARKER, _SECTION_FILE, _SUFFIX = "bundle.json", "section.json", ".kernel"
_MOST_JSON_BYTES = 1 << 20
_CHECKSUM_BYTES = 32
# Windows limits a whole path to 260 characters.
_NAME_CHARACTERS, _KEY_CHARACTERS = 32, 32
_Record = TypeVar("_Record")


class DamagedError(InputError):
    """A file of a bundle cannot be used."""


class _Marker(msgspec.Struct):
    format: int


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, content, durably=True)


def _as_json(record: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(record, order="deterministic")) + b"\n"


def _kernel_folder(name: str, kind: KeyKind) -> str:
    return f"{kind}-{re.sub(r'[^A-Za-z0-9_]', '_', name[:_NAME_CHARACTERS])}"


class Bundle:
    """Raises `InputError` if the folder holds no bundle that this version can read."""

    def __init__(self, folder: str | Path) -> None:
        self.name = os.fspath(folder)
        marker = Path(folder, _MARKER)
        if not os.path.isfile(marker):
            raise InputError(
                f"{folder} is not a bundle, as it has no {_MARKER}: name the folder that "
                "`triton-grf prebuild --output` wrote"
            )
        # Some installers make each file a link into their store, where the bundle then is.
        self._root = Path(os.path.realpath(marker)).parent
        try:
            version = self._read_json(self._root / _MARKER, _Marker).format
        except DamagedError as error:
            raise DamagedError(f"{error}; copy the bundle again, or build a new one") from None
        if version != FORMAT:
            raise InputError(
                f"{folder} has format {version}, and this triton-grf reads format {FORMAT}: "
                "upgrade triton-grf, or build the bundle again in a new folder"
            )

    @classmethod
    def for_writing(cls, folder: Path) -> Bundle:
        """The bundle that is there, or a new one. Clears away what a killed writer has left."""
        import psutil

        if not folder.exists() or all(path.name.startswith(".") for path in folder.iterdir()):
            _write(folder / _MARKER, _as_json(_Marker(FORMAT)))
        elif not (folder / _MARKER).exists():
            raise InputError(f"{folder} holds other files and no bundle: name a new folder")
        bundle = cls(folder)
        for path in bundle._root.rglob(".*.partial"):
            writer = PARTIAL_NAME.fullmatch(path.name)
            if writer and not psutil.pid_exists(int(writer[1])):
                path.unlink(missing_ok=True)
        return bundle

    def _inside(self, path: Path) -> Path:
        if os.path.realpath(path) != str(path):
            raise DamagedError(f"{path} is reached through a link")
        return path

    def _read(self, path: Path, most_bytes: int) -> bytes:
        try:
            if not self._inside(path).is_file() or path.stat().st_size > most_bytes:
                raise DamagedError(f"{path} is not a plain file of at most {most_bytes:,} bytes")
            return path.read_bytes()
        except OSError as error:
            signals.reraise(error)
            raise DamagedError(f"{path} cannot be read: {error.strerror}") from None

    def _read_json(self, path: Path, kind: type[_Record]) -> _Record:
        try:
            return msgspec.json.decode(self._read(path, _MOST_JSON_BYTES), type=kind)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise DamagedError(f"{path} is damaged: {error}") from None

    def sections(self) -> tuple[list[Section], list[str]]:
        """Those that are whole, and a message for each that is not."""
        sections, faults = [], []
        for path in sorted(self._root.glob(f"*/{_SECTION_FILE}")):
            try:
                section = self._read_json(path, Section)
                if section.folder_name != path.parent.name:
                    raise DamagedError(f"{path} is damaged: it is not that of its folder")
                sections.append(section)
            except DamagedError as error:
                faults.append(str(error))
        return sections, faults

    def _path(self, section: str, address: Address) -> Path:
        folder = _kernel_folder(address.name, address.kind)
        return self._root / section / folder / f"{address.key[:_KEY_CHARACTERS]}{_SUFFIX}"

    def has_any(self, section: str, name: str, kind: KeyKind) -> bool:
        """False if the section has no kernel of this name, which spares the making of a key."""
        return os.path.isdir(os.path.join(self._root, section, _kernel_folder(name, kind)))

    def read_file(self, path: Path) -> Entry:
        """Raises `DamagedError` unless the entry is whole, and where it belongs."""
        content = memoryview(self._read(path, MOST_BYTES))
        checksum, encoded = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        try:
            if hashlib.sha256(encoded).digest() != checksum:
                raise ValueError("its checksum is wrong")
            entry = msgspec.msgpack.decode(encoded, type=Entry)
            if self._path(entry.section, entry.address) != path:
                raise ValueError("it belongs elsewhere")
            if entry.refusal is None and entry.code is None:
                raise ValueError("it has no code")
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            signals.reraise(error)
            raise DamagedError(f"{path} is damaged: {error}") from None
        return entry

    def read(self, section: str, address: Address) -> Entry | None:
        """None if there is none. Raises `DamagedError`."""
        if not os.path.lexists(path := self._path(section, address)):
            return None
        entry = self.read_file(path)
        return entry if entry.address == address else None

    def holds(self, section: Section, address: Address) -> bool:
        """True if the kernel would be served from this section, and need not be built."""
        try:
            stored = self._read_json(self._root / section.folder_name / _SECTION_FILE, Section)
            return stored == section and self.read(section.folder_name, address) is not None
        except DamagedError:
            return False

    def entries(self, section: Section, faults: list[str]) -> Iterator[tuple[Path, Entry]]:
        """Those that are whole. A message for each other one is added to `faults`."""
        # macOS leaves a `._NAME` beside each file in an archive.
        for path in sorted((self._root / section.folder_name).glob(f"*/[!.]*{_SUFFIX}")):
            try:
                yield path, self.read_file(path)
            except DamagedError as error:
                faults.append(str(error))

    def add(self, section: Section, entry: Entry) -> None:
        path = self._path(entry.section, entry.address)
        self._inside(path.parent)
        _write(self._root / section.folder_name / _SECTION_FILE, _as_json(section))
        encoded = msgspec.msgpack.encode(entry, order="deterministic")
        _write(path, hashlib.sha256(encoded).digest() + encoded)
