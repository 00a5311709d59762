"""Builds and decisions: the values that go into metadata, logs and reports."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypeVar

SCHEMA = 1
# The reason of a kernel that an autotuner skips.
OUT_OF_RESOURCES = "out of resources"
# A key of log records only: the config that autotuning has dropped.
DROPPED_KEY = "dropped_config"

# A register count to ask for, no request at all, or the compiler's own heuristic.
Mode = int | Literal["default", "auto"]
_Record = TypeVar("_Record")


@dataclass(frozen=True)
class Build:
    """One finished run of the compiler. `mode` is what was asked; the rest is what came out."""

    mode: Mode
    num_warps: int | None
    seconds: float = 0.0
    grf: int | None = None
    # Bytes per hardware thread; None when there is no binary.
    spill_bytes: int | None = None
    error: str | None = None
    # The scratch space asked for and the limit, when the first is over the second.
    overflow_bytes: tuple[int, int] | None = None
    # The failure may not recur, as after a crash or for lack of memory.
    interrupted: bool = False
    simd: int | None = None
    has_dpas: bool | None = None
    # Built from TTGIR whose ops `fit` had reordered.
    shortened: bool = False
    # Built from TTGIR in which `fit` had spread the warps over a dot's columns.
    spread: bool = False


@dataclass(frozen=True)
class Decision:
    """Which build of a kernel was kept, and why. With no binary at all, `error` says why not."""

    name: str
    device: str
    policy: str
    reason: str
    path: Literal["native", "load"] = "native"
    simd: int | None = None
    grf: int | None = None
    num_warps: int | None = None
    spill_bytes: int | None = None
    has_dpas: bool | None = None
    build_seconds: float = 0.0
    builds: list[Build] = field(default_factory=list)
    predicted: bool = False
    cached: bool = False
    compiler: str | None = None
    error: str | None = None
    # Why the first build was made with no estimate, under a policy that would have used one.
    no_estimate: str | None = None

    def to_json(self) -> dict[str, Any]:
        return {"schema": SCHEMA, **asdict(self)}


def decode(value: Any, kind: type[_Record]) -> _Record:
    """Convert a record from its JSON form. Raises `ValueError` if that has another shape."""
    import msgspec

    return msgspec.convert(value, kind)
