"""The words and cells that every rendering of a report shares."""

from __future__ import annotations

from collections import Counter

from ..._core.decide import LEFT_SMALL
from ..._core.devices import SMALL_GRF, find_device
from ..._core.record import OUT_OF_RESOURCES
from ..._offline.vendors import find_other
from ..job import Row

HEADERS = ("Kernel", "Config", "Device", "At 128 GRF", "Kept GRF", "Spill left", "Note")
LEGEND = "Spills are bytes per hardware thread, read from the binaries; 'predicted' is an estimate."


def printable(text: object) -> str:
    """One line with no control characters: names and errors come from other people's files."""
    return "".join(letter if letter.isprintable() else " " for letter in str(text))


def size_text(spill_bytes: int | None) -> str:
    return f"{spill_bytes:,} B" if spill_bytes else "none"


def config_of(row: Row) -> str:
    parts = [row.get("constants"), row.get("config")]
    if not row.get("config") and (warps := warps_asked(row)):
        parts.append(f"num_warps={warps}")
    return ", ".join(filter(None, parts))


def warps_asked(row: Row) -> int | None:
    """Under `fit` the kept build may have more."""
    asked: int | None = (row["builds"] or [row])[0].get("num_warps")
    return asked


def title_of(row: Row) -> str:
    config = config_of(row)
    return printable(f"{row['name']} on {row['device']}{f' ({config})' if config else ''}")


def is_kept(build: Row, row: Row) -> bool:
    same = all(build.get(key) == row[key] for key in ("grf", "num_warps", "spill_bytes"))
    return same and not build.get("error")


def rewrites_of(build: Row) -> list[str]:
    """What `fit` did to the build's IR."""
    names = {"spread": "warps spread", "shortened": "ops reordered"}
    return [name for key, name in names.items() if build.get(key)]


def is_large(row: Row) -> bool:
    return find_device(row["device"]) is not None and (row["grf"] or 0) > SMALL_GRF


def registers_text(device: str, grf: int | None) -> str:
    """Intel's registers are as wide as a hardware thread; the other vendors count per lane."""
    return "-" if not grf else f"{grf}/lane" if find_other(device) else str(grf)


def legend(rows: list[Row]) -> str:
    others = sorted({gpu.name for row in rows if (gpu := find_other(row["device"]))})
    if not others:
        return LEGEND
    return (
        f"{LEGEND}\nOn {' and '.join(others)}, registers are 32-bit ones per lane, and a hardware "
        "thread is a whole warp."
    )


def by_kernel(rows: list[Row]) -> list[list[Row]]:
    """Each kernel's rows for all devices, whose default stage counts may differ."""
    groups: dict[tuple[object, ...], list[Row]] = {}
    seen: Counter[tuple[object, ...]] = Counter()
    for row in rows:
        kernel = row["name"], row.get("constants"), warps_asked(row)
        seen[kernel, row["device"]] += 1
        groups.setdefault((kernel, seen[kernel, row["device"]]), []).append(row)
    return list(groups.values())


def _small_build_text(row: Row) -> str:
    if find_other(row["device"]):
        return "-"
    for build in row["builds"]:
        if build.get("error") and build.get("mode") in ("default", SMALL_GRF):
            return "overflow" if build.get("overflow_bytes") else "failed"
        if 0 < (build.get("grf") or 0) <= SMALL_GRF:
            return size_text(build.get("spill_bytes"))
    return "predicted" if row.get("predicted") else "not built"


def is_skipped(row: Row) -> bool:
    """Whether it is a config that Triton's autotuner passes over, so that the program works."""
    asserted = (row["error"] or "").startswith("CompileTimeAssertionFailure")
    return bool(row.get("autotuned")) and (asserted or row["reason"] == OUT_OF_RESOURCES)


def is_held_small(row: Row) -> bool:
    return LEFT_SMALL in (row["reason"] or "")


def note_of(row: Row) -> str:
    if row["error"]:
        return "the autotuner skips it" if is_skipped(row) else "FAILED"
    notes = []
    kept = [build for build in row["builds"] if build.get("grf") == row["grf"]]
    if is_large(row) and kept and kept[0].get("mode") in ("default", "auto"):
        notes.append("the compiler's choice")
    elif is_large(row):
        notes.append("rebuilt" if kept and kept[0] is not row["builds"][0] else "built large")
    if row["num_warps"] != warps_asked(row):
        notes.append(f"{row['num_warps']} warps")
    notes += next((rewrites_of(build) for build in row["builds"] if is_kept(build, row)), [])
    if row["spill_bytes"] and (gpu := find_other(row["device"])):
        notes.append(f"spills {size_text(row['spill_bytes'] // gpu.lanes)} per lane")
    elif row["spill_bytes"]:
        notes.append("still spills" if is_large(row) else "spills")
    if is_held_small(row):
        notes.append("too many warps for the large mode")
    if (row.get("inductor") or {}).get("discarded"):
        notes.append("Inductor discards it")
    return ", ".join(notes)


def cells_of(row: Row) -> list[str]:
    built = row["spill_bytes"] is not None
    cells = (
        row["name"],
        config_of(row).replace("num_", ""),
        row["device"],
        _small_build_text(row),
        registers_text(row["device"], row["grf"]),
        size_text(row["spill_bytes"]) if built else "-",
        note_of(row),
    )
    return [printable(cell) for cell in cells]


def totals(rows: list[Row]) -> str:
    working = [row for row in rows if not row["error"]]
    spilling = sum(bool(row["spill_bytes"]) for row in working)
    large = sum(is_large(row) and not row["spill_bytes"] for row in working)
    skipped = sum(is_skipped(row) for row in rows if row["error"])
    counts = {
        "clean in the default mode": len(working) - spilling - large,
        "clean in a large mode": large,
        "still spilling": spilling,
        "skipped by the autotuner": skipped,
        "failed": len(rows) - len(working) - skipped,
    }
    parts = [f"{count:,} {what}" for what, count in counts.items() if count]
    return (
        f"{len(rows):,} kernel{'' if len(rows) == 1 else 's'}: {', '.join(parts) or 'none found'}."
    )


def caveats(rows: list[Row]) -> list[str]:
    """Where a real GPU could have led Inductor to other configs, once for each cause."""
    kernels: dict[str, dict[str, None]] = {}
    for row in rows:
        if caveat := (row.get("inductor") or {}).get("caveat"):
            kernels.setdefault(str(caveat), {})[row["name"]] = None
    lines = []
    for caveat, (first, *others) in kernels.items():
        subject = f"{first} and {len(others):,} more" if others else first
        lines.append(printable(f"{subject}: {caveat}"))
    return lines
