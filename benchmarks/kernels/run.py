"""Times the kernel set beside its peers on the default GPU.

Each `bench_<suite>.py` in this folder has a function `cases(device)` that yields `harness.Case`s.
"""

from __future__ import annotations

import argparse
import dataclasses
import importlib
import itertools
import json
import multiprocessing
import statistics
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import harness
import torch
import triton

from triton_grf_kernels import default_device

SCHEMA = 1
SUITES = sorted(p.stem.removeprefix("bench_") for p in Path(__file__).parent.glob("bench_*.py"))


def speedups(rows: list[dict[str, Any]]) -> dict[str, list[float]]:
    """The fastest peer's time over ours in each case, by work and by our options."""
    ratios = defaultdict(list)
    for row in rows:
        ours = {name: us for name, us in row["us"].items() if name.startswith("ours")}
        peer_us = min(us for name, us in row["us"].items() if name not in ours)
        for name, us in ours.items():
            ratios[row["work"] + name.removeprefix("ours")].append(peer_us / us)
    return ratios


def _text(results: dict[str, Any]) -> str:
    """JSON with a line for each row."""
    return json.dumps(results).replace('{"work"', '\n{"work"') + "\n"


def _device() -> torch.device:
    device = default_device()
    if device == torch.device("cpu"):
        raise SystemExit("the kernel benchmarks need a GPU, and PyTorch finds none")
    return device


def _cases(suite: str) -> list[harness.Case]:
    return list(importlib.import_module(f"bench_{suite}").cases(_device()))


def _rows(case: harness.Case) -> list[harness.Row]:
    found = case()
    return found if isinstance(found, list) else [found]


def _build(suites: list[str], share: int, shares: int) -> None:
    harness.only_builds = True
    for case in list(itertools.chain(*map(_cases, suites)))[share::shares]:
        case()
        getattr(torch, _device().type).empty_cache()


def _measure(suite: str, results: dict[str, Any], path: Path | None) -> None:
    device = _device()
    runtime = getattr(torch, device.type)
    rows: list[dict[str, Any]] = []
    results["suites"][suite] = {
        "device": runtime.get_device_name(device),
        "torch": torch.__version__,
        "triton": triton.__version__,
        "rows": rows,
    }
    for row in itertools.chain.from_iterable(map(_rows, _cases(suite))):
        times = {name: round(us, 3) for name, us in row.us.items()}
        rows.append({**dataclasses.asdict(row), "us": times})
        print(row.work, row.case, *(f"{n} {us:.1f} us" for n, us in times.items()), sep=" | ")
        if path:
            path.write_text(_text(results), encoding="utf-8")
        if runtime.memory_reserved(device) > runtime.get_device_properties(device).total_memory / 3:
            runtime.empty_cache()
    for work, ratios in speedups(rows).items():
        mean = statistics.geometric_mean(ratios)
        print(f"{work}: {mean:.2f}x ({min(ratios):.2f} to {max(ratios):.2f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=SUITES, default=SUITES, help="suites to run")
    parser.add_argument("--json", type=Path, help="results file; other suites' rows are kept")
    parser.add_argument("--plot", type=Path, help="image to draw from all the results")
    parser.add_argument("--jobs", type=int, default=0, help="processes that compile beforehand")
    arguments = parser.parse_args()
    results = {"schema": SCHEMA, "suites": {}}
    if arguments.json and arguments.json.exists():
        results = json.loads(arguments.json.read_bytes())
        if results.get("schema") != SCHEMA:
            parser.error(f"{arguments.json} is not a results file of schema {SCHEMA}")
    if jobs := arguments.jobs:
        with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
            list(pool.map(_build, [arguments.only] * jobs, range(jobs), [jobs] * jobs))
    for suite in arguments.only:
        _measure(suite, results, arguments.json)
    if arguments.plot:
        from plot import draw

        rows = [row for suite in results["suites"].values() for row in suite["rows"]]
        devices = sorted({suite["device"] for suite in results["suites"].values()})
        draw(speedups(rows), ", ".join(devices), arguments.plot)


if __name__ == "__main__":
    main()
