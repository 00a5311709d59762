"""The unit of a report's work: one kernel, in one specialisation and config, for one device."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from triton_grf_passes.analysis.workload import Workload

from ..._compat.capture.configs import ConfigText
from ..._core.record import Workaround
from .row import Labels, Row

DEFAULT_ADVICE_BUILDS = 32


@dataclass(frozen=True)
class Contest:
    """The launch in which an autotuner's config competes, and the work that it does there."""

    launch: str
    workload: Workload
    # Those of the card that the program was given.
    xe_cores: int | None


@dataclass(frozen=True)
class Job:
    name: str
    device: str
    kind: Literal["ttir", "ttgir", "spv"]
    path: str
    # Triton's compile options; for SPIR-V, `build_flags` and `large_grf` alone.
    options: dict[str, Any] = field(default_factory=dict)
    labels: Labels = field(default_factory=Labels)
    # Set when Triton's front end has already rejected the kernel.
    error: str | None = None
    # Those of the stage that made the TTIR.
    skipped_passes: list[str] = field(default_factory=list)
    workarounds: list[Workaround] = field(default_factory=list)
    # Where the program saved the kernel's source, and will save its first launch if it spills.
    source_path: str | None = field(default=None, repr=False)
    launch_path: str | None = field(default=None, repr=False)
    tuned_config: ConfigText | None = field(default=None, repr=False)
    contest: Contest | None = field(default=None, repr=False)

    def discard_launch(self) -> None:
        if self.launch_path:
            Path(self.launch_path).unlink(missing_ok=True)

    def failed(self, policy: str, error: str) -> Row:
        return Row(
            self.name,
            self.device,
            policy,
            "it did not compile",
            num_warps=self.options.get("num_warps"),
            error=error,
            findings=[],
            **vars(self.labels),
        )


@dataclass(frozen=True)
class AnalysisOptions:
    """The work to do for each job after its GRF mode is decided."""

    save_folder: Path | None = None
    explain: Literal["none", "spills", "all"] = "none"
    sweep: bool = False
    # Estimate the register pressure of every kernel, and not only of those that are explained.
    pressure: bool = False
    # The most builds that the search for one kernel's advice makes.
    advice_builds: int = DEFAULT_ADVICE_BUILDS


def config_text(options: dict[str, Any]) -> str:
    """The options that a launch or an autotuner sets, as they identify a kernel across runs."""
    names = ("num_warps", "num_stages", "large_grf", "skip_passes")
    return ", ".join(f"{name}={options[name]}" for name in names if options.get(name) is not None)
