"""A kernel built for the CPU device, and the form in which it is cached."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass

from . import builder
from .module import adapt
from .parameters import Kind, Parameter

# Part of every cache key. Raise it when the stored form, or what is built from a kernel, changes.
CACHE_FORMAT = 4
_DIGEST_BYTES = hashlib.sha256().digest_size


@dataclass(frozen=True)
class Code:
    """SPIR-V, and the work-group that it was compiled for.

    With `optimize` the CPU compiler vectorises it, and a sub-group's lanes run in lock step.
    """

    spirv: bytes
    work_items: int
    shared_bytes: int
    optimize: bool


@dataclass(frozen=True)
class Program:
    """A CPU binary, with all that is needed to load and launch its kernel."""

    name: str
    flags: str
    work_items: int
    shared_bytes: int
    parameters: tuple[Parameter, ...]
    binary: bytes


def build(code: Code) -> Program:
    """Raises `BuildError` for code that the CPU device cannot execute."""
    module = adapt(code.spirv)
    # Unoptimised, each work-item is a sub-group of its own, and results would be silently wrong.
    flags = "" if code.optimize or module.uses_subgroups else "-cl-opt-disable"
    binary = builder.build(module.spirv, flags)
    return Program(
        module.name, flags, code.work_items, code.shared_bytes, module.parameters, binary
    )


def to_bytes(program: Program) -> bytes:
    """A digest of the rest, a line of JSON, then the binary."""
    parameters = [(each.kind.value, each.size_bytes) for each in program.parameters]
    header = [program.name, program.flags, program.work_items, program.shared_bytes, parameters]
    content = json.dumps(header).encode() + b"\n" + program.binary
    return hashlib.sha256(content).digest() + content


def from_bytes(stored: bytes) -> Program | None:
    """The reverse of `to_bytes`, or None if the bytes are damaged: they are about to be run."""
    digest, content = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
    if hashlib.sha256(content).digest() != digest:
        return None
    header, _, binary = content.partition(b"\n")
    name, flags, work_items, shared_bytes, kinds = json.loads(header)
    parameters = tuple(Parameter(Kind(kind), size_bytes) for kind, size_bytes in kinds)
    return Program(name, flags, work_items, shared_bytes, parameters, binary)
