"""Fits the register-pressure weights to IGC's spills, on the calibration families alone.

Prints the weights for `_pressure.py`, and the errors at each threshold for `_select.py`.
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np

import build_time_measure as measure
import corpus
from triton_grf._core.devices import SMALL_GRF, require_device
from triton_grf._offline.target import target_for
from triton_grf._triton.forecast import machine_of
from triton_grf_passes import parse
from triton_grf_passes.analysis.pressure import Kind, Pressure

KINDS = list(Kind)
# The compiler may do without these, so no sure verdict should lean on more of them than this.
_MOST = {Kind.INTERMEDIATE: 0.5, Kind.STREAMED_OPERAND: 0.1, Kind.FMA_OPERAND: 1.0}
_FALSE_ALARM_COST = 4
_EVEN_ODDS = 1.1
_SHARPNESS = 10
_STEPS = (0.4, 0.2, 0.1, 0.05) * 2


def _labelled(folder, device):
    """Each calibration kernel's TTGIR and its spill in the default mode, built once and kept."""
    for case in corpus.calibration_cases():
        path = folder / f"{device}-{case.name}.json"
        # Most spare draws would spill on dg2, which takes long and says little.
        if not case.suits(device) or (case.is_spare and device == "dg2"):
            continue
        if not path.exists():
            print(device, case.name, file=sys.stderr)
            kernel = measure.stock_compile(case, target_for(require_device(device)))
            spill = measure.ocloc(kernel.asm["spv"], device, "default")["spill"]
            path.write_text(json.dumps([kernel.asm["ttgir"], spill]))
        yield json.loads(path.read_text())


def bytes_by_kind(ttgir, device):
    """A row for each distinct step, in shares of the budget."""
    machine = machine_of(require_device(device))
    pressure = Pressure(parse(ttgir), machine)
    changes = np.zeros((len(pressure.steps) + 1, len(KINDS)))
    for charge in pressure.charges:
        changes[charge.start, KINDS.index(charge.kind)] += charge.bytes
        changes[charge.end, KINDS.index(charge.kind)] -= charge.bytes
    budget = machine.budget_bytes(SMALL_GRF)
    return np.unique(changes.cumsum(0), axis=0) / budget


def fit(tables, spills):
    """The weights and each kernel's peak. Coordinate descent on a logistic loss."""
    rows = np.concatenate(tables)
    starts = np.cumsum([0, *map(len, tables)])[:-1]
    most = np.array([_MOST.get(kind, np.inf) for kind in KINDS])

    def peaks(weights):
        return np.maximum.reduceat(rows @ weights, starts)

    def loss(weights):
        chance = 1 - 1 / (1 + (peaks(weights) / _EVEN_ODDS) ** _SHARPNESS)
        # Some spills have causes that no weight explains, so a miss has a bounded cost.
        missed, alarmed = -np.log(0.03 + 0.97 * chance), -np.log(1.001 - chance)
        return np.where(spills, missed, _FALSE_ALARM_COST * alarmed).sum() + 0.3 * weights.sum()

    weights = np.minimum(most, [1.0 if kind is Kind.HELD else 0.3 for kind in KINDS])
    for step in np.repeat(_STEPS, 3):
        for kind, unit in zip(KINDS, np.eye(len(KINDS)), strict=True):
            if kind is not Kind.HELD:
                moves = (np.clip(weights + way * step * unit, 0, most) for way in (0, 1, -1))
                weights = min(moves, key=loss)
    return weights, peaks(weights)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="bmg,dg2", help="default: %(default)s")
    parser.add_argument("--folder", type=Path, default=Path("build/calibration"), help="labels")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    tables, spills = [], []
    for device in arguments.device.split(","):
        for ttgir, spill in _labelled(arguments.folder, device):
            tables.append(bytes_by_kind(ttgir, device))
            spills.append(spill > 0)
    spills = np.array(spills)
    weights, peaks = fit(tables, spills)
    for kind, weight in zip(KINDS, weights, strict=True):
        print(f"{kind}: {weight:.2f},")
    print(f"{spills.sum()} of {len(spills)} kernels spill")
    for share in np.arange(0.4, 1.55, 0.05):
        below, above = (spills & (peaks <= share)).sum(), (~spills & (peaks > share)).sum()
        print(f"at {share:.2f} of the budget: {below} spill below, {above} are clean above")


if __name__ == "__main__":
    main()
