"""Checks the estimate against IGC's spills, and fits the weights of its lower bound.

Give it folders in which benchmarks/build_time.py has measured native builds. It prints the second
column of `analysis/weights.py`, and the errors at each threshold for `analysis/estimate.py`.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from triton_grf_passes import Machine, Module, UnsupportedError, parse
from triton_grf_passes.analysis.checked import NAMES_FILE, names_in
from triton_grf_passes.analysis.pressure import Pressure
from triton_grf_passes.analysis.weights import AT_LEAST, LIKELY, Kind

_KINDS = list(Kind)
_NARROW_REGISTERS = ("dg2", "mtl", "arl-h")
_FALSE_ALARM_COST = 8
_SHARPNESS = 12
_STEPS = (0.2, 0.1, 0.05) * 2


def _measured(folder: Path) -> Iterator[tuple[Module, Machine, bool]]:
    for results in sorted(folder.glob("*.jsonl")):
        for row in map(json.loads, filter(None, results.read_text().splitlines())):
            if row["part"] == "native":
                module = parse((folder / "lowered" / row["ttgir"]).read_text("utf-8"))
                machine = Machine(32 if row["device"] in _NARROW_REGISTERS else 64)
                yield module, machine, row["stock"]["first_spill"] > 0


def _bytes_by_kind(module: Module, machine: Machine) -> Any:
    """A row for each distinct step, in fractions of the budget."""
    pressure = Pressure(module, machine)
    changes = np.zeros((len(pressure.steps) + 1, len(_KINDS)))
    for live in pressure.ranges:
        changes[live.start, _KINDS.index(live.kind)] += live.bytes
        changes[live.end, _KINDS.index(live.kind)] -= live.bytes
    return np.unique(changes.cumsum(0), axis=0) / machine.budget_bytes(128)


def _peaks(tables: list[Any], weights: Any) -> Any:
    return np.array([(table @ weights).max() for table in tables])


def _fit(tables: list[Any], spills: Any, weights: Any) -> Any:
    """Coordinate descent on a logistic loss. No weight may exceed the larger of its kind's two."""
    most = np.array([max(LIKELY[kind], AT_LEAST[kind]) for kind in _KINDS])

    def loss(weights: Any) -> float:
        chance = 1 - 1 / (1 + _peaks(tables, weights) ** _SHARPNESS)
        # Some spills have causes that no weight explains, so a miss has a bounded cost.
        costs = np.where(spills, 1 - chance, -_FALSE_ALARM_COST * np.log(1.0001 - chance))
        return float(costs.sum() + 0.3 * weights.sum())

    for step in np.repeat(_STEPS, 3):
        for kind, unit in zip(_KINDS, np.eye(len(_KINDS)), strict=True):
            if kind is not Kind.HELD:
                moves = (np.clip(weights + way * step * unit, 0, most) for way in (0, 1, -1))
                weights = min(moves, key=loss)
    return weights


def _print_errors(title: str, peaks: Any, spills: Any) -> None:
    print(f"{title}, of {spills.sum()} that spill among {len(spills)}:")
    for share in np.arange(0.9, 1.35, 0.05):
        flagged = peaks > share
        print(f"  above {share:.2f}: {flagged.sum()} flagged, {(flagged & ~spills).sum()} clean")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument(
        "--accept", action="store_true", help="count these kernels' ops and attributes as checked"
    )
    arguments = parser.parse_args()
    tables, labels, names = [], [], set(NAMES_FILE.read_text("utf-8").split())
    for folder in arguments.folders:
        for module, machine, has_spill in _measured(folder):
            try:
                tables.append(_bytes_by_kind(module, machine))
            except UnsupportedError:
                continue
            labels.append(has_spill)
            names |= names_in(module)
    if not tables:
        parser.error("these folders hold no native builds")
    spills, present = np.array(labels), np.array([AT_LEAST[kind] for kind in _KINDS])
    _print_errors("With the present weights", _peaks(tables, present), spills)
    fitted = _fit(tables, spills, present)
    print(*(f"{kind}: {weight:.2f}" for kind, weight in zip(_KINDS, fitted, strict=True)), sep="\n")
    _print_errors("With these", _peaks(tables, fitted), spills)
    if arguments.accept:
        NAMES_FILE.write_text("".join(f"{name}\n" for name in sorted(names)), "utf-8")


if __name__ == "__main__":
    main()
