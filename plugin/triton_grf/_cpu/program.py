"""A kernel built for the CPU device, and the form in which it is cached."""

from __future__ import annotations

import enum
import hashlib
from dataclasses import dataclass

import msgspec

from .._core.errors import BuildError
from . import builder
from .check.state import Plan
from .module import adapt
from .parameters import Parameter
from .schedule.control import Waiting

# Part of every cache key. Raise it when the stored form, or what is built from a kernel, changes.
CACHE_FORMAT = 19
_DIGEST_BYTES = hashlib.sha256().digest_size


class Mode(enum.Enum):
    PLAIN = "plain"
    # The CPU compiler vectorises the code, and a sub-group's lanes run in lock step.
    OPTIMIZE = "optimize"
    CHECK = "check"


@dataclass(frozen=True)
class Code:
    """SPIR-V, and the work-group that it was compiled for."""

    spirv: bytes
    work_items: int
    shared_bytes: int
    optimize: bool
    plan: Plan | None
    waiting: Waiting | None
    # No program executes more instructions of the GPU's code. None if it has a loop.
    most_instructions: int | None
    # It is not the GPU's own code, but that of a compile without DPAS and 2D block IO.
    second_compile: bool = False


@dataclass(frozen=True)
class Program:
    """A CPU binary, with all that is needed to load and launch its kernel."""

    name: str
    flags: str
    work_items: int
    shared_bytes: int
    parameters: tuple[Parameter, ...]
    plan: Plan | None
    waiting: Waiting | None
    most_instructions: int | None
    second_compile: bool
    binary: bytes


def build(code: Code) -> Program:
    """Raises `BuildError` for code that the CPU device cannot execute."""
    module = adapt(code.spirv)
    # Unoptimised, each work-item is a sub-group of its own, and results would be silently wrong.
    flags = "" if code.optimize or module.uses_subgroups else "-cl-opt-disable"
    if code.plan and not flags:
        raise BuildError("it has a sub-group operation that cannot be checked")
    binary = builder.build(module.spirv, flags)
    interface = (code.work_items, code.shared_bytes, module.parameters, code.plan, code.waiting)
    facts = (code.most_instructions, code.second_compile)
    return Program(module.name, flags, *interface, *facts, binary)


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
