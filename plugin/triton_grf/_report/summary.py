"""The words and cells that every rendering of a report shares."""

from __future__ import annotations

from .._devices import SMALL_GRF, find_device
from .job import Row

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


def is_large(row: Row) -> bool:
    return find_device(row["device"]) is not None and (row["grf"] or 0) > SMALL_GRF


def _small_build_text(row: Row) -> str:
    for build in row["builds"]:
        if build.get("error") and build.get("mode") in ("default", SMALL_GRF):
            return "overflow" if build.get("overflow_bytes") else "failed"
        if 0 < (build.get("grf") or 0) <= SMALL_GRF:
            return size_text(build.get("spill_bytes"))
    return "predicted" if row.get("predicted") else "not built"


def note_of(row: Row) -> str:
    if row["error"]:
        return "FAILED"
    notes = []
    kept = [build for build in row["builds"] if build.get("grf") == row["grf"]]
    if is_large(row) and kept and kept[0].get("mode") in ("default", "auto"):
        notes.append("the compiler's choice")
    elif is_large(row):
        notes.append("rebuilt" if kept and kept[0] is not row["builds"][0] else "built large")
    if row["num_warps"] != warps_asked(row):
        notes.append(f"{row['num_warps']} warps")
    if row["spill_bytes"]:
        notes.append("still spills" if is_large(row) else "spills")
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
        row["grf"] or "-",
        size_text(row["spill_bytes"]) if built else "-",
        note_of(row),
    )
    return [printable(cell) for cell in cells]


def totals(rows: list[Row]) -> str:
    working = [row for row in rows if not row["error"]]
    spilling = sum(bool(row["spill_bytes"]) for row in working)
    large = sum(is_large(row) and not row["spill_bytes"] for row in working)
    counts = {
        "clean in the default mode": len(working) - spilling - large,
        "clean in a large mode": large,
        "still spilling": spilling,
        "failed": len(rows) - len(working),
    }
    parts = [f"{count:,} {what}" for what, count in counts.items() if count]
    return (
        f"{len(rows):,} kernel{'' if len(rows) == 1 else 's'}: {', '.join(parts) or 'none found'}."
    )


def caveats(rows: list[Row]) -> list[str]:
    """Where a real GPU could have led Inductor to other configs, once for each kernel."""
    found = ((row["name"], (row.get("inductor") or {}).get("caveat")) for row in rows)
    return list(dict.fromkeys(printable(f"{name}: {caveat}") for name, caveat in found if caveat))
