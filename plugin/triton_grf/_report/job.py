"""The unit of a report's work: one kernel, in one specialisation and config, for one device."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from .._core.record import Decision

# A decision record, with the report's own keys added. docs/report.md lists them.
Row = dict[str, Any]


@dataclass(frozen=True)
class Job:
    name: str
    device: str
    kind: Literal["ttir", "ttgir", "spv"]
    path: str
    # Triton's compile options; for SPIR-V, `build_flags` and `large_grf` alone.
    options: dict[str, Any] = field(default_factory=dict)
    # Copied into the row: `specialization`, `constants`, `config`, `source` and `inductor`.
    labels: dict[str, Any] = field(default_factory=dict)
    # Set when Triton's front end has already rejected the kernel.
    error: str | None = None


@dataclass(frozen=True)
class Wishes:
    """What is wanted for each job, beyond its decision."""

    save_folder: Path | None = None
    explain: Literal["none", "spills", "all"] = "none"
    sweep: bool = False
    # The estimate for every kernel, and not only for those that are explained.
    pressure: bool = False


def failed_row(job: Job, policy: str, error: str) -> Row:
    decision = Decision(
        job.name,
        job.device,
        policy,
        "it did not compile",
        num_warps=job.options.get("num_warps"),
        error=error,
    )
    return {**decision.to_json(), **job.labels}


def config_text(options: dict[str, Any]) -> str:
    """The options that a launch or an autotuner sets, as they identify a kernel across runs."""
    names = ("num_warps", "num_stages", "large_grf")
    return ", ".join(f"{name}={options[name]}" for name in names if options.get(name) is not None)
