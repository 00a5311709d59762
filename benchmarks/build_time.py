"""Native build time with the plugin, beside the stock sequence: ocloc, and again on any spill.

Needs no GPU. Each result is saved as it comes, so a run that was stopped goes on from there.
"""

import argparse
import json
import random
import sys
import tempfile
from pathlib import Path

import build_time_measure as measure
import corpus
from build_time_summary import table

_SCHEMA = 1
_ROOT = Path(__file__).resolve().parents[1]


def _arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="bmg,pvc,dg2", help="default: %(default)s")
    parser.add_argument("--folder", type=Path, default=_ROOT / "build/build-time", help="results")
    parser.add_argument("--kernels", type=Path, help="a Triton cache to use in place of the corpus")
    parser.add_argument("--limit", type=int, help="only this many kernels, drawn at random")
    parser.add_argument(
        "--sample", type=int, default=4, metavar="N", help="`auto` and load time: every Nth kernel"
    )
    parser.add_argument("--no-load-time", action="store_true", help="needs neither g++ nor SYCL")
    parser.add_argument("--table", action="store_true", help="only print what has been measured")
    parser.add_argument("--load-time-child", metavar="DEVICE", help=argparse.SUPPRESS)
    return parser.parse_args()


def _saved(results):
    rows = []
    for line in results.read_text().splitlines() if results.exists() else ():
        if line.endswith("}") and line.count("{") == line.count("}"):
            rows.append(json.loads(line))
    return [row for row in rows if row["schema"] == _SCHEMA]


def _measure_missing(results, path, jobs, measure_one):
    """`jobs` are (number, case, device). The first is run once more beforehand, to warm up."""
    done = {(row["path"], row["device"], row["name"]) for row in _saved(results)}
    jobs = [job for job in jobs if (path, job[2], job[1].name) not in done]
    for position, (number, case, device) in enumerate(jobs[:1] + jobs):
        print(f"{path} {position}/{len(jobs)} {device} {case.name}", file=sys.stderr)
        try:
            figures = measure_one(number, case, device)
        except Exception:
            if measure.stock_can_build(case, device):
                raise
            print("left out: stock Triton cannot build it either", file=sys.stderr)
            continue
        if position:
            row = {"path": path, "device": device, "name": case.name, "family": case.family}
            with results.open("a") as file:
                print(f"\n{json.dumps({'schema': _SCHEMA, **row, **figures})}", end="", file=file)


def _run(arguments, results):
    if arguments.kernels:
        cases = corpus.cases_in(arguments.kernels)
    else:
        cases = corpus.benchmark_cases(arguments.folder)
    random.Random(0).shuffle(cases)
    child = arguments.load_time_child
    devices = [child] if child else arguments.device.split(",")
    jobs = [
        (number, case, device)
        for number, case in enumerate(cases[: arguments.limit])
        for device in devices
        if case.suits(device)
    ]

    def is_sampled(number):
        return number % arguments.sample == 0

    # Which side goes first alternates, among the sampled kernels as well.
    def plugin_first(number):
        return (number // arguments.sample) % 2 == 1

    def load_time(number, case, device):
        return measure.load_time(case, plugin_first=plugin_first(number))

    def native(number, case, device):
        order = plugin_first(number)
        return measure.native(case, device, plugin_first=order, with_auto=is_sampled(number))

    if child:
        _measure_missing(results, "load", [job for job in jobs if is_sampled(job[0])], load_time)
        return
    _measure_missing(results, "native", jobs, native)
    if not arguments.no_load_time:
        sys.path.append(str(_ROOT / "python_tests"))
        from support import level_zero

        for device in devices:
            level_zero.run(device, __file__, *sys.argv[1:], "--load-time-child", device, check=True)


def main():
    arguments = _arguments()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    results = arguments.folder / ("outside.jsonl" if arguments.kernels else "results.jsonl")
    if not arguments.table:
        with tempfile.TemporaryDirectory() as scratch:
            measure.start(scratch)
            _run(arguments, results)
    if not arguments.load_time_child:
        rows = _saved(results)
        print(table(rows) if rows else f"no results in {results}")


if __name__ == "__main__":
    main()
