"""The result of a comparison. The field names are the JSON keys."""

from __future__ import annotations

import msgspec

from .._compat.probe.records import Build
from .agreement import Agreement

SCHEMA = 1


class CaseResult(msgspec.Struct):
    """The results of a case under one policy. The lists have an item for each run."""

    builds: list[Build]
    times_us: list[float]
    outputs: Agreement


class CaseRow(msgspec.Struct):
    """A case: the launches of a kernel with one set of shapes, types and integer arguments."""

    arguments: str
    launches: int
    policies: dict[str, CaseResult]


class KernelResult(msgspec.Struct):
    """The results of a kernel under one policy."""

    compile_seconds: float
    outputs: Agreement
    # The sum over its launches, for each run. Empty if it lacks a case that the reference has.
    totals_us: list[float]
    beats_reference: bool = False


class Kernel(msgspec.Struct):
    """All the launches under one kernel name. Policies are selected by name."""

    name: str
    launches: int
    policies: dict[str, KernelResult]
    # Sorted by total time, the longest first.
    cases: list[CaseRow]
    noise_share: float | None = None
    # The policy that the advised value gives it.
    advised: str | None = None


class PolicyResult(msgspec.Struct):
    name: str
    # The number of runs that exited with status 0.
    runs: int
    exit_status: int
    compile_seconds: float | None
    outputs: Agreement
    # The sum over all kernels. None if it lacks a time for a kernel that the reference has.
    total_us: float | None = None

    @property
    def is_correct(self) -> bool:
        return self.exit_status == 0 and self.outputs != "differs"


class Advice(msgspec.Struct):
    value: str
    # Computed from the kernels' times: the program was not run with this value.
    total_us: float
    beats_reference: bool


class Comparison(msgspec.Struct, kw_only=True):
    schema: int = SCHEMA
    program: str
    machine: dict[str, str]
    timed: bool
    interrupted: bool
    reference: str
    policies: list[PolicyResult]
    # Sorted by total time, the longest first.
    kernels: list[Kernel]
    notes: list[str]
    advice: Advice | None
