"""The kernels that the build-time benchmark compiles."""

from pathlib import Path

from . import attention, inductor, losses, matmuls, norms, pointwise, scans
from ._case import Case

# The forecast's constants were fitted to these families. The others only ever judge it.
CALIBRATION_FAMILIES = ("norms", "pointwise", "matmuls", "scans")


def all_cases(cache: Path) -> list[Case]:
    """The whole corpus, the same on every run. Inductor's output is kept in `cache`."""
    written = (norms, losses, pointwise, scans, matmuls, attention)
    return [*(case for family in written for case in family.cases()), *inductor.cases(cache)]
