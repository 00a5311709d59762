"""Changes that might remove a finding. Each is really compiled, on a copy of the kernel's IR."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from triton_grf_passes import parse
from triton_grf_passes.analysis.source_ops import source_lines
from triton_grf_passes.transforms.precision import UseTf32
from triton_grf_passes.transforms.specialize import assume_constant, assume_divisible

from ...._core.devices import require_device
from ... import ir_files
from ...build.decide import Compiled, decide
from ...build.side_compiles import throwaway_cache
from ...build.trials import Trials
from ...model.details import PerformanceFinding
from ...model.job import Job
from ...model.row import Row
from .findings import can_use_dpas, find
from .machine_code import read_machine_code

_ARGUMENT = re.compile(r"(\w+): ")


@dataclass(frozen=True)
class _Change:
    advice: str
    ttir: str
    options: dict[str, Any] = field(default_factory=dict)


def examined(job: Job, compiled: Compiled) -> Row:
    """The row with its `machine_code` and its `findings`, whose advice is not yet checked."""
    source = {}
    if job.kind != "spv" and compiled.lowered:
        ttir, ttgir = ir_files.text_of(job.path), compiled.lowered.ttgir or ""
        source = source_lines(parse(ttir), parse(ttgir))
    for line in source.values():
        line.has_scalar_dot |= bool(line.dots) and not compiled.row.has_dpas
    code = read_machine_code(compiled, source)
    return replace(compiled.row, machine_code=code, findings=find(compiled.row, code, source))


def _address_changes(text: str, row: Row, finding: PerformanceFinding) -> Iterator[_Change]:
    module = parse(text)
    line = source_lines(module)[finding.file, finding.line]
    loads = [access for access in line.accesses if access.dots]
    if any(load.scatter for load in loads):
        return
    names = dict(enumerate(value.name for value in next(module.kernel().blocks()).arguments))
    names.update(enumerate(_ARGUMENT.findall(row.specialization or "")))
    positions = sorted({position for load in loads for position in load.arguments})
    marked, has_casts = assume_divisible(module, positions)
    unaligned = [names[at] for at in marked] + ["each pointer made from a number"] * has_casts
    aligned = f"make {', '.join(unaligned)} divisible by 16, and say so with tl.multiple_of"
    if unaligned:
        yield _Change(aligned, str(module))
    if integers := assume_constant(module, positions):
        fixed = f"pass {', '.join(names[at] for at in integers)} as tl.constexpr"
        yield _Change(f"{fixed}, and {aligned}" if unaligned else fixed, str(module))


def _changes(trials: Trials, row: Row, finding: PerformanceFinding) -> Iterator[_Change]:
    text, warps = ir_files.text_of(trials.job.path), row.requested_warps or 1
    if finding.kind == "no-dpas" and can_use_dpas(require_device(row.device)):
        UseTf32().run(module := parse(text))
        if (rounded := str(module)) != text:
            yield _Change('pass input_precision="tf32", which keeps 10 bits of mantissa', rounded)
    elif finding.kind == "no-block-io":
        yield from _address_changes(text, row, finding)
    elif finding.kind in ("low-occupancy", "barrier-in-loop", "layout-change"):
        lacks_occupancy = finding.kind == "low-occupancy"
        if lacks_occupancy and (trials.num_stages or 1) > 1:
            yield _Change("pass num_stages=1", text, {"num_stages": 1})
        if not trials.fixed_warps() and (count := 2 * warps if lacks_occupancy else 1) != warps:
            condition = ", if no two arguments overlap" if trials.dependence else ""
            yield _Change(f"pass num_warps={count}{condition}", text, {"num_warps": count})


def _outcome(job: Job, change: _Change) -> Row | None:
    with tempfile.TemporaryDirectory(prefix="triton-grf-") as folder, throwaway_cache():
        path = Path(folder, "kernel.ttir")
        path.write_text(change.ttir, encoding="utf-8")
        changed = replace(job, path=str(path), options={**job.options, **change.options})
        compiled = decide(changed)
        return None if compiled.row.error else examined(changed, compiled)


def with_checked_advice(row: Row, trials: Trials) -> Row:
    """A change is advised if it removes the finding, and adds no spill."""
    outcomes: dict[str, Row | None] = {}

    def checked(finding: PerformanceFinding) -> PerformanceFinding:
        for change in _changes(trials, row, finding):
            if change.advice not in outcomes:
                outcomes[change.advice] = _outcome(trials.job, change)
            after = outcomes[change.advice]
            if after is None or (after.spill_bytes or 0) > (row.spill_bytes or 0):
                continue
            left = {(other.kind, other.file, other.line) for other in after.findings or ()}
            if (finding.kind, finding.file, finding.line) not in left:
                return msgspec.structs.replace(finding, advice=change.advice, checked=True)
        return finding

    return replace(row, findings=list(map(checked, row.findings or ())))
