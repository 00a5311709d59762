"""The whole examination, as text and as JSON."""

from __future__ import annotations

import json
import sys
from dataclasses import asdict, dataclass

from .._compat.packages import folder_of
from .._core.record import SCHEMA
from .._native.ocloc import Ocloc, as_typed
from .._version import __version__
from . import compilers, gpu, packages
from .finding import Finding


@dataclass(frozen=True)
class Examination:
    findings: list[Finding]
    ocloc: Ocloc | None

    @property
    def has_problem(self) -> bool:
        return any(finding.status == "problem" for finding in self.findings)

    def as_json(self) -> str:
        report = {
            "schema": SCHEMA,
            "version": __version__,
            "ocloc": self.ocloc and self.ocloc.command,
            "findings": [asdict(finding) for finding in self.findings],
        }
        return json.dumps(report, indent=1)

    def as_text(self) -> str:
        lines = [f"triton-grf {__version__} in {sys.executable}"]
        for finding in self.findings:
            lines.append(f"{finding.status:8}{finding.subject:12}{finding.found}")
            if finding.fix:
                lines.append(f"{'':20}fix: {finding.fix}")
        if self.ocloc is not None and self.ocloc.loader:
            lines.append(f"\nTo start that ocloc yourself:\n  {as_typed(self.ocloc.command)}")
        return "\n".join(lines)


def examine() -> Examination:
    gpus, gpu_findings = gpu.examine()
    triton = packages.triton(has_gpu=bool(gpus))
    torch, torch_sees_gpu = packages.torch(has_gpu=bool(gpus))
    findings = [packages.policy(), packages.activation(), triton, torch, packages.extension()]
    if "problem" not in (triton.status, torch.status):
        findings.append(packages.contract())
    findings += gpu_findings
    if triton.status == "ok" and (gpus or torch_sees_gpu):
        findings += gpu.examine_triton_on_it(torch_sees_gpu)
    findings += compilers.examine(gpus)
    if not torch_sees_gpu:
        findings.append(packages.cpu_device())
    if not torch_sees_gpu and torch.status != "problem" and folder_of("torch"):
        findings.append(packages.simulated_gpu(has_gpu=bool(gpus)))
    return Examination(findings, compilers.best_ocloc(gpus))
