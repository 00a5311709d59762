"""A report's result for one kernel, in one specialisation and config, on one device."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, fields, replace
from typing import Any

import msgspec

from ..._compat.capture.inductor import InductorLabels
from ..._core.decide import Case
from ..._core.devices import SMALL_GRF, find_device
from ..._core.errors import PolicyError
from ..._core.policy import parse_policy
from ..._core.record import OUT_OF_RESOURCES, SCHEMA, Build, Decision, decode
from ..._native.ranking import Cost
from .details import (
    Count,
    Explanation,
    MachineCode,
    PerformanceFinding,
    Pressure,
    Rank,
    SourceLocation,
    StockBuild,
    SweepCell,
)


@dataclass(frozen=True, kw_only=True)
class Labels:
    """What is known of a kernel before it is built."""

    specialization: str | None = None
    constants: str | None = None
    config: str | None = None
    source: str | None = None
    # A digest of the kernel's statements that ignores names, comments and formatting.
    body: str | None = None
    autotuned: bool | None = None
    # The constants that the autotuner's configs set.
    tuned: list[str] | None = None
    # Those of `tuned` that `triton.heuristics` computes, which may depend on the arguments too.
    derived: list[str] | None = None
    inductor: InductorLabels | None = None


@dataclass(frozen=True, kw_only=True)
class Details:
    """The results of the optional analyses. Reading a stored row drops any that is damaged."""

    findings: list[PerformanceFinding] | None = None
    machine_code: MachineCode | None = None
    stock: StockBuild | None = None
    sweep: list[SweepCell] | None = None
    pressure: Pressure | None = None
    explanation: Explanation | None = None
    rank: Rank | None = None
    # A digest of each source file that the other fields refer to.
    sources: dict[str, str] | None = None

    def places(self) -> list[SourceLocation]:
        """The source lines that the details point at."""
        places: list[SourceLocation] = []
        if pressure := self.pressure:
            places += [SourceLocation(pressure.file, line, "") for line in pressure.lines]
            places += [pressure.peak, *pressure.tensors]
        if self.explanation and self.explanation.code:
            places += self.explanation.code.lines
        if self.machine_code:
            places += self.machine_code.lines
        return [place for place in places if place.file and place.line]


@dataclass(frozen=True, kw_only=True)
class Row(Details, Labels, Decision):
    """A decision record plus the report's own fields, which are None where they do not apply."""

    simd: Count | None = None
    grf: Count | None = None
    num_warps: Count | None = None
    spill_bytes: Count | None = None
    spill_bytes_per_lane: Count | None = None
    # The version of the Triton that lowered the kernel.
    triton: str | None = None
    # The files that `--save` wrote.
    spirv: str | None = None
    binary: str | None = None
    # An autotuner's launch, and this config's cost in it, until all the rows are there to rank.
    _cost: tuple[str, Cost] | None = field(default=None, repr=False, compare=False)

    @classmethod
    def from_json(cls, item: object) -> Row:
        """Raises `ValueError`, which names the key, for anything that is not a row."""
        if isinstance(item, dict):
            item = {key: value for key, value in item.items() if not _is_damaged_detail(key, value)}
        row = decode(item, cls)
        if row.spill_bytes is None and not row.error:
            raise ValueError("it has neither spill_bytes nor an error")
        return row

    def to_json(self) -> dict[str, Any]:
        """The row as an item of a `--json` report."""
        own = {each.name for each in fields(self)} - {each.name for each in fields(Decision)}
        items = msgspec.to_builtins(replace(self, _cost=None)).items()
        return {"schema": SCHEMA, **{k: v for k, v in items if v is not None or k not in own}}

    @property
    def requested_warps(self) -> int | None:
        """The `num_warps` of the launch. Under `fit` the kept build may have more."""
        return self.builds[0].num_warps if self.builds else self.num_warps

    @property
    def is_large(self) -> bool:
        return find_device(self.device) is not None and (self.grf or 0) > SMALL_GRF

    @property
    def is_tuned(self) -> bool:
        """True for one of an autotuner's configs, of which only the fastest would run."""
        notes = self.inductor
        return bool(self.autotuned or (notes and notes.spill_threshold is not None))

    @property
    def is_generated(self) -> bool:
        """True for a kernel that Inductor wrote, which its user cannot edit."""
        return bool(self.inductor and self.inductor.origin == "inductor")

    @property
    def tuned_constants(self) -> list[str]:
        config = self.inductor.config.split(", ") if self.inductor else []
        return self.tuned or [setting.partition("=")[0] for setting in config]

    @property
    def is_skipped(self) -> bool:
        """True for a config that fails in a way that Triton's autotuner catches and skips."""
        asserted = (self.error or "").startswith("CompileTimeAssertionFailure")
        return bool(self.autotuned) and (asserted or self.reason == OUT_OF_RESOURCES)

    @property
    def has_too_many_warps(self) -> bool:
        """True if the policy wanted a large GRF mode, but none allows a work-group this large."""
        device = find_device(self.device)
        try:
            policy = parse_policy(self.policy)
        except PolicyError:
            return False
        if self.error or device is None or not self.simd or policy.kind == "never":
            return False
        wanted = (
            policy.kind in ("always", "auto") or (self.spill_bytes or 0) > policy.threshold_bytes
        )
        return wanted and not Case(policy, device, self.requested_warps, self.simd).large_modes

    def keeps(self, build: Build | SweepCell) -> bool:
        """True if `build` is the one that the policy kept."""
        shape = build.grf, build.num_warps, build.spill_bytes
        return not build.error and shape == (self.grf, self.num_warps, self.spill_bytes)


def _is_damaged_detail(key: str, value: object) -> bool:
    try:
        decode({key: value}, Details)
    except ValueError:
        return True
    return False


def by_kernel(rows: list[Row]) -> list[list[Row]]:
    """Groups each kernel's rows across devices. Ignores `num_stages`, whose default may differ."""
    groups: dict[tuple[object, ...], list[Row]] = {}
    seen: Counter[tuple[object, ...]] = Counter()
    for row in rows:
        kernel = row.name, row.constants, row.requested_warps
        seen[kernel, row.device] += 1
        groups.setdefault((kernel, seen[kernel, row.device]), []).append(row)
    return list(groups.values())
