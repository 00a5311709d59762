"""The table cells, totals and legend that all the output formats share."""

from __future__ import annotations

from ..._core.counts import plural
from ..._core.devices import SMALL_GRF
from ..._core.record import Build
from ..._core.vendors import find_other
from ..formatting import config_of, printable, short_config, size_text
from ..model.row import Row

HEADERS = ("Kernel", "Config", "Device", "At 128 GRF", "Kept GRF", "Spill left", "Note")
NUMERIC_COLUMNS = (3, 4, 5)
LEGEND = "Spills are bytes per hardware thread, read from the binaries; 'predicted' is an estimate."
_RANK_LEGEND = (
    "Ranks are estimates, for the launch that first needed those configs. Nothing is timed."
)


def rewrites_of(build: Build) -> list[str]:
    """The names of the rewrites that `fit` applied to the build's TTGIR."""
    names = {"warps spread": build.spread, "ops reordered": build.shortened}
    return [name for name, done in names.items() if done]


def registers_text(device: str, grf: int | None) -> str:
    """Intel's registers are as wide as a hardware thread; the other vendors count per lane."""
    return "-" if not grf else f"{grf}/lane" if find_other(device) else str(grf)


def legend(rows: list[Row]) -> str:
    others = sorted({gpu.name for row in rows if (gpu := find_other(row.device))})
    text = LEGEND + f"\n{_RANK_LEGEND}" * any(row.rank for row in rows)
    if not others:
        return text
    return (
        f"{text}\nOn {' and '.join(others)}, registers are 32-bit ones per lane, and a hardware "
        "thread is a whole warp."
    )


def _small_build_text(row: Row) -> str:
    if find_other(row.device):
        return "-"
    for build in row.builds:
        if build.error and build.mode in ("default", SMALL_GRF):
            return "overflow" if build.overflow_bytes else "failed"
        if 0 < (build.grf or 0) <= SMALL_GRF:
            return size_text(build.spill_bytes)
    return "predicted" if row.predicted else "not built"


def note_of(row: Row) -> str:
    if row.error:
        return "the autotuner skips it" if row.is_skipped else "FAILED"
    rank = row.rank
    notes = [f"rank {rank.place} of {rank.of}{'' if rank.by_cost else ' by spill'}"] if rank else []
    kept = [build for build in row.builds if build.grf == row.grf]
    if row.is_large and kept and kept[0].mode in ("default", "auto"):
        notes.append("the compiler's choice")
    elif row.is_large:
        notes.append("rebuilt" if kept and kept[0] is not row.builds[0] else "built large")
    if row.num_warps != row.requested_warps:
        notes.append(f"{row.num_warps} warps")
    notes += next((rewrites_of(build) for build in row.builds if row.keeps(build)), [])
    if row.spill_bytes and (gpu := find_other(row.device)):
        notes.append(f"spills {size_text(row.spill_bytes // gpu.lanes)} per lane")
    elif row.spill_bytes:
        notes.append("still spills" if row.is_large else "spills")
    if row.has_too_many_warps:
        notes.append("too many warps for the large mode")
    if row.inductor and row.inductor.discarded:
        notes.append("Inductor discards it")
    notes += dict.fromkeys(f"{each.fault} avoided" for each in row.workarounds)
    notes += [f"without {name}" for name in row.skipped_passes]
    notes += dict.fromkeys(finding.kind for finding in row.findings or ())
    return ", ".join(notes)


def cells_of(row: Row) -> list[str]:
    built = row.spill_bytes is not None
    cells = (
        row.name,
        short_config(config_of(row)),
        row.device,
        _small_build_text(row),
        registers_text(row.device, row.grf),
        size_text(row.spill_bytes) if built else "-",
        note_of(row),
    )
    return [printable(cell) for cell in cells]


def totals(rows: list[Row]) -> str:
    working = [row for row in rows if not row.error]
    spilling = sum(bool(row.spill_bytes) for row in working)
    large = sum(row.is_large and not row.spill_bytes for row in working)
    skipped = sum(row.is_skipped for row in rows if row.error)
    counts = {
        "clean in the default mode": len(working) - spilling - large,
        "clean in a large mode": large,
        "still spilling": spilling,
        "skipped by the autotuner": skipped,
        "failed": len(rows) - len(working) - skipped,
    }
    parts = [f"{count:,} {what}" for what, count in counts.items() if count]
    return f"{plural(len(rows), 'kernel')}: {', '.join(parts) or 'none found'}."


def caveats(rows: list[Row]) -> list[str]:
    """A line for each reason why Inductor might choose other configs on a real GPU."""
    kernels: dict[str, dict[str, None]] = {}
    for row in rows:
        if row.inductor and (caveat := row.inductor.caveat):
            kernels.setdefault(caveat, {})[row.name] = None
    lines = []
    for caveat, (first, *others) in kernels.items():
        subject = f"{first} and {len(others):,} more" if others else first
        lines.append(printable(f"{subject}: {caveat}"))
    return lines
