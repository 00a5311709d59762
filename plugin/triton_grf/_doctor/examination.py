"""Runs all the doctor's checks, and renders the results as text and as JSON."""

from __future__ import annotations

import json
import sys
from dataclasses import asdict, dataclass

from .._compat.packages import folder_of
from .._core.record import SCHEMA
from .._native.ocloc import Ocloc, as_typed
from .._version import __version__
from . import bundles, compilers, gpu, packages
from .diagnosis import Diagnosis


@dataclass(frozen=True)
class Examination:
    diagnoses: list[Diagnosis]
    ocloc: Ocloc | None

    @property
    def has_problem(self) -> bool:
        return any(diagnosis.status == "problem" for diagnosis in self.diagnoses)

    def as_json(self) -> str:
        report = {
            "schema": SCHEMA,
            "version": __version__,
            "ocloc": self.ocloc and self.ocloc.command,
            "findings": [asdict(diagnosis) for diagnosis in self.diagnoses],
        }
        return json.dumps(report, indent=1)

    def as_text(self) -> str:
        lines = [f"triton-grf {__version__} in {sys.executable}"]
        for diagnosis in self.diagnoses:
            lines.append(f"{diagnosis.status:8}{diagnosis.subject:12}{diagnosis.found}")
            if diagnosis.fix:
                lines.append(f"{'':20}fix: {diagnosis.fix}")
        if self.ocloc is not None and self.ocloc.loader:
            lines.append(f"\nTo start that ocloc yourself:\n  {as_typed(self.ocloc.command)}")
        return "\n".join(lines)


def examine() -> Examination:
    gpus, gpu_diagnoses = gpu.examine()
    triton = packages.triton(has_gpu=bool(gpus))
    torch, torch_sees_gpu = packages.torch(has_gpu=bool(gpus))
    diagnoses = [packages.policy(), packages.activation(), triton, torch, packages.extension()]
    if "problem" not in (triton.status, torch.status):
        diagnoses.append(packages.contract())
    diagnoses += gpu_diagnoses
    if triton.status == "ok" and (gpus or torch_sees_gpu):
        diagnoses += gpu.examine_launching(torch_sees_gpu)
    diagnoses += compilers.examine(gpus)
    diagnoses += bundles.examine(torch_sees_gpu)
    if not torch_sees_gpu:
        diagnoses.append(packages.cpu_device())
    if not torch_sees_gpu and torch.status != "problem" and folder_of("torch"):
        diagnoses.append(packages.simulated_gpu(has_gpu=bool(gpus)))
    return Examination(diagnoses, compilers.best_ocloc(gpus))
