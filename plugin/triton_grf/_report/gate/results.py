"""Decides whether one build's result is worse than another's."""

from __future__ import annotations

from collections import Counter

from ..._core.devices import LARGE_GRF, SMALL_GRF, find_device
from ..formatting import size_text
from .kernels import Result

_NO_DPAS, _NO_BLOCK_IO = "no-dpas", "no-block-io"
# The report omits these findings while a kernel has one of the two above, so they are not new.
_MASKED_KINDS = ("layout-change", "barrier-in-loop")

Rank = tuple[int, ...]


def _mode_rank(result: Result, device: str) -> int:
    grf = result.grf or 0
    return (grf > SMALL_GRF) + (grf > LARGE_GRF) if find_device(device) else 0


def rank(result: Result, device: str) -> Rank:
    """A sort key: the lower, the better the result."""
    findings = result.findings or ()
    registers = result.spill_bytes or 0, _mode_rank(result, device)
    lacks = findings.count(_NO_DPAS), findings.count(_NO_BLOCK_IO), -len(result.block_io)
    return result.fails, not result.dpas, *registers, *lacks, len(findings)


def _code_faults(old: Result, new: Result) -> list[str]:
    before, after = Counter(old.findings), Counter(new.findings)
    gained, faults = after - before, []
    if old.dpas and new.dpas is False:
        # Whatever else has changed follows from that.
        return []
    if before[_NO_DPAS] > after[_NO_DPAS]:
        del gained[_NO_BLOCK_IO]
    for kind in _MASKED_KINDS if before[_NO_DPAS] or before[_NO_BLOCK_IO] else ():
        del gained[kind]
    if old.dpas and gained.pop(_NO_DPAS, 0):
        faults.append("has a dot that no longer uses DPAS")
    if old.block_io and (gained.pop(_NO_BLOCK_IO, 0) or set(old.block_io) - set(new.block_io)):
        faults.append("has lost 2D block IO")
    return faults + [f"has a new finding, {kind}" for kind in gained]


def regression(old: Result, new: Result, device: str) -> str | None:
    """Describes how `new` is worse than `old`, or returns None if it is not."""
    if old.fails or new.fails:
        return None if old.fails else "no longer compiles"
    faults = []
    if (new.spill_bytes or 0) > (old.spill_bytes or 0):
        faults.append(f"spills {size_text(new.spill_bytes)}, was {size_text(old.spill_bytes)}")
    if _mode_rank(new, device) > _mode_rank(old, device):
        faults.append(f"needs {new.grf} GRF, was {old.grf}")
    if old.dpas and new.dpas is False:
        faults.append("no longer uses DPAS")
    if old.findings is not None and new.findings is not None:
        faults += _code_faults(old, new)
    return "; ".join(faults) or None


def outcome(result: Result, device: str) -> str:
    if result.fails:
        return "fails"
    spill = f"spills {size_text(result.spill_bytes)}" if result.spill_bytes else "clean"
    mode = f" at {result.grf} GRF" * bool(_mode_rank(result, device))
    return ", ".join([spill + mode, *dict.fromkeys(result.findings or ())])
