"""Builds a bundle's SPIR-V with this machine's ocloc, where the driver cannot take its binary."""

from __future__ import annotations

from typing import Any

from ...._core.decide import Keep, Request
from ...._core.flags import with_mode
from ...._core.record import Build
from ...._core.run_policy import run_policy
from ...._core.search_cache import get_or_compute
from ...._native import builder
from ...._native.locate import require_ocloc
from ...._native.ocloc import probe
from .. import release
from ..architecture import identify
from ..load.deferred import read_deferred
from ..metadata import DECISION_KEY


def build_natively(metadata: Any, spirv: bytes) -> tuple[bytes, dict[str, Any]]:
    """`metadata` is that of a deferred build. Returns the binary and the metadata's changes."""
    (deferred, case), arch = read_deferred(metadata), identify("", metadata.target.arch)[1]
    compiler, binaries = probe(require_ocloc(arch, for_gpu=True)), dict[Build, bytes]()

    def build(request: Request) -> Build:
        how: dict[str, Any] = {"mode": request.mode, "num_warps": request.num_warps, "arch": arch}
        (record, binary), _ = get_or_compute(
            ("prebuilt", spirv, metadata.build_flags, *how.values()),
            lambda: builder.build(spirv, case.device, metadata.build_flags, **how),
            keep=lambda result: not result[0].interrupted,
        )
        binaries[record] = binary
        return record

    outcome = run_policy(case, build)
    if not isinstance(outcome.verdict, Keep):
        raise release.exception_for(metadata.name, outcome.verdict)
    decision = outcome.decision(
        metadata.name,
        builds=[*deferred.trials, *outcome.builds],
        compiler=str(compiler),
        skipped_passes=deferred.skipped_passes,
        workarounds=deferred.workarounds,
    )
    flags = with_mode(metadata.build_flags, (kept := outcome.verdict.build).mode)
    return binaries[kept], {"build_flags": flags, DECISION_KEY: decision.to_json()}
