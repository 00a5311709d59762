"""A first call of autotuned kernels, to the last binary loaded: stock Triton beside each setting.

Needs no GPU: the real Level Zero driver builds and loads, and nothing is launched or timed.
Each figure comes from a new process with empty caches, and the warm one from a second process.
For the side `prebuilt`, `triton-grf prebuild` first writes a bundle, and nothing may be compiled.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import triton
from tabulate import tabulate

import first_call_lookups
from first_call_programs import PROGRAMS

_HERE = Path(__file__).resolve().parent
_SIDES = ("stock", "off", "all", "prune", "first", "prebuilt")
_PATHS = ("native", "load")


def _arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", default=["own"], help=f"of {', '.join(PROGRAMS)}")
    parser.add_argument("--device", default="bmg")
    parser.add_argument("--paths", nargs="+", choices=_PATHS, default=_PATHS)
    parser.add_argument("--sides", nargs="+", choices=_SIDES, default=("stock", "all", "prune"))
    parser.add_argument("--folder", type=Path, help="keep the caches and the decision logs here")
    parser.add_argument("--warm-runs", type=int, default=3, metavar="N")
    parser.add_argument("--lookups", action="store_true", help="time misses and a large bundle")
    parser.add_argument("--launchers", action="store_true", help="time Triton's C++ compiles too")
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


def _prebuild(arguments, program, bundle):
    """Returns the seconds that it took."""
    command = [Path(sys.executable).with_name("triton-grf"), "prebuild", "--no-execute"]
    command += ["--device", arguments.device, "--output", bundle]
    command += [] if program == "model" else ["--any-device"]
    began = time.perf_counter()
    script = [_HERE / "first_call_programs.py", program, "--", "--prebuild"]
    subprocess.run([*command, *script], check=True, stdout=sys.stderr)
    return time.perf_counter() - began


def _host_code_seconds(host_code):
    """The time that Triton takes to compile each of these, one after the other, by its name."""
    from support import level_zero
    from triton_grf._compat.prebuild import launchers

    seconds = {}
    with tempfile.TemporaryDirectory() as cache:
        variables = {"TRITON_CACHE_DIR": cache, **level_zero.launcher_toolchain()}
        with mock.patch.dict(os.environ, variables):
            for name, text in host_code:
                began = time.perf_counter()
                launchers.compile_into_cache(launchers.HostCode(name, text))
                seconds.setdefault(name, []).append(time.perf_counter() - began)
    return ", ".join(f"{len(each)} {name} {sum(each):.1f} s" for name, each in seconds.items())


def _run(arguments, program, path, side, folder):
    from support import level_zero

    (folder / "driver").mkdir(parents=True, exist_ok=True)
    env = {
        "TRITON_CACHE_DIR": str(folder / "triton"),
        # As on a user's machine, the driver keeps what it builds.
        "NEO_CACHE_PERSISTENT": "1",
        "NEO_CACHE_DIR": str(folder / "driver"),
        "TRITON_INTEL_LARGE_GRF": "" if side == "stock" else "spill",
        "TRITON_INTEL_GRF_AUTOTUNE": "" if side in ("stock", "prebuilt") else side,
        **({"TRITON_XPU_GEN_NATIVE_CODE": "1"} if path == "native" else {}),
    }
    if program == "model":
        # Its simulated device imports the plugin, which must then be told to leave Triton alone.
        env["TRITON_INTEL_LARGE_GRF"] = "stock" if side == "stock" else "spill"
        env.update(
            BENCHMARK_DEVICE=arguments.device, TORCHINDUCTOR_CACHE_DIR=str(folder / "graphs")
        )
        env["TORCHINDUCTOR_XPU_KERNEL_FORMAT"] = "zebin" if path == "native" else "spv"
    if side == "prebuilt":
        bundle = str(folder.with_name(f"{program}-bundle"))
        env.update(TRITON_INTEL_GRF_PREBUILT=bundle, TRITON_INTEL_GRF_PREBUILT_ONLY="1")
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


def _beside_stock(prebuilt, colds, warms):
    """The quickest of several cold starts from the bundle, against stock's cold and warm ones."""
    for unit, key in (("", "seconds"), (" in CPU time", "cpu_seconds")):
        least, warm = min(run[key] for run in prebuilt), min(run["stock"][key] for run in warms)
        yield f"cold s{unit}", f"{least:.2f}"
        yield f"faster{unit}", f"{colds['stock'][key] / least:.2f}x"
        yield f"of warm stock{unit}", f"{least / warm:.2f}x"


def _rows(arguments, program, path, root):
    def run(side):
        return _run(arguments, program, path, side, root / f"{program}-{path}-{side}")

    def run_afresh(side):
        shutil.rmtree(root / f"{program}-{path}-{side}", ignore_errors=True)
        return run(side)

    colds = {side: run_afresh(side) for side in arguments.sides}
    # In turns, so that whatever disturbs the machine disturbs every side.
    warms = [{side: run(side) for side in colds} for _ in range(arguments.warm_runs)]
    for side, cold in colds.items():
        row = {
            "program": program,
            "path": path,
            "side": side,
            "kernels": cold["kernels"],
            "timed": len(cold["spills"]),
            "cold s": f"{cold['seconds']:.2f}",
            "faster": f"{colds.get('stock', cold)['seconds'] / cold['seconds']:.2f}x",
            "warm s": f"{min(warm[side]['seconds'] for warm in warms):.3f}",
        }
        if side == "prune" and "all" in colds:
            row["dropped (clean)"] = _wrong_drops(colds["all"], cold)
        if side == "prebuilt" and "stock" in colds:
            row.update(_beside_stock([cold, *(run_afresh(side) for _ in warms[1:])], colds, warms))
        if side == "prebuilt" and arguments.launchers and path == arguments.paths[0]:
            row["C++, in no figure"] = _host_code_seconds(cold["host_code"])
        print(row, file=sys.stderr)
        yield row


def main():
    arguments = _arguments()
    sys.path.append(str(_HERE.parent / "python_tests"))
    with tempfile.TemporaryDirectory() as scratch:
        root = (arguments.folder or Path(scratch)).resolve()
        rows = []
        for program in arguments.programs:
            bundle = root / f"{program}-bundle"
            if "prebuilt" in arguments.sides or arguments.lookups:
                seconds = _prebuild(arguments, program, bundle)
                print(f"{program}: prebuilt in {seconds:.1f} s", file=sys.stderr)
            if arguments.lookups:
                rows += first_call_lookups.rows(arguments.device, program, bundle, root)
            for path in () if arguments.lookups else arguments.paths:
                rows += _rows(arguments, program, path, root)
    print(f"Triton {triton.__version__}, {arguments.device}, {len(os.sched_getaffinity(0))} cores")
    print(tabulate(rows, "keys", "github", disable_numparse=True))


if __name__ == "__main__":
    main()
