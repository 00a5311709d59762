"""Explanations and sweeps in words, for the terminal; the page shares the sentences."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import Any

from tabulate import tabulate

from ..._core.devices import SMALL_GRF
from ..._offline.vendors import find_other
from ..explain import sources
from ..job import Row
from . import summary

SWEEP_HEADERS = ("Device", "Warps", "GRF", "Spill", "Instructions", "Occupancy", "")
SWEEP_LEGEND = "Spills and instructions are measured; occupancy is calculated from resources."
_ITEMS_SHOWN = 4
_NARROWEST_QUOTE = 30


def _plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def advice_text(row: Row) -> str | None:
    advice = (row.get("explanation") or {}).get("advice")
    if not advice:
        return None
    asked = {"num_warps": summary.warps_asked(row), "num_stages": None}
    changes = [f"{key}={advice[key]}" for key in asked if advice[key] not in (None, asked[key])]
    left = advice["spill_bytes"]
    words = [f"down to {summary.size_text(left)}" if left else "clean"]
    words += [f"at {', '.join(changes)}"] if changes else []
    words.append(f"with {advice['grf']} {'registers' if find_other(row['device']) else 'GRF'}")
    if advice["grf"] > max(SMALL_GRF, row["grf"] or 0) and not find_other(row["device"]):
        words.append(f"(large_grf={'True' if advice['grf'] == 2 * SMALL_GRF else advice['grf']})")
    return " ".join(words)


def tensor_text(tensor: dict[str, Any]) -> str:
    shape = "x".join(map(str, tensor["shape"]))
    return f"{tensor['dtype']}[{shape}]" if shape else str(tensor["dtype"])


def bytes_text(tensor: dict[str, Any]) -> str:
    """The estimate counts only a part of what the compiler may recompute or load late."""
    part = "" if tensor["counted_bytes"] >= tensor["bytes"] else f"{tensor['counted_bytes']:,} of "
    return f"{part}{tensor['bytes']:,} B"


def place_text(place: dict[str, Any], home: str | None) -> str:
    """Short: the `home` file is named once, above."""
    if not place["line"]:
        return "no line"
    if place["file"] == home:
        return f"line {place['line']}"
    return f"{os.path.basename(place['file'] or '')}:{place['line']}"


def home_file(row: Row) -> str | None:
    code = (row.get("explanation") or {}).get("code") or {}
    places = [row.get("pressure") or {}, *code.get("lines", ())]
    return next((place["file"] for place in places if place.get("file")), None)


def _quoting(table: list[list[str]], alignment: Sequence[str], width: int) -> Iterator[str]:
    """Indented columns. The last one is source text, which is cut to fit."""
    if not table:
        return
    cells = [[summary.printable(cell) for cell in line] for line in table]
    heads = [line[:-1] for line in cells]
    text = tabulate(heads, tablefmt="plain", colalign=alignment, disable_numparse=True).split("\n")
    indent = max(map(len, text))
    room = max(_NARROWEST_QUOTE, width - indent - 6)
    for head, (*_, quote) in zip(text, cells, strict=True):
        shown = quote if len(quote) <= room else f"{quote[: room - 3]}..."
        yield f"    {head:{indent}}  {shown}".rstrip()


def _loop_text(line: dict[str, Any]) -> str:
    if not line["in_loops"]:
        return ""
    is_whole = line["in_loops"] == line["spills"] + line["fills"]
    return "in a loop" if is_whole else f"{line['in_loops']:,} in a loop"


def _code_lines(code: dict[str, Any], home: str | None, width: int) -> Iterator[str]:
    looping = f", {code['in_loops']:,} of them in loops" if code["in_loops"] else ""
    yield (
        f"  Where, from the assembly at {code['grf']} GRF: {_plural(code['spills'], 'spill')} and "
        f"{_plural(code['fills'], 'fill')}{looping}"
    )
    table = [
        [
            place_text(line, home),
            _plural(line["spills"], "spill"),
            _plural(line["fills"], "fill"),
            _loop_text(line),
            line["text"],
        ]
        for line in code["lines"][:_ITEMS_SHOWN]
    ]
    yield from _quoting(table, ("left", "right", "right", "right"), width)


def _pressure_lines(pressure: dict[str, Any], home: str | None, width: int) -> Iterator[str]:
    yield (
        f"  Why, estimated: {pressure['peak_registers']:,} registers "
        f"({pressure['peak_bytes']:,} B) are live at {place_text(pressure['peak'], home)}"
    )
    table = [
        [
            place_text(tensor, home),
            tensor_text(tensor),
            bytes_text(tensor),
            tensor["kind"],
            tensor["text"],
        ]
        for tensor in pressure["tensors"][:_ITEMS_SHOWN]
    ]
    yield from _quoting(table, ("left", "left", "right", "left"), width)


def explanation_lines(row: Row, previous: Row | None, width: int) -> Iterator[str]:
    """`previous` is the row before, which is often the same kernel on another device."""
    explanation = row.get("explanation")
    if not explanation:
        return
    if home := home_file(row):
        yield f"  Source: {summary.printable(sources.shown_path(home))}"
    if explanation["code"]:
        yield from _code_lines(explanation["code"], home, width)
    if (
        previous
        and previous.get("explanation")
        and previous.get("pressure", 0) == row.get("pressure")
    ):
        yield "  Why, estimated: as above"
    elif row.get("pressure"):
        yield from _pressure_lines(row["pressure"], home, width)
    if advice := advice_text(row):
        yield f"  Advice, checked by compiling: {advice}"
    yield from (f"  Note: {summary.printable(note)}" for note in explanation["notes"])


def sweep_cells(row: Row) -> list[list[str]]:
    table = []
    for cell in row.get("sweep") or ():
        built = cell["error"] is None
        kept = summary.is_kept(cell, row)
        texts = (
            row["device"],
            cell["num_warps"] or "-",
            summary.registers_text(row["device"], cell["grf"]),
            summary.size_text(cell["spill_bytes"]) if built else "-",
            f"{cell['instructions']:,}" if cell["instructions"] else "-",
            "-" if cell["occupancy_percent"] is None else f"{cell['occupancy_percent']}%",
            "kept" if kept else cell["error"] or "",
        )
        table.append([summary.printable(text) for text in texts])
    return table


def sweep_lines(rows: list[Row]) -> Iterator[str]:
    """One table for each kernel, over all its devices."""
    groups = summary.by_kernel([row for row in rows if row.get("sweep")])
    alignment = ("left", *["right"] * 5, "left")
    for group in groups:
        title = f"Sweep of {group[0]['name']} ({summary.config_of(group[0])}):"
        table = [line for row in group for line in sweep_cells(row)]
        text = tabulate(table, SWEEP_HEADERS, colalign=alignment, disable_numparse=True)
        yield from ("", summary.printable(title), *(f"  {line}" for line in text.split("\n")))
    if groups:
        yield SWEEP_LEGEND
