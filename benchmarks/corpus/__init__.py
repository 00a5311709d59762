"""The kernels that the build-time benchmark compiles."""

import json
from pathlib import Path

from . import attention, block_io, experts, inductor, losses, matmuls, norms, pointwise, scans
from ._case import Case

# The forecast's constants are fitted to these families alone.
_CALIBRATION = (norms, pointwise, matmuls, scans, block_io, experts)
CALIBRATION_FAMILIES = tuple(family.__name__.rpartition(".")[2] for family in _CALIBRATION)


def calibration_cases() -> list[Case]:
    return [case for family in _CALIBRATION for case in family.cases()]


def benchmark_cases(cache: Path) -> list[Case]:
    """The same on every run. Inductor's output is kept in `cache`."""
    cases = [*calibration_cases(), *losses.cases(), *attention.cases(), *inductor.cases(cache)]
    return [case for case in cases if not case.is_spare]


def cases_in(triton_cache: Path) -> list[Case]:
    """The kernels that any program has left in a Triton cache folder."""
    cases = []
    for path in sorted(triton_cache.rglob("*.ttir")):
        metadata = json.loads(path.with_suffix(".json").read_text())
        options = {key: metadata[key] for key in ("num_warps", "num_stages")}
        cases.append(Case("outside", f"{path.stem}-{path.parent.name[:8]}", str(path), options))
    return cases
