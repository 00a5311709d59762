"""What decides a kernel's binary besides the kernel and its options: the stuff of cache keys."""

from __future__ import annotations

from .._core.settings import policy_table, predicts
from .._version import __version__
from .locate import candidates, objection
from .ocloc import probe


def _compilers() -> str:
    """The versions of every compiler that a build may go to."""
    usable = [ocloc for ocloc in candidates() if objection(ocloc, None) is None]
    return "; ".join(str(probe(ocloc)) for ocloc in usable) or "no ocloc"


def cache_identity() -> str:
    return f"triton-grf {__version__}; {policy_table()}; predict={predicts()}; {_compilers()}"
