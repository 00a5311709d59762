"""Compiles one job under the policy, and describes the result as a row."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from ..._compat.offline.compiling import compile_file
from ..._compat.triton import release
from ..._compat.triton.passes.diagnostics import diagnosis
from ..._core import events, log, settings
from ..._core.decide import Case, Keep, Request
from ..._core.devices import Device, require_device
from ..._core.errors import InputError, ToolError
from ..._core.policy import PolicyTable, policy_from_options
from ..._core.record import OUT_OF_RESOURCES, Build
from ..._core.run_policy import run_policy
from ..._core.stderr import captured_stderr
from ..._core.vendors import find_other
from ..._native import builder
from ..._native.locate import require_ocloc
from ..._native.ocloc import probe
from .. import ir_files
from ..collect.inputs import read_spirv
from ..model.job import Job
from ..model.row import Row
from . import other_gpus
from .side_compiles import Lowered
from .trials import shared_memory_fault


@dataclass(frozen=True)
class Compiled:
    """The row, and the kept build's artefacts, which are empty if there is none."""

    row: Row
    binary: bytes = b""
    lowered: Lowered | None = None


def policy_of(job: Job, table: PolicyTable) -> str:
    return job.options.get("large_grf") or str(table.for_kernel(job.name))


def _failed(job: Job, error: str) -> Compiled:
    return Compiled(job.failed(policy_of(job, settings.policy_table()), error))


def _compile_spirv(job: Job) -> Compiled:
    module, kernel = read_spirv(Path(job.path))
    device = require_device(job.device)
    explicit = policy_from_options(job.options.get("large_grf"), None)
    case = Case(
        explicit or settings.policy_table().for_kernel(kernel.name),
        device,
        kernel.num_warps or job.options.get("num_warps"),
        kernel.simd,
        explicit=explicit is not None,
        fixed_warps="SPIR-V is compiled for one warp count",
    )
    binaries = {}
    lowered = Lowered(module, kernel.simd, job.options.get("build_flags") or "")

    def build(request: Request) -> Build:
        record, binaries[request.mode] = builder.build(
            module, device, lowered.flags, mode=request.mode, num_warps=request.num_warps
        )
        return record

    outcome = run_policy(case, build)
    compiler = str(probe(require_ocloc(device.name)))
    decision = outcome.decision(kernel.name, compiler=compiler).to_json()
    log.publish(decision)
    kept = binaries[outcome.verdict.build.mode] if isinstance(outcome.verdict, Keep) else b""
    return Compiled(Row.from_json(decision), kept, lowered)


def _warps_fault(row: Row, device: Device) -> str | None:
    if not (row.grf and row.simd and row.num_warps):
        return None
    limit = device.max_warps(row.grf, row.simd)
    if row.num_warps <= limit:
        return None
    return f"has {row.num_warps} warps, and a work-group at SIMD{row.simd} holds {limit}"


def _compile_ir(job: Job) -> Compiled:
    device = require_device(job.device)
    try:
        with events.decision_made.collected() as decisions, captured_stderr() as printed:
            made = compile_file(job.path, device, job.options)
    except ToolError:
        raise
    except Exception as error:  # one kernel's failure is a row of the report
        if decisions:
            return Compiled(Row.from_json(decisions[-1]))
        causes = [*diagnosis("".join(printed)), ir_files.describe(error)]
        return _failed(job, "\n".join(causes))
    row = Row.from_json(decisions[-1])
    if fault := shared_memory_fault(made.shared_bytes, device) or _warps_fault(row, device):
        row = replace(row, error=fault, reason=OUT_OF_RESOURCES)
    return Compiled(row, made.binary, Lowered.of(made))


def _compile(job: Job) -> Compiled:
    if gpu := find_other(job.device):
        return Compiled(other_gpus.row_for(job, gpu))
    if job.error is not None:
        return _failed(job, job.error)
    try:
        return _compile_spirv(job) if job.kind == "spv" else _compile_ir(job)
    except InputError as unreadable:
        return _failed(job, str(unreadable))


def _saved(row: Row, compiled: Compiled, folder: Path) -> Row:
    spirv = compiled.lowered.spirv if compiled.lowered else b""
    digest = hashlib.sha256(spirv + str(row.grf).encode()).hexdigest()[:10]
    stem = folder / re.sub(r"[^\w.-]", "_", f"{row.name[:100]}-{row.device}-{digest}")
    try:
        Path(f"{stem}.spv").write_bytes(spirv)
        Path(f"{stem}.zebin").write_bytes(compiled.binary)
    except OSError as error:
        raise InputError(f"cannot save to {folder}: {error.strerror}") from None
    return replace(row, spirv=f"{stem}.spv", binary=f"{stem}.zebin")


def decide(job: Job, save_folder: Path | None = None) -> Compiled:
    compiled = _compile(job)
    version = None if job.kind == "spv" else ir_files.triton_version([job.device])
    row = replace(compiled.row, triton=version, **vars(job.labels))
    skipped = list(dict.fromkeys([*job.skipped_passes, *row.skipped_passes]))
    row = replace(row, skipped_passes=skipped, workarounds=job.workarounds + row.workarounds)
    if row.inductor and not find_other(job.device):
        n_spills = release.installed().n_spills(row.spill_bytes or 0, row.simd or 1)
        threshold = row.inductor.spill_threshold
        discarded = threshold is not None and n_spills > threshold
        row = replace(row, inductor=msgspec.structs.replace(row.inductor, discarded=discarded))
    if save_folder is not None and compiled.binary:
        row = _saved(row, compiled, save_folder)
    return replace(compiled, row=row)
