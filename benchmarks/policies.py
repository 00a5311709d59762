"""Times every Triton kernel of the examples and of the kernel set under each GRF policy.

Meant for a machine with an Intel GPU. Without one it runs small problems on the CPU device,
which shows each policy's decisions but whose times say nothing about a GPU.
`triton-grf compare` measures in the same way, for a program of your own.
"""

from __future__ import annotations

import argparse
import json
import statistics
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from tabulate import tabulate

from triton_grf import InputError, ToolError
from triton_grf._compare import runs
from triton_grf._report.collect.program import Program

SCHEMA = 1
POLICIES = ("stock", "never", "always", "spill", "fit")
KERNEL_SET = ("smoothquant", "gdn_split", "matmul", "grouped_matmul", "grouped_conv")
_HERE = Path(__file__).resolve().parent
_EXAMPLES = sorted(map(str, (_HERE.parent / "examples").glob("*.py")))
_CPU_NOTE = "There is no XPU here: these are the CPU device's times and say nothing about a GPU."


def _say(message: str) -> None:
    print(message, file=sys.stderr)


def measure(plan: runs.Plan, policy: str, workloads: list[str]) -> dict[str, Any]:
    """One policy's results. Of launches with one name and the same shapes, the last counts."""
    with tempfile.TemporaryDirectory() as folder:
        ended = Path(folder, "errors.json")
        program = Program([str(_HERE / "policies_measure.py"), str(ended), *workloads])
        _say(f"Running under {policy}")
        run = runs.run_once(replace(plan, program=program), policy, Path(folder, "run"))
        errors = json.loads(ended.read_text()) if ended.exists() else {}
    for workload in workloads:
        errors.setdefault(workload, f"its process ended with status {run.status}")
    if any(errors.values()):
        _say(run.output)
    return {
        "device": run.machine and run.machine.gpu,
        "on_xpu": not plan.simulation,
        "torch": run.machine and run.machine.torch,
        "triton": run.machine and run.machine.triton,
        "timings": {
            f"{case.section}: {case.name} {' '.join(case.shapes)}": {
                "us": case.time_us,
                "decision": case.decision,
            }
            for case in run.cases.values()
            if case.time_us
        },
        "errors": {name: error for name, error in errors.items() if error},
    }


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
    try:
        policies = runs.policies_named(args.policy or POLICIES)
        plan = runs.plan_for_this_machine(Program([]), policies, 1, args.device, _say)
    except InputError as error:
        parser.error(str(error))
    except ToolError as error:
        sys.exit(str(error))
    plan = replace(plan, timed=True, cold=False)
    results = {policy: measure(plan, policy, args.workloads) for policy in policies}
    text = table(results)
    print(text, end="")
    args.output.write_text(text)
    if args.json:
        args.json.write_text(json.dumps({"schema": SCHEMA, "policies": results}, indent=1) + "\n")
    return int(any(result["errors"] for result in results.values()))


if __name__ == "__main__":
    sys.exit(main())
