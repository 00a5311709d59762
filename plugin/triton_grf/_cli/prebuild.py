"""`triton-grf prebuild`: its arguments, its summary and its exit status."""

from __future__ import annotations

import argparse
import os
from collections import Counter
from pathlib import Path

from .._bundle.store import Bundle
from .._compat.prebuild.jobs import Result
from .._core import settings
from .._core.counts import plural
from .._core.errors import InputError
from .._prebuild import listing, pipeline
from .._report.collect.program import Program
from .._report.formatting import printable, title_of
from .._report.model.row import Row
from .._report.render.progress import Progress
from .arguments import add_any_device, add_program, positive, split_arguments, warn

_FAULTS = ("missing", "left out", "failed")
_FAULTS_SHOWN = 20


def _path(text: str) -> Path:
    """No shell expands `--output=~/kernels`, and the variable that names the bundle takes `~`."""
    if not text.strip():
        raise argparse.ArgumentTypeError("it is empty")
    return Path(os.path.expanduser(text))


def _add_options(parser: argparse.ArgumentParser) -> list[argparse.Action]:
    add = parser.add_argument
    return [
        add("--device", action="append", help="Intel cards or architectures, separated by commas"),
        add(
            "--output", type=_path, metavar="DIR", help="the bundle: a new folder, or one to add to"
        ),
        add("--check", action="store_true", help="build nothing; exit 1 if a kernel is missing"),
        add("--list", action="store_true", help="show what the bundle holds, and for what"),
        add("--lts", action="store_true", help="for Intel's long-term-support drivers as well"),
        add(
            "--no-execute",
            action="store_true",
            help="launch nothing, which is much quicker; the program's results are then garbage",
        ),
        add(
            "--launchers",
            action="store_true",
            help="also compile Triton's C++ into this machine's cache, as for a container image",
        ),
        add_any_device(parser),
        add("--policy", metavar="P", help=f"as in {settings.POLICY_VARIABLE} (default: its value)"),
        add("--jobs", type=positive, metavar="N", help="builds at once (default: all cores)"),
    ]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_program(parser, "INPUT", "a script or a Triton cache; with --list, the bundle")
    _add_options(parser)


def _list(folder: Path | None) -> int:
    if folder is None:
        raise InputError("give --list a bundle's folder")
    text, faults = listing.describe(Bundle(folder))
    print(text)
    for fault in faults:
        warn(f"{printable(fault)}; delete it, and run `triton-grf prebuild` again")
    return int(bool(faults))


def _input(path: Path | None, module: str | None, arguments: list[str]) -> Path | Program:
    if module is not None:
        return Program.of_module(module, arguments)
    if path is None:
        raise InputError("nothing to prebuild: give a script, -m MODULE or a Triton cache")
    if not path.exists():
        raise InputError(f"{path} does not exist: check the path")
    if not path.is_dir():
        return Program.of_script(path, arguments, "give a script, -m MODULE or a Triton cache")
    if arguments:
        raise InputError(f"{arguments[0]} is no option of prebuild's, and {path} is no program")
    return path


def _summarise(results: list[Result], bundle: Path) -> None:
    faults = sorted(
        (each.status, title_of(each.name, each.gpu, each.config), each.cause)
        for each in results
        if each.status in _FAULTS
    )
    for status, title, cause in faults[:_FAULTS_SHOWN]:
        warn("\n    ".join(map(printable, f"{status}: {title}: {cause}".splitlines())))
    if len(faults) > _FAULTS_SHOWN:
        warn(f"and {len(faults) - _FAULTS_SHOWN:,} more")
    if libraries := sum(not each.is_kernel and each.status == "built" for each in results):
        print(
            f"Triton's cache has {plural(libraries, 'C++ library', 'C++ libraries')} for launching"
        )
    counts = Counter[str](each.status for each in results if each.is_kernel)
    words = {"built": "built", "present": "already there", **{each: each for each in _FAULTS}}
    parts = [f"{counts[status]:,} {word}" for status, word in words.items() if status in counts]
    print(f"{bundle}: {plural(counts.total(), 'kernel')}{': ' if parts else ''}{', '.join(parts)}")


def execute(args: argparse.Namespace) -> int:
    path, module, arguments = split_arguments(args, _add_options)
    if args.list:
        others = args.check, args.device, args.lts, args.launchers, args.policy, module, arguments
        if any(others) or (path and args.output):
            raise InputError("--list takes a bundle's folder, and nothing else")
        return _list(path or args.output)
    if not (args.device and args.output):
        raise InputError("give the cards and the bundle, as in --device B580,pvc --output DIR")
    if args.check and args.launchers:
        raise InputError("--check builds nothing: leave out --launchers")
    request = pipeline.Request(
        input=_input(path, module, arguments),
        bundle=args.output,
        devices=args.device,
        only_checks=args.check,
        also_lts=args.lts,
        launchers=args.launchers,
        execute=not args.no_execute,
        any_device=args.any_device,
        policy=args.policy,
        jobs=args.jobs,
    )
    with Progress() as progress:
        outcome = pipeline.run(
            request, warn, lambda done: progress.note(Row(done.name, "", "", ""))
        )
    _summarise(outcome.results, args.output)
    for failure in outcome.failures:
        warn(failure)
    has_kernel = any(each.is_kernel for each in outcome.results)
    if not has_kernel and not outcome.failures:
        is_cache = isinstance(request.input, Path)
        advice = "give a Triton cache" if is_cache else "does it need arguments, or --any-device?"
        warn(f"{path or module} has no Triton kernel for an Intel GPU: {advice}")
    failing = _FAULTS if args.check else ("failed",)
    has_fault = any(each.status in failing for each in outcome.results)
    holds_any = any(e.is_kernel and e.status not in _FAULTS for e in outcome.results)
    return int(has_fault or bool(outcome.failures) or not holds_any)
