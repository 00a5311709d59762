"""`triton-grf report`: its arguments and its exit status."""

from __future__ import annotations

import argparse
import functools
from pathlib import Path

from .._core import settings
from .._report import pipeline
from .._report.gate import baseline, verdict
from .._report.model.job import DEFAULT_ADVICE_BUILDS, AnalysisOptions
from .._report.outputs import Outputs
from .._report.render.progress import Progress
from .arguments import add_any_device, add_program, positive, split_arguments, warn


def _add_options(parser: argparse.ArgumentParser) -> list[argparse.Action]:
    add = parser.add_argument
    add_file = functools.partial(add, type=Path, metavar="FILE")
    add_count = functools.partial(add, type=positive, metavar="N")
    return [
        add(
            "--device",
            action="append",
            help="Intel architectures or products, sm_90 or gfx942, separated by commas "
            f"(default: {','.join(pipeline.DEFAULT_DEVICES)})",
        ),
        add(
            "--execute",
            dest="execute_kernels",
            action="store_true",
            default=True,
            help="execute a program's kernels, as `run` does (the default)",
        ),
        add(
            "--no-execute",
            dest="execute_kernels",
            action="store_false",
            help="only compile them, for shapes too large to run and for other vendors' GPUs; "
            "the program's results are then garbage",
        ),
        add_any_device(parser),
        add("--kernel", action="append", metavar="GLOB", help="report only these kernels"),
        add("--policy", metavar="P", help=f"as in {settings.POLICY_VARIABLE} (default: its value)"),
        add_count("--num-warps", help="for a .ttir file (default: 4)"),
        add_count("--jobs", help="kernels to compile at once (default: all cores)"),
        add(
            "--explain",
            choices=("spills", "all", "none"),
            default="spills",
            help="which kernels to explain: those that still spill (default), also those that "
            "spill only in the default GRF mode, or none",
        ),
        add_count(
            "--advice-builds",
            default=DEFAULT_ADVICE_BUILDS,
            help="the most builds to spend on one kernel's advice (default: %(default)s)",
        ),
        add("--sweep", action="store_true", help="also build in every GRF mode and warp count"),
        add_file("--html", help="write one self-contained page"),
        add_file("--json", help="write the records; '-' is standard output"),
        add_file("--markdown", help="write a summary for a pull request"),
        add("--save", type=Path, metavar="DIR", help="keep each kernel's SPIR-V and binary"),
        add("--fail-on-spill", action="store_true", help="exit 1 if a kept binary spills"),
        add_file("--baseline", help="exit 1 if a kernel is worse than in this baseline or report"),
        add_file("--write-baseline", help="write a baseline to commit"),
    ]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = "a script, a .ttir, .ttgir or .spv file, a Triton cache, a decision log or a report"
    add_program(parser, "INPUT", kinds)
    _add_options(parser)


def execute(args: argparse.Namespace) -> int:
    path, module, arguments = split_arguments(args, _add_options)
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
        analysis=AnalysisOptions(
            args.save, args.explain, args.sweep, bool(args.html), args.advice_builds
        ),
    )
    request.check()
    earlier = args.baseline and baseline.read(args.baseline, request.selects, warn)
    outputs = Outputs(args.json, args.markdown, args.html, args.write_baseline)
    outputs.prepare(input=path, baseline=args.baseline)
    with Progress() as progress:
        report = pipeline.run(request, warn, progress.note)
    rows = report.rows
    comparison = earlier and verdict.compare(earlier, rows, is_complete=report.is_complete)
    outputs.write(report, comparison, args.fail_on_spill, warn)
    for failure in report.failures:
        warn(failure)
    if report.ended_by:
        warn("the report was cut short: these are the kernels that were finished")
        raise report.ended_by
    is_gate = args.fail_on_spill or args.baseline or args.write_baseline
    if is_gate and not rows:
        warn("the gate found no kernel to check: correct the input, --device or --kernel")
    if report.failures or (is_gate and not (rows and report.is_complete)):
        return 1
    return 0 if verdict.passes(rows, comparison, fail_on_spill=args.fail_on_spill) else 1
