"""A kernel built for the CPU device, and the form in which it is cached."""

from __future__ import annotations

import enum
import hashlib
from dataclasses import dataclass

import msgspec

from .check.state import CheckInfo
from .parameters import Parameter
from .schedule.control import WaitInfo

# Part of every cache key. Raise it when the stored form, or what is built from a kernel, changes.
CACHE_FORMAT = 21
_DIGEST_BYTES = hashlib.sha256().digest_size


class Mode(enum.Enum):
    PLAIN = "plain"
    # The CPU compiler vectorises the code, and a sub-group's lanes run in lock step.
    OPTIMIZE = "optimize"
    CHECK = "check"


@dataclass(frozen=True)
class Program:
    """A CPU binary, with all that is needed to load and launch its kernel."""

    name: str
    flags: str
    binary: bytes
    work_items: int
    shared_bytes: int
    parameters: tuple[Parameter, ...]
    check: CheckInfo | None
    waiting: WaitInfo | None
    # No program executes more of the GPU's instructions than this. None if no bound is known.
    most_instructions: int | None
    # True if this is not the GPU's own code, but that of a compile without DPAS and 2D block IO.
    second_compile: bool


def to_bytes(program: Program) -> bytes:
    """A digest of the rest, then the program as MessagePack."""
    content = msgspec.msgpack.encode(program)
    return hashlib.sha256(content).digest() + content


def from_bytes(stored: bytes) -> Program | None:
    """The reverse of `to_bytes`, or None if the bytes are damaged: they are about to be run."""
    digest, content = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
    if hashlib.sha256(content).digest() != digest:
        return None
    return msgspec.msgpack.decode(content, type=Program)
