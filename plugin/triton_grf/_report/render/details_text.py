"""Explanations and sweeps as terminal text. The HTML page reuses the sentences."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from tabulate import tabulate

from ..._core.counts import plural
from ..._core.vendors import find_other
from .. import sources
from ..formatting import config_of, printable, size_text
from ..model.details import Advice, LiveTensor, Pressure, SourceLocation, SpillCode, SpillLine
from ..model.row import Row, by_kernel
from . import summary

SWEEP_HEADERS = ("Device", "Warps", "GRF", "Spill", "Instructions", "Occupancy", "")
SWEEP_LEGEND = "Spills and instructions are measured; occupancy is calculated from resources."
_ITEMS_SHOWN = 4
_NARROWEST_QUOTE = 30


def _caveat(advice: Advice, row: Row) -> str:
    """What changed constants leave for the caller to know."""
    names = " and ".join(advice.constants)
    if not names or row.is_generated:
        return ""
    if not advice.executed:
        return f"; check that the grid follows {names}, and that the results are the same"
    grid = " with a larger grid" * bool(advice.grid_factors)
    return f"; the first launch gives the same outputs{grid}, but check that other inputs do"


def advice_text(row: Row) -> str | None:
    advice = row.explanation and row.explanation.advice
    if not advice:
        return None
    settings: dict[str, object] = {**advice.constants, **advice.options, **advice.variables}
    if advice.num_warps not in (None, row.requested_warps):
        settings["num_warps"] = advice.num_warps
    if advice.num_stages is not None:
        settings["num_stages"] = advice.num_stages
    left = advice.spill_bytes
    words = [f"down to {size_text(left)}" if left else "clean"]
    if row.error and not row.builds:
        words = [f"it compiles, and {f'spills {size_text(left)}' if left else 'is clean'},"]
    how = f"with {advice.grf} {'registers' if find_other(row.device) else 'GRF'}"
    if advice.policy:
        warps = settings.pop("num_warps", None)
        how = f'with large_grf="{advice.policy}"' + f", which gives it {warps} warps" * bool(warps)
    words += [f"at {', '.join(f'{k}={v}' for k, v in settings.items())}"] if settings else []
    return printable(" ".join([*words, how]) + _caveat(advice, row))


def advice_label(row: Row) -> str:
    """How far the advice was tried."""
    advice = row.explanation and row.explanation.advice
    if advice and advice.constants:
        return "checked by compiling and executing" if advice.executed else "compiled, not executed"
    return "checked by compiling"


def paste_text(row: Row) -> str | None:
    advice = row.explanation and row.explanation.advice
    return printable(advice.paste) if advice and advice.paste else None


def tensor_cells(tensor: LiveTensor) -> list[str]:
    """A live tensor's type, size and kind."""
    shape = f"[{'x'.join(map(str, tensor.shape))}]" if tensor.shape else ""
    # The estimate counts only a part of what the compiler may recompute or load late.
    part = "" if tensor.counted_bytes >= tensor.bytes else f"{tensor.counted_bytes:,} of "
    return [tensor.dtype + shape, f"{part}{tensor.bytes:,} B", tensor.kind]


def place_text(place: SourceLocation, home: str | None) -> str:
    """Omits the file name for `home`, the file that the explanation's heading names."""
    if not place.line:
        return "no line"
    if place.file == home:
        return f"line {place.line}"
    return f"{os.path.basename(place.file or '')}:{place.line}"


def home_file(row: Row) -> str | None:
    return next((place.file for place in row.places()), None)


def _quoting(table: list[list[str]], alignment: Sequence[str], width: int) -> Iterator[str]:
    """Indented columns. The last one is source text, which is cut to fit."""
    if not table:
        return
    cells = [[printable(cell) for cell in line] for line in table]
    heads = [line[:-1] for line in cells]
    text = tabulate(heads, tablefmt="plain", colalign=alignment, disable_numparse=True).split("\n")
    indent = max(map(len, text))
    limit = max(_NARROWEST_QUOTE, width - indent - 6)
    for head, (*_, quote) in zip(text, cells, strict=True):
        shown = quote if len(quote) <= limit else f"{quote[: limit - 3]}..."
        yield f"    {head:{indent}}  {shown}".rstrip()


def _loop_text(line: SpillLine) -> str:
    if not line.in_loops:
        return ""
    are_all = line.in_loops == line.spills + line.fills
    return "in a loop" if are_all else f"{line.in_loops:,} in a loop"


def _code_lines(code: SpillCode, home: str | None, width: int) -> Iterator[str]:
    looping = f", {code.in_loops:,} of them in loops" if code.in_loops else ""
    yield (
        f"  Where, from the assembly at {code.grf} GRF: {plural(code.spills, 'spill')} and "
        f"{plural(code.fills, 'fill')}{looping}"
    )
    table = [
        [
            place_text(line, home),
            plural(line.spills, "spill"),
            plural(line.fills, "fill"),
            _loop_text(line),
            line.text,
        ]
        for line in code.lines[:_ITEMS_SHOWN]
    ]
    yield from _quoting(table, ("left", "right", "right", "right"), width)


def _pressure_lines(pressure: Pressure, home: str | None, width: int) -> Iterator[str]:
    yield (
        f"  Why, estimated: {pressure.peak_registers:,} registers "
        f"({pressure.peak_bytes:,} B) are live at {place_text(pressure.peak, home)}"
    )
    table = [
        [place_text(tensor, home), *tensor_cells(tensor), tensor.text]
        for tensor in pressure.tensors[:_ITEMS_SHOWN]
    ]
    yield from _quoting(table, ("left", "left", "right", "left"), width)


def explanation_lines(row: Row, previous: Row | None, width: int) -> Iterator[str]:
    """`previous` is the row before, which is often the same kernel on another device."""
    explanation = row.explanation
    if not explanation:
        return
    if home := home_file(row):
        yield f"  Source: {printable(sources.shown_path(home))}"
    if explanation.code:
        yield from _code_lines(explanation.code, home, width)
    if previous and previous.explanation and row.pressure and previous.pressure == row.pressure:
        yield "  Why, estimated: as above"
    elif row.pressure:
        yield from _pressure_lines(row.pressure, home, width)
    if advice := advice_text(row):
        yield f"  Advice, {advice_label(row)}: {advice}"
        yield from (f"    {paste}" for paste in filter(None, [paste_text(row)]))
    yield from (f"  Note: {printable(note)}" for note in explanation.notes)


def sweep_cells(row: Row) -> list[list[str]]:
    table = []
    for cell in row.sweep or ():
        built = cell.error is None
        kept = row.keeps(cell)
        texts = (
            row.device,
            cell.num_warps or "-",
            summary.registers_text(row.device, cell.grf),
            size_text(cell.spill_bytes) if built else "-",
            f"{cell.instructions:,}" if cell.instructions else "-",
            "-" if cell.occupancy_percent is None else f"{cell.occupancy_percent}%",
            "kept" if kept else cell.error or "",
        )
        table.append([printable(text) for text in texts])
    return table


def sweep_lines(rows: list[Row]) -> Iterator[str]:
    """A table for each kernel, covering all its devices."""
    groups = by_kernel([row for row in rows if row.sweep])
    alignment = ("left", *["right"] * 5, "left")
    for group in groups:
        title = f"Sweep of {group[0].name} ({config_of(group[0])}):"
        table = [line for row in group for line in sweep_cells(row)]
        text = tabulate(table, SWEEP_HEADERS, colalign=alignment, disable_numparse=True)
        yield from ("", printable(title), *(f"  {line}" for line in text.split("\n")))
    if groups:
        yield SWEEP_LEGEND
