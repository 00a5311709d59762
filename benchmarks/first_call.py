"""A first call of autotuned kernels, to the last binary loaded: stock Triton beside each setting.

Needs no GPU: the real Level Zero driver builds and loads, and nothing is launched or timed.
Each figure comes from a new process with empty caches, and the warm one from a second process.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import triton
from tabulate import tabulate

from first_call_programs import PROGRAMS

_HERE = Path(__file__).resolve().parent
_SIDES = ("stock", "off", "all", "prune", "first")
_PATHS = ("native", "load")
_WARM_RUNS = 3


def _arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", default=["own"], help=f"of {', '.join(PROGRAMS)}")
    parser.add_argument("--device", default="bmg")
    parser.add_argument("--paths", nargs="+", choices=_PATHS, default=_PATHS)
    parser.add_argument("--sides", nargs="+", choices=_SIDES, default=("stock", "all", "prune"))
    parser.add_argument("--folder", type=Path, help="keep the caches and the decision logs here")
    parser.add_argument(
        "--claim-cores",
        action="store_true",
        help="count every core as idle: for a run at raised priority on a busy machine",
    )
    return parser.parse_args()


def _folder_with_ocloc(folder):
    """Stock Triton runs the `ocloc` on the PATH."""
    doctor = [Path(sys.executable).with_name("triton-grf"), "doctor", "--json"]
    command = json.loads(subprocess.run(doctor, capture_output=True).stdout)["ocloc"]
    script = folder / "bin/ocloc"
    script.parent.mkdir(exist_ok=True)
    script.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    script.chmod(0o755)
    return script.parent


def _run(arguments, program, path, side, folder):
    sys.path.append(str(_HERE.parent / "python_tests"))
    from support import level_zero

    (folder / "driver").mkdir(parents=True, exist_ok=True)
    env = {
        "TRITON_CACHE_DIR": str(folder / "triton"),
        # As on a user's machine, the driver keeps what it builds.
        "NEO_CACHE_PERSISTENT": "1",
        "NEO_CACHE_DIR": str(folder / "driver"),
        "TRITON_INTEL_LARGE_GRF": "" if side == "stock" else "spill",
        "TRITON_INTEL_GRF_AUTOTUNE": "" if side == "stock" else side,
        **({"TRITON_XPU_GEN_NATIVE_CODE": "1"} if path == "native" else {}),
    }
    if side == "stock":
        env["PATH"] = f"{_folder_with_ocloc(folder)}{os.pathsep}{os.environ['PATH']}"
    else:
        env["TRITON_INTEL_GRF_LOG"] = str(folder / "decisions.jsonl")
    result = folder / "result.json"
    command = [_HERE / "first_call_programs.py", program, result]
    command += ["--claim-cores"] if arguments.claim_cores else []
    level_zero.run(arguments.device, *command, env=env, check=True)
    return json.loads(result.read_text())


def _wrong_drops(every, pruned):
    """How many configs `prune` dropped, and how many of those were clean when they were built."""
    dropped = every["spills"].keys() - pruned["spills"].keys()
    return f"{len(dropped)} ({sum(every['spills'][config] == 0 for config in dropped)})"


def _rows(arguments, program, path, root):
    def run(side):
        return _run(arguments, program, path, side, root / f"{program}-{path}-{side}")

    colds = {side: run(side) for side in arguments.sides}
    # In turns, so that whatever disturbs the machine disturbs every side.
    warms = [{side: run(side)["seconds"] for side in colds} for _ in range(_WARM_RUNS)]
    for side, cold in colds.items():
        row = {
            "program": program,
            "path": path,
            "side": side,
            "timed": len(cold["spills"]),
            "cold s": f"{cold['seconds']:.1f}",
            "faster": f"{colds.get('stock', cold)['seconds'] / cold['seconds']:.2f}x",
            "warm s": f"{min(warm[side] for warm in warms):.3f}",
        }
        if side == "prune" and "all" in colds:
            row["dropped (clean)"] = _wrong_drops(colds["all"], cold)
        print(row, file=sys.stderr)
        yield row


def main():
    arguments = _arguments()
    with tempfile.TemporaryDirectory() as scratch:
        root = (arguments.folder or Path(scratch)).resolve()
        rows = [
            row
            for program in arguments.programs
            for path in arguments.paths
            for row in _rows(arguments, program, path, root)
        ]
    print(f"Triton {triton.__version__}, {arguments.device}, {len(os.sched_getaffinity(0))} cores")
    print(tabulate(rows, "keys", "github", disable_numparse=True))


if __name__ == "__main__":
    main()
