"""Draws the kernel benchmarks' results."""

from __future__ import annotations

import statistics
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter


def draw(speedups: dict[str, list[float]], device_name: str, path: Path) -> None:
    """One line per work: a dot for each case and a bar at their geometric mean."""
    figure = Figure(figsize=(9, 1.2 + 0.26 * len(speedups)), layout="constrained")
    axes = figure.subplots()
    for line, ratios in enumerate(speedups.values()):
        axes.plot(ratios, [line] * len(ratios), "o", color="tab:blue", alpha=0.5, markersize=5)
        axes.plot(statistics.geometric_mean(ratios), line, "|", color="black", markersize=13)
    axes.set_yticks(range(len(speedups)), list(speedups))
    axes.set_ylim(len(speedups) - 0.5, -0.5)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(FormatStrFormatter("%gx"))
    axes.axvline(1, color="tab:red", linewidth=1)
    axes.grid(alpha=0.3)
    axes.set_xlabel("fastest peer's time over ours (dots: cases; bar: geometric mean)")
    axes.set_title(device_name)
    figure.savefig(path, dpi=110)
