"""Where and why a kernel spills, and what would stop it: the row's `explanation`."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from msgspec.structs import asdict

from ..._core.devices import SMALL_GRF
from ..._core.vendors import OtherGpu
from .. import sources
from ..build import assembly
from ..build.trials import Dump, Trials
from ..model.details import Explanation, SpillCode, SpillLine
from ..model.row import Row
from .advice import advise, advise_fit
from .debug_info import at_call_sites

MOST_LINES = 32


def overflowed(row: Row) -> bool:
    """Whether the kernel has no binary because it spills more than scratch memory holds."""
    return row.spill_bytes is None and any(b.overflow_bytes for b in row.builds)


def was_cured(row: Row) -> bool:
    """Whether the kept build is a clean large one, made because a small one would not do."""
    tried_small = any(
        build.overflow_bytes or (build.spill_bytes and (build.grf or 0) <= SMALL_GRF)
        for build in row.builds
    )
    large = row.spill_bytes == 0 and row.is_large
    return large and bool(tried_small or row.predicted)


def _read_code(dump: Dump, grf: int, spill_bytes: int) -> SpillCode:
    """Lines in loops come first, as they run many times."""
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


def _spill_code(row: Row, trials: Trials, cured: bool, notes: list[str]) -> SpillCode | None:
    # Asking for the count that the compiler chose itself can give other code.
    mode = next((build.mode for build in row.builds if build.grf == row.grf), None)
    chosen = mode == "default" and trials.device.compiler_picks_grf
    grf = SMALL_GRF if cured else None if chosen else row.grf
    trial = trials.build(grf, trials.num_warps, listed=True)
    if trial.error is not None:
        notes.append(f"no assembly at {grf or row.grf} GRF: {trial.error}")
    elif cured and not trial.spill_bytes:
        notes.append(f"it is clean at {SMALL_GRF} GRF too, which large_grf=False asks for")
    elif not trial.dump or not (cured or trial.spill_bytes == row.spill_bytes):
        notes.append("the compiler wrote no assembly that matches the binary")
    else:
        code = _read_code(trial.dump, trial.grf or 0, trial.spill_bytes or 0)
        if not any(line.line for line in code.lines):
            notes.append("the kernel has no line information: unset TRITON_DISABLE_LINE_INFO")
        return code
    return None


def explain(row: Row, trials: Trials) -> Explanation:
    """For a row that spills, overflowed or was cured. The last is explained in the small mode."""
    notes: list[str] = []
    code, modes, spill_bytes = None, [], row.spill_bytes
    cured = was_cured(row)
    if not isinstance(trials.device, OtherGpu):
        if not overflowed(row):
            code = _spill_code(row, trials, cured, notes)
        asked = [build.mode for build in row.builds if isinstance(build.mode, int)]
        modes = [row.grf or max(asked, default=SMALL_GRF)]
        modes += [grf for grf in trials.device.large_modes if grf > modes[0]]
    if cured:
        modes, spill_bytes = [SMALL_GRF], trials.build(SMALL_GRF, trials.num_warps).spill_bytes
    advice = None if spill_bytes == 0 else advise(trials, modes, spill_bytes)
    if cured and advice and advice.spill_bytes:
        advice = None
    breach = trials.dependence and trials.dependence.kind
    left = advice.spill_bytes if advice else spill_bytes
    if breach == "order" and modes and left != 0 and not (cured or row.policy.startswith("fit")):
        advice = advise_fit(trials, left) or advice
    if advice and breach == "aliasing" and advice.num_warps != row.warps_asked:
        notes.append(
            'another num_warps is safe if no two arguments overlap; large_grf="fit" is safe always'
        )
    if not cured and (advice is None or advice.spill_bytes):
        if (fixed := trials.fixed_warps()) and not (advice and advice.policy):
            notes.append(f"no other warp count was tried, as {fixed}")
        notes.append("no option that was tried makes it clean: try smaller blocks")
    return Explanation(code, advice, notes)
