"""Compiles one job under the policy and describes the result as a row."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..._core import log, settings
from ..._core.conduct import conduct
from ..._core.decide import Case, Keep, Request
from ..._core.devices import Device, require_device
from ..._core.errors import InputError, ToolError
from ..._core.policy import policy_from_options
from ..._core.record import OUT_OF_RESOURCES, Build
from ..._native import builder, zebin
from ..._native.locate import require_ocloc
from ..._native.ocloc import probe
from ..._offline.vendors import find_other
from ..._triton import release
from .. import ir_files
from ..collect.inputs import read_spirv
from ..explain import details
from ..job import Job, Row, Wishes, failed_row
from . import other_gpus
from .side_compiles import Lowered
from .trials import shared_memory_fault


@dataclass(frozen=True)
class Compiled:
    """The row, and the kept build's artefacts, which are empty if there is none."""

    row: Row
    binary: bytes = b""
    lowered: Lowered | None = None


def policy_of(job: Job) -> str:
    return job.options.get("large_grf") or str(settings.policy_table().for_kernel(job.name))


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

    outcome = conduct(case, build)
    row = outcome.decision(kernel.name, compiler=str(probe(require_ocloc(device.name)))).to_json()
    log.publish(row)
    if not isinstance(outcome.verdict, Keep):
        return Compiled(row, lowered=lowered)
    return Compiled(row, binaries[outcome.verdict.build.mode], lowered)


def _warps_fault(row: Row, device: Device) -> str | None:
    limit = device.max_warps(row["grf"], row["simd"])
    if row["num_warps"] <= limit:
        return None
    return f"has {row['num_warps']} warps, and a work-group at SIMD{row['simd']} holds {limit}"


def _compile_ir(job: Job) -> Compiled:
    decisions: list[Row] = []
    log.listeners.append(decisions.append)
    try:
        with ir_files.diagnostics() as errors:
            kernel = ir_files.compile_file(job.path, job.device, job.options)
    except ToolError:
        raise
    except Exception as error:  # one kernel's failure is a row of the report
        if decisions:
            return Compiled(decisions[-1])
        causes = [*(message for _, message in errors[:1]), ir_files.describe(error)]
        return Compiled(failed_row(job, policy_of(job), "\n".join(causes)))
    finally:
        log.listeners.remove(decisions.append)
    row = dict(decisions[-1])
    device = require_device(job.device)
    if fault := shared_memory_fault(kernel.metadata.shared, device) or _warps_fault(row, device):
        row.update(error=fault, reason=OUT_OF_RESOURCES)
    spirv = kernel.asm["spv"] if "zebin" in kernel.asm else zebin.embedded_spirv(kernel.kernel)
    return Compiled(row, kernel.kernel, Lowered.of_kernel(kernel, spirv or b"", job.path))


def compile_job(job: Job) -> Compiled:
    if gpu := find_other(job.device):
        return Compiled(other_gpus.row_for(job, gpu))
    try:
        if job.error is None:
            return _compile_spirv(job) if job.kind == "spv" else _compile_ir(job)
        error = job.error
    except InputError as unreadable:
        error = str(unreadable)
    return Compiled(failed_row(job, policy_of(job), error))


def _save(compiled: Compiled, folder: Path) -> dict[str, str]:
    row, spirv = compiled.row, compiled.lowered.spirv if compiled.lowered else b""
    digest = hashlib.sha256(spirv + str(row["grf"]).encode()).hexdigest()[:10]
    stem = re.sub(r"[^\w.-]", "_", f"{row['name'][:100]}-{row['device']}-{digest}")
    paths = {"spirv": folder / f"{stem}.spv", "binary": folder / f"{stem}.zebin"}
    try:
        paths["spirv"].write_bytes(spirv)
        paths["binary"].write_bytes(compiled.binary)
    except OSError as error:
        raise InputError(f"cannot save to {folder}: {error.strerror}") from None
    return {key: str(path) for key, path in paths.items()}


def _with_inductors_verdict(row: Row) -> Row:
    notes = row["inductor"]
    n_spills = release.installed().n_spills(row["spill_bytes"] or 0, row["simd"] or 1)
    threshold = notes.get("spill_threshold")
    return {**notes, "discarded": threshold is not None and n_spills > threshold}


def evaluate(job: Job, wishes: Wishes, on_decision: Callable[[Row], object] | None = None) -> Row:
    """`on_decision` gets the row before the extra compiles, any of which could crash Triton."""
    compiled = compile_job(job)
    row = {**compiled.row, **job.labels}
    if row.get("inductor") and not find_other(job.device):
        row["inductor"] = _with_inductors_verdict(row)
    if wishes.save_folder is not None and compiled.binary:
        row.update(_save(compiled, wishes.save_folder))
    if on_decision is not None:
        on_decision(row)
    return {**row, **details.details_of(job, row, compiled.lowered, wishes)}
