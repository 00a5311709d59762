"""`triton-grf report`: its arguments and its exit status."""

from __future__ import annotations

import argparse
import signal
from pathlib import Path
from typing import Any

from .._core import settings
from .._report import gate, pipeline, store
from .._report.model.job import Wishes
from .._report.outputs import Outputs
from .._report.render.progress import Progress
from .words import add_any_device, positive, split_words, warn


def _add_options(parser: argparse.ArgumentParser) -> dict[str, argparse.Action]:
    options = {}

    def add(name: str, **details: Any) -> None:
        options[name] = parser.add_argument(name, **details)

    add(
        "--device",
        action="append",
        help="Intel architectures or products, sm_90 or gfx942, with commas "
        f"(default: {','.join(pipeline.DEFAULT_DEVICES)})",
    )
    add(
        "--execute",
        dest="execute_kernels",
        action="store_true",
        help="run the kernels too, as `run` does, so that a program's own checks hold",
    )
    options["--any-device"] = add_any_device(parser)
    add("--kernel", action="append", metavar="GLOB", help="report only these kernels")
    add("--policy", metavar="P", help=f"as in {settings.POLICY_VARIABLE} (default: its value)")
    add("--num-warps", type=positive, metavar="N", help="for a .ttir file (default: 4)")
    add(
        "--jobs",
        type=positive,
        metavar="N",
        help="kernels to compile at once (default: all cores)",
    )
    add(
        "--explain",
        choices=("spills", "all", "none"),
        default="spills",
        help="which kernels to explain: those that still spill (default), also those that the "
        "large mode cured, or none",
    )
    add("--sweep", action="store_true", help="also build in every mode with every warp count")
    add("--html", type=Path, metavar="FILE", help="write one self-contained page")
    add("--json", type=Path, metavar="FILE", help="write the records; '-' is standard output")
    add("--markdown", type=Path, metavar="FILE", help="write a summary for a pull request")
    add("--save", type=Path, metavar="DIR", help="keep each kernel's SPIR-V and binary")
    add("--fail-on-spill", action="store_true", help="exit 1 if a kept binary spills")
    add(
        "--baseline",
        type=Path,
        metavar="FILE",
        help="exit 1 if a kernel is worse than in this --json",
    )

    return options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] (INPUT | -m MODULE) [--] [ARGS]"
    parser.add_argument(
        "input",
        nargs=argparse.REMAINDER,
        metavar="INPUT",
        help="a script, a .ttir, .ttgir or .spv file, a Triton cache folder, a decision log or an "
        "earlier --json",
    )
    parser.add_argument(
        "-m", dest="module", nargs=argparse.REMAINDER, help="a module to run, as `python -m` does"
    )
    _add_options(parser)


def execute(args: argparse.Namespace) -> int:
    path, module, arguments = split_words(args, _add_options)
    request = pipeline.Request(
        input=path,
        module=module,
        arguments=arguments,
        execute=args.execute_kernels,
        any_device=args.any_device,
        devices=args.device,
        kernels=args.kernel or (),
        policy=args.policy,
        num_warps=args.num_warps,
        jobs=args.jobs,
        wishes=Wishes(args.save, args.explain, args.sweep, pressure=bool(args.html)),
    )
    request.check()
    baseline = args.baseline and pipeline.selected(request, store.read_rows(args.baseline, warn))
    outputs = Outputs(args.json, args.markdown, args.html)
    outputs.prepare(input=path, baseline=args.baseline)
    with Progress() as progress:
        report = pipeline.run(request, warn, progress.note)
    rows, comparison = report.rows, None
    if baseline is not None:
        comparison = gate.compare(baseline, rows, is_whole=report.is_whole)
    outputs.write(report, comparison, args.fail_on_spill, warn)
    for failure in report.failures:
        warn(failure)
    if report.interrupted:
        warn("interrupted: these are the kernels that were finished")
        return 128 + signal.SIGINT
    if not rows and (args.fail_on_spill or args.baseline):
        warn("the gate found no kernel to check: correct the input, --device or --kernel")
    passes = gate.passes(rows, comparison, fail_on_spill=args.fail_on_spill)
    return 0 if passes and report.is_whole else 1
