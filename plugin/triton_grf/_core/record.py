"""Builds and decisions: the values that go into metadata, logs and reports."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypeVar

SCHEMA = 1
# The reason of a kernel that an autotuner skips.
OUT_OF_RESOURCES = "out of resources"
# A key of log records only: the config that autotuning has dropped.
DROPPED_KEY = "dropped_config"
# The fault of a `Workaround` for a pass that failed.
CRASH = "crash"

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
class Workaround:
    """A fault of Triton's that would have struck the kernel, and that the plugin avoided."""

    fault: str
    # None for a fault that no optional pass explains.
    pass_name: str | None
    # What the pass does wrong, or what it printed when it crashed.
    effect: str
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        if self.fault == CRASH:
            return f"the pass {self.pass_name} crashed, and was left out ({self.effect})"
        place = f" at {self.file}:{self.line}" if self.file else ""
        culprit = f"Triton's pass {self.pass_name}" if self.pass_name else "Triton"
        return f"{culprit} {self.effect}{place}, which was avoided"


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
    # Triton's passes that were left out, at the user's request or as a workaround.
    skipped_passes: list[str] = field(default_factory=list)
    workarounds: list[Workaround] = field(default_factory=list)
    # The binary came from a bundle. If bundles are in use and it did not, `not_prebuilt` says why.
    prebuilt: bool = False
    not_prebuilt: str | None = None

    def to_json(self) -> dict[str, Any]:
        return {"schema": SCHEMA, **asdict(self)}


def decode(value: Any, kind: type[_Record]) -> _Record:
    """Convert a record from its JSON form. Raises `ValueError` if that has another shape."""
    import msgspec

    return msgspec.convert(value, kind)
