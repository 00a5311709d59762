"""Where a kernel spills: the `code` of the row's `explanation`."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from msgspec.structs import asdict

from ..._core.devices import SMALL_GRF
from ..._core.vendors import OtherGpu
from ..._native import assembly
from .. import sources
from ..build.trials import Dump, Trials
from ..model.details import Explanation, SpillCode, SpillLine
from ..model.row import Row
from .debug_info import at_call_sites

MOST_LINES = 32


def overflowed(row: Row) -> bool:
    """True if the kernel has no binary because it spills more than scratch memory holds."""
    return row.spill_bytes is None and any(b.overflow_bytes for b in row.builds)


def is_clean_only_when_large(row: Row) -> bool:
    """True if the large GRF mode ended a spill that the small mode had or was estimated to have."""
    tried_small = any(
        build.overflow_bytes or (build.spill_bytes and (build.grf or 0) <= SMALL_GRF)
        for build in row.builds
    )
    large = row.spill_bytes == 0 and row.is_large
    return large and bool(tried_small or row.predicted)


def _read_code(dump: Dump, grf: int, spill_bytes: int) -> SpillCode:
    """The spills and fills by source line. Lines in loops come first, as they run many times."""
    innermost = assembly.read_transfers(dump.listing, dump.virtual_listing)
    transfers = at_call_sites(innermost, dump.debug_file)
    by_place = defaultdict(list)
    for transfer in transfers:
        by_place[transfer.file, transfer.line].append(transfer)
    lines = [
        SpillLine(**asdict(sources.place(*place)), **_counts(found))
        for place, found in by_place.items()
    ]
    lines.sort(key=lambda line: (-line.in_loops, -line.spills - line.fills))
    return SpillCode(grf, spill_bytes, **_counts(transfers), lines=lines[:MOST_LINES])


def _counts(transfers: list[assembly.Transfer]) -> dict[str, Any]:
    spills = sum(transfer.is_spill for transfer in transfers)
    in_loops = sum(transfer.in_loop for transfer in transfers)
    return {"spills": spills, "fills": len(transfers) - spills, "in_loops": in_loops}


def _spill_code(row: Row, trials: Trials, as_small: bool, notes: list[str]) -> SpillCode | None:
    # Asking for the count that the compiler chose itself can give other code.
    mode = next((build.mode for build in row.builds if build.grf == row.grf), None)
    chosen = mode == "default" and trials.device.compiler_picks_grf
    grf = SMALL_GRF if as_small else None if chosen else row.grf
    trial = trials.build(grf, trials.num_warps, listed=True)
    if trial.error is not None:
        notes.append(f"no assembly at {grf or row.grf} GRF: {trial.error}")
    elif as_small and not trial.spill_bytes:
        notes.append(f"it is clean at {SMALL_GRF} GRF too, which large_grf=False asks for")
    elif not trial.dump or not (as_small or trial.spill_bytes == row.spill_bytes):
        notes.append("the compiler wrote no assembly that matches the binary")
    else:
        code = _read_code(trial.dump, trial.grf or 0, trial.spill_bytes or 0)
        if not any(line.line for line in code.lines):
            notes.append("the kernel has no line information: unset TRITON_DISABLE_LINE_INFO")
        return code
    return None


def explain(row: Row, trials: Trials) -> Explanation:
    """A kernel that is clean only in the large GRF mode is explained as it is in the small one."""
    notes: list[str] = []
    if isinstance(trials.device, OtherGpu) or overflowed(row):
        return Explanation(None, None, notes)
    return Explanation(_spill_code(row, trials, is_clean_only_when_large(row), notes), None, notes)
