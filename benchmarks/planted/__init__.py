"""Kernels with one planted bug each, for `triton-grf run --check`. The labels are model-labelled.

Each kernel takes `bug`, and is correct when that is 0. A comment `# finds KIND ARGUMENT` is on the
line where the bug must be reported.
"""

from . import blocks, bounds, programs, warps
from ._case import CASES, Case

__all__ = ["CASES", "Case", "blocks", "bounds", "programs", "warps"]
