"""Changes that might remove a finding. Each is really compiled, on a copy of the kernel's IR."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import msgspec

from triton_grf_passes import Pass, parse
from triton_grf_passes.analysis.source_ops import Access, source_lines
from triton_grf_passes.transforms.precision import UseTf32
from triton_grf_passes.transforms.specialize import assume_constant, assume_divisible
from triton_grf_passes.transforms.stand_ins import LoadTilesAsBlocks, NarrowDivisions, WidenAtomics

from ...._compat.offline import tunables
from ...._core.devices import require_device
from ... import ir_files
from ...build.changes import Change, Changes
from ...build.decide import Compiled
from ...build.trials import Trials
from ...formatting import size_text
from ...model.details import PerformanceFinding
from ...model.job import Job
from ...model.row import Row
from ..moves import host_descriptor_synthesis
from .findings import CANNOT_IMPROVE, can_use_dpas, find
from .machine_code import read_machine_code

_ARGUMENT = re.compile(r"(\w+): ")


class _Remedy(NamedTuple):
    advice: str
    change: Change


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


def _rewritten(advice: str, ttir: str, rewrite: Pass) -> Iterator[_Remedy]:
    rewrite.run(module := parse(ttir))
    if (text := str(module)) != ttir:
        yield _Remedy(advice, Change(ttir=text))


def _unit_strides(changes: Changes, row: Row, positions: set[int]) -> Iterator[_Remedy]:
    """For arguments that are 1, which Triton compiles in unless the kernel prevents it."""
    source = changes.saved_source
    if source is None:
        return
    names = dict(enumerate(_ARGUMENT.findall(row.specialization or "")))
    # Tuples and descriptors become several parameters, and then no position is sure.
    is_flat = not source.has_host_descriptors and all(
        type(t) is str for t in source.signature.values()
    )
    used = {names.get(position) for position in positions}
    units = {k: why for k, why in source.unit_arguments.items() if k in used or not is_flat}
    edits = (
        f"remove `{why}` from {', '.join(name for name in units if units[name] == why)}"
        for why in dict.fromkeys(units.values())
    )
    if units:
        advice = f"{' and '.join(edits)}, so that Triton sees a stride of 1"
        yield _Remedy(advice, Change(constants=dict.fromkeys(units, 1)))


def _for_block_loads(
    ttir: str, row: Row, loads: list[Access], finding: PerformanceFinding
) -> Iterator[_Remedy]:
    module = parse(ttir)
    names = dict(enumerate(value.name for value in next(module.kernel().blocks()).arguments))
    names.update(enumerate(_ARGUMENT.findall(row.specialization or "")))
    positions = sorted({position for load in loads for position in load.arguments})
    marked, has_casts = assume_divisible(module, positions)
    unaligned = [names[at] for at in marked] + ["each pointer made from a number"] * has_casts
    aligned = f"make {', '.join(unaligned)} divisible by 16, and say so with tl.multiple_of"
    if unaligned:
        yield _Remedy(aligned, Change(ttir=str(module)))
    if any(load.by_pointers or load.rank > 2 for load in loads):
        advice = f"{finding.advice}; its base and row stride must be multiples of 16 bytes"
        # Triton parses only one of these.
        for syntax in tunables.tile_syntaxes():
            yield from _rewritten(advice, ttir, LoadTilesAsBlocks(syntax))
    if integers := assume_constant(module, positions):
        fixed = f"pass {', '.join(names[at] for at in integers)} as tl.constexpr"
        yield _Remedy(f"{fixed}, and {aligned}" if unaligned else fixed, Change(ttir=str(module)))


def _for_accesses(changes: Changes, row: Row, finding: PerformanceFinding) -> Iterator[_Remedy]:
    ttir = ir_files.text_of(changes.job.path)
    accesses = source_lines(parse(ttir))[finding.file, finding.line].accesses
    if synthesis := host_descriptor_synthesis(changes):
        yield _Remedy(f"set {', '.join(synthesis.variables)}=1", synthesis)
    yield from _unit_strides(changes, row, {at for each in accesses for at in each.arguments})
    loads = [access for access in accesses if access.dots]
    if finding.kind == "no-block-io" and not any(load.scatter for load in loads):
        yield from _for_block_loads(ttir, row, loads, finding)


def _remedies(
    trials: Trials, changes: Changes, row: Row, finding: PerformanceFinding
) -> Iterator[_Remedy]:
    ttir, warps = ir_files.text_of(trials.job.path), row.requested_warps or 1
    if finding.kind == "no-dpas" and can_use_dpas(require_device(row.device)):
        advice = 'pass input_precision="tf32", which keeps 10 bits of mantissa'
        yield from _rewritten(advice, ttir, UseTf32())
    elif finding.kind in ("no-block-io", "scattered-access"):
        yield from _for_accesses(changes, row, finding)
    elif finding.kind == "atomic-loop":
        yield from _rewritten(finding.advice, ttir, WidenAtomics())
    elif finding.kind == "emulated-division":
        yield from _rewritten("divide in tl.int32, if the values fit", ttir, NarrowDivisions())
    elif finding.kind in ("low-occupancy", "barrier-in-loop", "layout-change"):
        lacks_occupancy = finding.kind == "low-occupancy"
        if lacks_occupancy and (trials.num_stages or 1) > 1:
            yield _Remedy("pass num_stages=1", Change({"num_stages": 1}))
        if not trials.fixed_warps() and (count := 2 * warps if lacks_occupancy else 1) != warps:
            condition = ", if no two arguments overlap" if trials.dependence else ""
            yield _Remedy(f"pass num_warps={count}{condition}", Change({"num_warps": count}))


def _outcome(changes: Changes, change: Change) -> Row | None:
    with changes.compiled(change) as result:
        return examined(*result) if result and not result[1].row.error else None


def with_checked_advice(row: Row, trials: Trials, changes: Changes) -> Row:
    """A change is advised as checked if it removes the finding, and adds no spill."""
    outcomes: dict[str, Row | None] = {}

    def checked(finding: PerformanceFinding) -> PerformanceFinding:
        best, place = finding, (finding.kind, finding.file, finding.line)
        for advice, change in _remedies(trials, changes, row, finding):
            if (key := repr(change)) not in outcomes:
                outcomes[key] = _outcome(changes, change)
            if (after := outcomes[key]) is None:
                continue
            if place in {(other.kind, other.file, other.line) for other in after.findings or ()}:
                if best is finding and advice.startswith(finding.advice):
                    cause = f"{CANNOT_IMPROVE}: it stays if you {finding.advice}"
                    best = msgspec.structs.replace(finding, advice=cause, can_improve=False)
            elif (after.spill_bytes or 0) <= (row.spill_bytes or 0):
                return msgspec.structs.replace(finding, advice=advice, checked=True)
            elif finding.kind in ("no-block-io", "scattered-access"):
                spills = (
                    f"{advice}; as it stands, the kernel then spills {size_text(after.spill_bytes)}"
                )
                best = msgspec.structs.replace(finding, advice=spills)
        return best

    if row.is_generated:
        return row
    findings = (checked(each) if each.can_improve else each for each in row.findings or ())
    return replace(row, findings=list(findings))
