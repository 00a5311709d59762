"""A finished comparison. Its JSON is these structures as they stand."""

from __future__ import annotations

import msgspec

from .._compat.probe.records import Build
from .agreement import Agreement

SCHEMA = 1


class CaseResult(msgspec.Struct):
    """One case under one policy. The lists have an item for each run."""

    builds: list[Build]
    times_us: list[float]
    outputs: Agreement


class CaseRow(msgspec.Struct):
    arguments: str
    launches: int
    policies: dict[str, CaseResult]


class KernelResult(msgspec.Struct):
    """One kernel under one policy."""

    compile_seconds: float
    outputs: Agreement
    # All its launches together, in each run. Empty if its cases are not the reference's.
    totals_us: list[float]
    beats_reference: bool = False


class Kernel(msgspec.Struct):
    """All that has one name, which is what a policy can be given to."""

    name: str
    launches: int
    policies: dict[str, KernelResult]
    # The one that takes most time first.
    cases: list[CaseRow]
    noise_share: float | None = None
    # The policy that the advice follows for it.
    advised: str | None = None


class PolicyResult(msgspec.Struct):
    name: str
    # Those that ended well.
    runs: int
    exit_status: int
    compile_seconds: float | None
    outputs: Agreement
    # Of all kernels. None unless it has a time for each that the reference has one for.
    total_us: float | None = None

    @property
    def is_sound(self) -> bool:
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
    # The one that takes most time first.
    kernels: list[Kernel]
    notes: list[str]
    advice: Advice | None
