"""Compiles one job under the policy and describes the result as a row."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from .. import _log, _settings
from .._conduct import conduct
from .._decide import Case, Keep, Request
from .._devices import require_device
from .._errors import InputError, ToolError
from .._native import builder, zebin
from .._native.locate import require_ocloc
from .._native.ocloc import probe
from .._policy import policy_from_options
from .._record import Build
from .._triton import ir_files, release
from .inputs import read_spirv
from .job import Job, Row, failed_row


@dataclass(frozen=True)
class Wishes:
    """What is wanted for each job, beyond its decision."""

    save_folder: Path | None = None


@dataclass(frozen=True)
class Compiled:
    """The row, and the kept build's artefacts, which are empty if there is none."""

    row: Row
    binary: bytes = b""
    spirv: bytes = b""
    ttgir: str | None = None


def policy_of(job: Job) -> str:
    return job.options.get("large_grf") or str(_settings.policy_table().for_kernel(job.name))


def _compile_spirv(job: Job) -> Compiled:
    module, kernel = read_spirv(Path(job.path))
    device = require_device(job.device)
    explicit = policy_from_options(job.options.get("large_grf"), None)
    case = Case(
        explicit or _settings.policy_table().for_kernel(kernel.name),
        device,
        kernel.num_warps or job.options.get("num_warps"),
        kernel.simd,
        explicit=explicit is not None,
        fixed_warps="SPIR-V is compiled for one warp count",
    )
    binaries = {}

    def build(request: Request) -> Build:
        flags = job.options.get("build_flags") or ""
        record, binaries[request.mode] = builder.build(
            module, device, flags, mode=request.mode, num_warps=request.num_warps
        )
        return record

    outcome = conduct(case, build)
    row = outcome.decision(kernel.name, compiler=str(probe(require_ocloc(device.name)))).to_json()
    _log.publish(row)
    if not isinstance(outcome.verdict, Keep):
        return Compiled(row)
    return Compiled(row, binaries[outcome.verdict.build.mode], module)


def _compile_ir(job: Job) -> Compiled:
    decisions: list[Row] = []
    _log.listeners.append(decisions.append)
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
        _log.listeners.remove(decisions.append)
    row = dict(decisions[-1])
    needed, limit = kernel.metadata.shared, require_device(job.device).shared_memory_bytes
    if needed > limit:
        row["error"] = (
            f"needs {needed:,} bytes of shared memory, and the limit is {limit:,}: use smaller "
            "blocks or fewer stages"
        )
    ttgir = kernel.asm.get("ttgir") or (Path(job.path).read_text() if job.kind == "ttgir" else None)
    spirv = kernel.asm["spv"] if "zebin" in kernel.asm else zebin.embedded_spirv(kernel.kernel)
    return Compiled(row, kernel.kernel, spirv or b"", ttgir)


def compile_job(job: Job) -> Compiled:
    try:
        if job.error is None:
            return _compile_spirv(job) if job.kind == "spv" else _compile_ir(job)
        error = job.error
    except InputError as unreadable:
        error = str(unreadable)
    return Compiled(failed_row(job, policy_of(job), error))


def _save(compiled: Compiled, folder: Path) -> dict[str, str]:
    row = compiled.row
    digest = hashlib.sha256(compiled.spirv + str(row["grf"]).encode()).hexdigest()[:10]
    stem = re.sub(r"[^\w.-]", "_", f"{row['name'][:100]}-{row['device']}-{digest}")
    paths = {"spirv": folder / f"{stem}.spv", "binary": folder / f"{stem}.zebin"}
    try:
        paths["spirv"].write_bytes(compiled.spirv)
        paths["binary"].write_bytes(compiled.binary)
    except OSError as error:
        raise InputError(f"cannot save to {folder}: {error.strerror}") from None
    return {key: str(path) for key, path in paths.items()}


def _with_inductors_verdict(row: Row) -> Row:
    notes = row["inductor"]
    n_spills = release.installed().n_spills(row["spill_bytes"] or 0, row["simd"] or 1)
    threshold = notes.get("spill_threshold")
    return {**notes, "discarded": threshold is not None and n_spills > threshold}


def evaluate(job: Job, wishes: Wishes) -> Row:
    compiled = compile_job(job)
    row = {**compiled.row, **job.labels}
    if row.get("inductor"):
        row["inductor"] = _with_inductors_verdict(row)
    if wishes.save_folder is not None and compiled.binary:
        row.update(_save(compiled, wishes.save_folder))
    return row
