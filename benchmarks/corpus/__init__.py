"""The kernels that the build-time benchmark compiles."""

import json
from pathlib import Path

from . import attention, block_io, experts, inductor, losses, matmuls, norms, pointwise, scans
from ._case import Case

_WRITTEN = (norms, pointwise, matmuls, block_io, experts, scans, losses, attention)


def written_cases() -> list[Case]:
    return [case for family in _WRITTEN for case in family.cases()]


def benchmark_cases(cache: Path) -> list[Case]:
    """The same on every run. Inductor's output is kept in `cache`."""
    return [*written_cases(), *inductor.cases(cache)]


def cases_in(triton_cache: Path) -> list[Case]:
    """The kernels that any program has left in a Triton cache folder."""
    cases = []
    for path in sorted(triton_cache.rglob("*.ttir")):
        metadata = json.loads(path.with_suffix(".json").read_text())
        options = {key: metadata[key] for key in ("num_warps", "num_stages")}
        cases.append(Case("outside", f"{path.stem}-{path.parent.name[:8]}", str(path), options))
    return cases
