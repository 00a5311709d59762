"""Changes that might remove a finding. Each is really compiled, on a copy of the kernel's IR."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from triton_grf_passes import Value

from ...._core.devices import require_device
from ... import ir_files
from ...build.decide import Compiled, decide
from ...build.side_compiles import throwaway_cache
from ...build.trials import Trials
from ...model.details import Finding
from ...model.job import Job
from ...model.row import Row
from ..debug_info import Location
from .findings import can_use_dpas, find
from .machine_code import read_machine_code
from .source_ops import SourceLine, SourceOps

_FLOAT_DOT = re.compile(r"(tt\.dot %\S+, %\S+, %[^\s,]+)(?:, inputPrecision = \w+)?(.*xf32> \* )")
_HINT = "tt.divisibility = 16 : i32"
# Stands for any row stride that a block load can take.
_SOME_STRIDE = 4096
_ARGUMENT = re.compile(r"(\w+): ")


@dataclass(frozen=True)
class _Change:
    advice: str
    ttir: str
    options: dict[str, Any] = field(default_factory=dict)


def examined(job: Job, compiled: Compiled) -> Row:
    """The row with its `machine_code` and its `findings`, whose advice is not yet checked."""
    asked: dict[Location, SourceLine] = {}
    if job.kind != "spv" and compiled.lowered:
        ops = SourceOps(ir_files.text_of(job.path))
        ops.note_layouts(compiled.lowered.ttgir or "", bool(compiled.row.has_dpas))
        asked = dict(ops.lines)
    code = read_machine_code(compiled, asked)
    return replace(compiled.row, machine_code=code, findings=find(compiled.row, code, asked))


def _declaration(value: Value) -> str:
    return rf"{re.escape(value.name)}: {re.escape(value.type.element)}"


def _address_changes(text: str, row: Row, finding: Finding) -> Iterator[_Change]:
    ops = SourceOps(text)
    accesses = [access for access in ops.lines[finding.file, finding.line].accesses if access.dots]
    if any(access.scatter for access in accesses):
        return
    arguments = next(ops.module.kernel().blocks()).arguments
    names = dict(zip(arguments, _ARGUMENT.findall(row.specialization or ""), strict=False))
    roots = {root for access in accesses for root in access.roots}
    used = [value for value in arguments if value in roots]
    hinted, unaligned = text, []
    for value in used:
        hinted, count = re.subn(
            rf"({_declaration(value)})(?! \{{)", rf"\1 {{{_HINT}}}", hinted, count=1
        )
        unaligned += [names.get(value, value.name)] * count
    hinted, count = re.subn(
        r"(tt\.int_to_ptr %\S+) :", r"\1 {tt.divisibility = dense<16> : tensor<1xi32>} :", hinted
    )
    unaligned += ["each pointer made from a number"] * bool(count)
    aligned = f"make {', '.join(unaligned)} divisible by 16, and say so with tl.multiple_of"
    if unaligned:
        yield _Change(aligned, hinted)
    if numbers := [value for value in used if value.type.element in ("i32", "i64")]:
        start = hinted.index("\n", hinted.index("tt.func public"))
        head, body = hinted[:start], hinted[start:]
        for index, value in enumerate(numbers):
            body = re.sub(rf"{re.escape(value.name)}(?![\w.$-])", f"%grf.fixed{index}", body)
            body = (
                f"\n%grf.fixed{index} = arith.constant {_SOME_STRIDE} : {value.type.element}{body}"
            )
        fixed = (
            f"pass {', '.join(names.get(value, value.name) for value in numbers)} as tl.constexpr"
        )
        yield _Change(f"{fixed}, and {aligned}" if unaligned else fixed, head + body)


def _changes(trials: Trials, row: Row, finding: Finding) -> Iterator[_Change]:
    text, warps = ir_files.text_of(trials.job.path), row.warps_asked or 1
    if finding.kind == "no-dpas" and can_use_dpas(require_device(row.device)):
        if (rounded := _FLOAT_DOT.sub(r"\1, inputPrecision = tf32\2", text)) != text:
            yield _Change('pass input_precision="tf32", which keeps 10 bits of mantissa', rounded)
    elif finding.kind == "no-block-io":
        yield from _address_changes(text, row, finding)
    elif finding.kind in ("low-occupancy", "barrier-in-loop", "layout-change"):
        is_crowded = finding.kind == "low-occupancy"
        if is_crowded and (trials.num_stages or 1) > 1:
            yield _Change("pass num_stages=1", text, {"num_stages": 1})
        if not trials.fixed_warps() and (count := 2 * warps if is_crowded else 1) != warps:
            proviso = ", if no two arguments overlap" if trials.dependence else ""
            yield _Change(f"pass num_warps={count}{proviso}", text, {"num_warps": count})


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

    def checked(finding: Finding) -> Finding:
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
