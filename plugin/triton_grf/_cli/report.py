"""`triton-grf report`: its arguments and its exit status."""

from __future__ import annotations

import argparse
import difflib
import signal
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .._core import settings
from .._core.errors import InputError
from .._report import gate, pipeline, store
from .._report.model.job import Wishes
from .._report.outputs import Outputs
from .._report.render.progress import Progress

_TYPO_LIKENESS = 0.85


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above zero")
    return int(text)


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
    add("--kernel", action="append", metavar="GLOB", help="report only these kernels")
    add("--policy", metavar="P", help=f"as in {settings.POLICY_VARIABLE} (default: its value)")
    add("--num-warps", type=_positive, metavar="N", help="for a .ttir file (default: 4)")
    add(
        "--jobs",
        type=_positive,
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


def _option_like(word: str, options: Iterable[str]) -> str | None:
    """The option that `word` is, begins, extends or nearly spells."""
    is_long = len(word) > len("--x")
    alike = [
        name for name in options if is_long and (name.startswith(word) or word.startswith(name))
    ]
    return next(
        iter(alike or difflib.get_close_matches(word, options, cutoff=_TYPO_LIKENESS)), None
    )


def _split_words(args: argparse.Namespace) -> tuple[Path | None, str | None, list[str]]:
    """The input, the module and the program's arguments, which begin at the first word after
    either that is no option of the report's."""
    parser = argparse.ArgumentParser("triton-grf report", allow_abbrev=False)
    options = _add_options(parser)
    first, *rest = [*(args.module or ()), *args.input] or [None]
    word_counts = {"-h": 1, "--help": 1} | {n: 1 + (a.nargs != 0) for n, a in options.items()}
    count = 0
    while count < len(rest) and (taken := word_counts.get(rest[count].partition("=")[0])):
        count += 1 if "=" in rest[count] else taken
    parser.parse_args(rest[:count], args)
    for word in rest[count:]:
        # Handed to the program, a gate's option would let the gate pass unchecked.
        if meant := _option_like(word.partition("=")[0], options):
            raise InputError(
                f"{word} would go to the program: put the report's {meant} before the program's "
                "arguments, or put those after --"
            )
    arguments = [*rest[count:], *args.program_arguments]
    if args.module is not None:
        return None, first, arguments
    return Path(first) if first else None, None, arguments


def _warn(message: str) -> None:
    print(f"triton-grf: {message}", file=sys.stderr)


def execute(args: argparse.Namespace) -> int:
    path, module, arguments = _split_words(args)
    request = pipeline.Request(
        input=path,
        module=module,
        arguments=arguments,
        execute=args.execute_kernels,
        devices=args.device,
        kernels=args.kernel or (),
        policy=args.policy,
        num_warps=args.num_warps,
        jobs=args.jobs,
        wishes=Wishes(args.save, args.explain, args.sweep, pressure=bool(args.html)),
    )
    request.check()
    baseline = args.baseline and pipeline.selected(request, store.read_rows(args.baseline, _warn))
    outputs = Outputs(args.json, args.markdown, args.html)
    outputs.prepare(input=path, baseline=args.baseline)
    with Progress() as progress:
        report = pipeline.run(request, _warn, progress.note)
    rows, comparison = report.rows, None
    if baseline is not None:
        comparison = gate.compare(baseline, rows, is_whole=report.is_whole)
    outputs.write(report, comparison, args.fail_on_spill, _warn)
    for failure in report.failures:
        _warn(failure)
    if report.interrupted:
        _warn("interrupted: these are the kernels that were finished")
        return 128 + signal.SIGINT
    if not rows and (args.fail_on_spill or args.baseline):
        _warn("the gate found no kernel to check: correct the input, --device or --kernel")
    passes = gate.passes(rows, comparison, fail_on_spill=args.fail_on_spill)
    return 0 if passes and report.is_whole else 1
