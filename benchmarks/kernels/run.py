"""Times the kernel set beside its peers on the default GPU.

Each `bench_<suite>.py` in this folder has a function `rows(device)` that yields `harness.Row`s.
"""

from __future__ import annotations

import argparse
import dataclasses
import importlib
import json
import statistics
from collections import defaultdict
from pathlib import Path
from typing import Any

SCHEMA = 1
SUITES = sorted(p.stem.removeprefix("bench_") for p in Path(__file__).parent.glob("bench_*.py"))


def speedups(rows: list[dict[str, Any]]) -> dict[tuple[str, str], list[float]]:
    """The peer's time over ours in each case, by work and peer."""
    ratios = defaultdict(list)
    for row in rows:
        for peer, us in row["us"].items():
            if peer != "ours":
                ratios[row["work"], peer].append(us / row["us"]["ours"])
    return ratios


def _measure(suite: str, results: dict[str, Any], path: Path | None) -> None:
    import torch
    import triton

    from triton_grf_kernels import default_device

    device = default_device()
    if device.type == "cpu":
        raise SystemExit("the kernel benchmarks need a GPU, and PyTorch finds none")
    runtime = getattr(torch, device.type)
    rows: list[dict[str, Any]] = []
    results["suites"][suite] = {
        "device": runtime.get_device_name(device),
        "torch": torch.__version__,
        "triton": triton.__version__,
        "rows": rows,
    }
    for row in importlib.import_module(f"bench_{suite}").rows(device):
        times = {name: round(us, 3) for name, us in row.us.items()}
        rows.append({**dataclasses.asdict(row), "us": times})
        print(row.work, row.case, *(f"{n} {us:.1f} us" for n, us in times.items()), sep=" | ")
        if path:
            path.write_text(json.dumps(results, indent=1) + "\n")
        runtime.empty_cache()
    for (work, peer), ratios in speedups(rows).items():
        mean = statistics.geometric_mean(ratios)
        print(f"{work} against {peer}: {mean:.2f}x ({min(ratios):.2f} to {max(ratios):.2f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=SUITES, default=SUITES, help="suites to run")
    parser.add_argument("--json", type=Path, help="results file; other suites' rows are kept")
    parser.add_argument("--plot", type=Path, help="image to draw from all the results")
    arguments = parser.parse_args()
    results = {"schema": SCHEMA, "suites": {}}
    if arguments.json and arguments.json.exists():
        results = json.loads(arguments.json.read_text())
        if results.get("schema") != SCHEMA:
            parser.error(f"{arguments.json} is not a results file of schema {SCHEMA}")
    for suite in arguments.only:
        _measure(suite, results, arguments.json)
    if arguments.plot:
        from plot import draw

        rows = [row for suite in results["suites"].values() for row in suite["rows"]]
        devices = sorted({suite["device"] for suite in results["suites"].values()})
        draw(speedups(rows), ", ".join(devices), arguments.plot)


if __name__ == "__main__":
    main()
