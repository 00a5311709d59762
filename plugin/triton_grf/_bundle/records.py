"""What a bundle stores: its sections, and an entry for each kernel."""

from __future__ import annotations

import hashlib
import zlib
from typing import Any, Literal

import msgspec
from msgspec import Struct

from .._core.record import Decision

# What a kernel's key was made from: its Python, the front end's IR, or the first stage's.
KeyKind = Literal["python", "source", "ttir"]

MOST_BYTES = 1 << 30
_TITLES = {
    "triton": "Triton",
    "plugin": "triton-grf",
    "gpu": "the GPU",
    "driver": "the driver line",
    "policy": "the policy",
    "skipped_passes": "the skipped passes",
}


def digest_of(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="deterministic")).hexdigest()


def packed(output: bytes) -> bytes:
    return zlib.compress(output)


def unpacked(output: bytes) -> bytes:
    return zlib.decompressobj().decompress(output, MOST_BYTES)


class Target(Struct, frozen=True, forbid_unknown_fields=True):
    """All that shapes a kernel's code, apart from the kernel, its options and Intel's compiler."""

    # Each is a version, and a digest of the package's files.
    triton: str
    plugin: str
    # The device's name, and the major and minor number of its graphics IP.
    gpu: str
    # "lts" where Triton writes other code for a long-term-support driver, and else "rolling".
    driver: str
    features: dict[str, str]
    policy: str
    skipped_passes: str
    variables: dict[str, str]

    def differences(self, here: Target) -> list[str]:
        """How this target differs from the one that is wanted, in words."""
        pairs = [(title, getattr(self, key), getattr(here, key)) for key, title in _TITLES.items()]
        tables = [(self.variables, here.variables)]
        # Other features follow from any of these.
        if (self.triton, self.gpu, self.driver) == (here.triton, here.gpu, here.driver):
            tables.append((self.features, here.features))
        for there, own in tables:
            pairs += [(name, there.get(name), own.get(name)) for name in sorted({*there, *own})]
        return [
            f"{title}: {there or 'none'} there, {own or 'none'} here"
            for title, there, own in pairs
            if there != own
        ]


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """The kernels that one compiler has built for one target. They share a folder."""

    target: Target
    compiler: str
    # The driver that came with that compiler. An older one may misread its binaries.
    driver_build: int | None

    @property
    def folder_name(self) -> str:
        return f"{self.target.gpu.replace(' ', '-')}-{digest_of(self)[:16]}"

    def suits_driver(self, build: int | None) -> bool:
        return build is not None and self.driver_build is not None and self.driver_build <= build


class Address(Struct, frozen=True):
    """Where a kernel is in a section."""

    name: str
    kind: KeyKind
    key: str


class Code(Struct, frozen=True, forbid_unknown_fields=True):
    packed_binary: bytes
    # Where the SPIR-V starts and ends in the binary, or else the SPIR-V itself, `packed`.
    stored_spirv: tuple[int, int] | bytes

    @classmethod
    def of(cls, binary: bytes, spirv: bytes) -> Code:
        start = binary.find(spirv)
        return cls(packed(binary), packed(spirv) if start < 0 else (start, start + len(spirv)))

    def binary_and_spirv(self) -> tuple[bytes, bytes]:
        binary, stored = unpacked(self.packed_binary), self.stored_spirv
        return binary, unpacked(stored) if isinstance(stored, bytes) else binary[slice(*stored)]


class Entry(Struct, frozen=True, forbid_unknown_fields=True):
    # The section's folder. With `address`, it tells a file that was moved from the right one.
    section: str
    address: Address
    # The kernel's pointer types, constants and config, for people.
    config: str
    decision: Decision
    # What Triton's stages add to a kernel's metadata.
    metadata: dict[str, Any] = {}
    # Each `packed`, by stage.
    ir: dict[str, bytes] = {}
    code: Code | None = None
    # In place of those three: the arguments of `OutOfResources`, for a kernel that no mode holds.
    refusal: tuple[int, int, str] | None = None
    # The section's policy is from one of the kernel's options, and so holds under any variable.
    has_own_policy: bool = False
