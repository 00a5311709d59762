"""The row of a kernel on NVIDIA's or AMD's GPU: one build, by that vendor's compiler."""

from __future__ import annotations

import time

from ..._core.record import Build
from ..._core.vendors import OtherGpu
from .. import ir_files
from ..model.job import Job
from ..model.row import Row
from .trials import Trials

_POLICY = "stock"
_COMPILERS = {"cuda": "ptxas", "hip": "LLVM"}


def row_for(job: Job, gpu: OtherGpu) -> Row:
    """`spill_bytes` is for a whole warp, as on Intel's GPUs; `grf` counts registers per lane."""
    if job.error is not None or job.kind == "spv":
        error = job.error or f"SPIR-V does not build for {gpu.name}: give a script or TTIR"
        return job.failed(_POLICY, error)
    ir_files.require_triton([gpu.name])
    start = time.perf_counter()
    trial = Trials(job, None).build(None, None)
    seconds = round(time.perf_counter() - start, 6)
    if trial.error is not None:
        return job.failed(_POLICY, trial.error)
    per_lane = (trial.spill_bytes or 0) // gpu.lanes
    compiler = _COMPILERS[gpu.backend]
    spilled = f" and spilled {per_lane:,} B" if per_lane else ""
    return Row(
        job.name,
        gpu.name,
        _POLICY,
        f"{compiler} used {trial.grf} registers{spilled} per lane",
        simd=gpu.lanes,
        grf=trial.grf,
        num_warps=trial.num_warps,
        spill_bytes=trial.spill_bytes,
        build_seconds=seconds,
        builds=[
            Build("default", trial.num_warps, seconds, trial.grf, trial.spill_bytes, simd=gpu.lanes)
        ],
        compiler=f"{compiler} of Triton {ir_files.triton_version([gpu.name])}",
        spill_bytes_per_lane=per_lane,
    )
