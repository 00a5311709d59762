"""Times every Triton kernel of the examples and of the kernel set under each GRF policy.

Meant for a machine with an Intel GPU. Without one it runs small problems on the CPU device,
which shows each policy's decisions but whose times say nothing about a GPU.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from tabulate import tabulate

SCHEMA = 1
POLICIES = ("stock", "never", "always", "spill", "fit")
KERNEL_SET = ("smoothquant", "gdn_split", "matmul", "grouped_matmul", "grouped_conv")
_HERE = Path(__file__).resolve().parent
_EXAMPLES = sorted(map(str, (_HERE.parent / "examples").glob("*.py")))
_CPU_NOTE = "There is no XPU here: these are the CPU device's times and say nothing about a GPU."


def measure(policy: str, workloads: list[str], device: str | None) -> dict[str, Any]:
    """One policy's results, from a process of its own since a policy is fixed at start-up."""
    environment = {
        **os.environ,
        "TRITON_INTEL_LARGE_GRF": policy,
        # That launcher goes round Triton's, which is where launches are timed.
        "TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER": "0",
    }
    command = [str(Path(sys.executable).with_name("triton-grf")), "run"]
    command += ["--device", device] if device else []
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results.json")
        command += [str(_HERE / "policies_measure.py"), str(results), *workloads]
        status = subprocess.run(command, env=environment, stdout=sys.stderr).returncode
        if not results.exists():
            sys.exit(status or 1)
        measured = json.loads(results.read_text())
    for workload in workloads:
        measured["errors"].setdefault(workload, f"its process ended with status {status}")
    measured["errors"] = {name: error for name, error in measured["errors"].items() if error}
    return measured


def _cell(timing: dict[str, Any] | None) -> str:
    if timing is None:
        return "-"
    decision = timing["decision"]
    if decision is None:
        return f"{timing['us']:.1f}"
    build = f"{decision['grf']}, {decision['num_warps']}, {decision['spill_bytes']}"
    return f"{timing['us']:.1f} ({build})"


def _speedup(baseline: dict[str, Any], timings: dict[str, Any]) -> str:
    ratios = [baseline[name]["us"] / timings[name]["us"] for name in timings if name in baseline]
    return f"{statistics.geometric_mean(ratios):.2f}x" if ratios else "-"


def table(results: dict[str, dict[str, Any]]) -> str:
    """Markdown, with a row for each kernel and a column for each policy."""
    timings = {policy: result["timings"] for policy, result in results.items()}
    names = dict.fromkeys(name for each in timings.values() for name in each)
    rows = [[name, *(_cell(each.get(name)) for each in timings.values())] for name in names]
    baseline, first = next(iter(results.items()))
    speedups = [_speedup(timings[baseline], each) for each in timings.values()]
    rows.append([f"Speed-up over {baseline}, geometric mean", *speedups])
    failures = [
        f"Failed under {policy}: {workload}: {error}"
        for policy, result in results.items()
        for workload, error in result["errors"].items()
    ]
    paragraphs = [
        f"{first['device']}; torch {first['torch']}, Triton {first['triton']}",
        *([] if first["on_xpu"] else [_CPU_NOTE]),
        "Median microseconds per launch (registers, warps, spill bytes per hardware thread).",
        tabulate(rows, ["Kernel", *results], tablefmt="github", disable_numparse=True),
        *failures,
    ]
    return "\n\n".join(paragraphs) + "\n"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "workloads",
        nargs="*",
        default=[*_EXAMPLES, *KERNEL_SET],
        help=f"scripts, or any of {', '.join(KERNEL_SET)} (default: examples/*.py and all those)",
    )
    parser.add_argument(
        "--policy", action="append", help=f"repeatable (default: {', '.join(POLICIES)})"
    )
    parser.add_argument("--device", help="the GPU to decide for when there is no XPU")
    parser.add_argument("--output", type=Path, default=Path("policies.md"), help="the table")
    parser.add_argument("--json", type=Path, help="also write every time and decision here")
    args = parser.parse_args()
    for workload in args.workloads:
        if workload not in KERNEL_SET and not Path(workload).is_file():
            parser.error(f"{workload} is neither a script nor one of {', '.join(KERNEL_SET)}")
    for path in filter(None, (args.output, args.json)):
        if not path.parent.is_dir():
            parser.error(f"the folder of {path} does not exist")
    policies = args.policy or POLICIES
    results = {policy: measure(policy, args.workloads, args.device) for policy in policies}
    text = table(results)
    print(text, end="")
    args.output.write_text(text)
    if args.json:
        args.json.write_text(json.dumps({"schema": SCHEMA, "policies": results}, indent=1) + "\n")
    return int(any(result["errors"] for result in results.values()))


if __name__ == "__main__":
    sys.exit(main())
