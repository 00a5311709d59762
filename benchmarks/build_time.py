"""Native build time with the plugin, beside the stock sequence: ocloc, and again on any spill.

Needs no GPU. Each result is saved as it comes, so a run that was stopped goes on from there.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from pathlib import Path

import triton

import build_time_measure as measure
import corpus
from build_time_lowering import Lowering
from build_time_summary import table

_SCHEMA = 2
_ROOT = Path(__file__).resolve().parents[1]
_PARTS = ("lower", "native", "fit", "load")


def _arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="bmg,pvc", help="default: %(default)s")
    folder = _ROOT / f"build/build-time-{triton.__version__}"
    parser.add_argument("--folder", type=Path, default=folder, help="results, and lowered kernels")
    parser.add_argument("--kernels", type=Path, help="a Triton cache to use in place of the corpus")
    parser.add_argument("--limit", type=int, help="only this many kernels, drawn at random")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop after this long")
    parser.add_argument(
        "--sample", type=int, default=4, metavar="N", help="`auto` and load time: every Nth kernel"
    )
    parser.add_argument(
        "--parts",
        nargs="*",
        choices=_PARTS,
        default=_PARTS,
        help="default: all; with none, print what has been measured. `load` needs g++ and SYCL",
    )
    parser.add_argument(
        "--claim-cores", action="store_true", help="on a busy machine, act as if a core were idle"
    )
    parser.add_argument("--load-time-child", metavar="DEVICE", help=argparse.SUPPRESS)
    return parser.parse_args()


def _saved(results):
    rows = []
    for line in results.read_text().splitlines() if results.exists() else ():
        if line.endswith("}") and line.count("{") == line.count("}"):
            rows.append(json.loads(line))
    return [row for row in rows if row["schema"] == _SCHEMA]


def _measure(part, number, case, device, arguments):
    """None for a kernel that is left out: stock Triton cannot build it either."""
    try:
        lowering = Lowering(case, device, arguments.folder)
    except (RuntimeError, triton.CompilationError) as error:
        print(f"left out: {str(error).splitlines()[-1]}", file=sys.stderr)
        return None
    # Which side goes first alternates, among the sampled kernels as well.
    plugin_first = (number // arguments.sample) % 2 == 1
    is_sampled = number % arguments.sample == 0
    if part == "native":
        return measure.native(
            case, lowering, device, plugin_first=plugin_first, with_auto=is_sampled
        )
    if part == "load" and is_sampled:
        return measure.load_time(case, plugin_first=plugin_first)
    return measure.fit(case, lowering, device) if part == "fit" else None


def _run(arguments, results, parts, devices):
    if arguments.kernels:
        cases = corpus.cases_in(arguments.kernels)
    else:
        cases = corpus.benchmark_cases(arguments.folder)
    random.Random(0).shuffle(cases)
    done = {(row["part"], row["device"], row["name"]) for row in _saved(results)}
    deadline = time.monotonic() + arguments.seconds
    for part in parts:
        jobs = [
            (number, case, device)
            for number, case in enumerate(cases[: arguments.limit])
            for device in devices
            if case.suits(device) and (part, device, case.name) not in done
        ]
        if jobs and part in ("native", "load"):
            # Starts the workers and fills the system's caches.
            _measure(part, *jobs[0], arguments)
        for position, (number, case, device) in enumerate(jobs, 1):
            if time.monotonic() > deadline:
                return
            print(f"{part} {position}/{len(jobs)} {device} {case.name}", file=sys.stderr)
            if figures := _measure(part, number, case, device, arguments):
                row = {"part": part, "device": device, "name": case.name, "family": case.family}
                with results.open("a") as file:
                    file.write(f"\n{json.dumps({'schema': _SCHEMA, **row, **figures})}")


def main():
    arguments = _arguments()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    results = arguments.folder / ("outside.jsonl" if arguments.kernels else "results.jsonl")
    child, devices = arguments.load_time_child, arguments.device.split(",")
    parts = ["load"] if child else [part for part in arguments.parts if part != "load"]
    if parts:
        with tempfile.TemporaryDirectory() as scratch:
            measure.start(scratch, claim_cores=arguments.claim_cores)
            _run(arguments, results, parts, [child] if child else devices)
    if child:
        return
    if "load" in arguments.parts:
        sys.path.append(str(_ROOT / "python_tests"))
        from support import level_zero

        for device in devices:
            level_zero.run(device, __file__, *sys.argv[1:], "--load-time-child", device, check=True)
    rows = _saved(results)
    print(table(rows) if rows else f"no results in {results}")


if __name__ == "__main__":
    main()
