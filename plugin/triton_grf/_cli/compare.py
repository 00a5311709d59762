"""`triton-grf compare`: its arguments and its exit status."""

from __future__ import annotations

import argparse
import functools
from pathlib import Path

from .._compare import render, runs
from .._compare.summary import summarise
from .._core import settings
from .._core.errors import InputError
from .._report.collect.program import Program
from .._report.outputs import Outputs, write_output
from .words import add_any_device, positive, split_words, warn


def _add_options(parser: argparse.ArgumentParser) -> dict[str, argparse.Action]:
    actions = (
        parser.add_argument(
            "--policy",
            action="append",
            metavar="P",
            help=f"a value of {settings.POLICY_VARIABLE} to hold against stock Triton; repeatable "
            f"(default: {', '.join(runs.POLICIES[1:])})",
        ),
        parser.add_argument(
            "--runs",
            type=positive,
            default=runs.DEFAULT_RUNS,
            metavar="N",
            help=f"runs of the program under each policy (default: {runs.DEFAULT_RUNS})",
        ),
        parser.add_argument(
            "--device",
            help=f"the GPU to build for when there is no XPU (default: {runs.DEFAULT_DEVICE})",
        ),
        add_any_device(parser),
        parser.add_argument(
            "--markdown", type=Path, metavar="FILE", help="write a summary to paste into an issue"
        ),
        parser.add_argument(
            "--json", type=Path, metavar="FILE", help="write every figure; '-' is standard output"
        ),
    )
    return {action.option_strings[0]: action for action in actions}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] (SCRIPT | -m MODULE) [--] [ARGS]"
    parser.add_argument("input", nargs=argparse.REMAINDER, metavar="SCRIPT", help="a script to run")
    parser.add_argument(
        "-m", dest="module", nargs=argparse.REMAINDER, help="a module to run, as `python -m` does"
    )
    _add_options(parser)


def _show_failures(results: runs.Results) -> None:
    endings: dict[tuple[int, str], list[str]] = {}
    for policy, its_runs in results.runs.items():
        if its_runs and its_runs[-1].status:
            endings.setdefault((its_runs[-1].status, its_runs[-1].output), []).append(policy)
    for (status, output), policies in endings.items():
        warn(f"under {', '.join(policies)} the program ended with status {status}:\n{output}")


def execute(args: argparse.Namespace) -> int:
    script, module, arguments = split_words(args, _add_options)
    if script is None and args.module is None and arguments:
        script, arguments = Path(arguments[0]), arguments[1:]
    if module:
        program = Program.of_module(module, arguments)
    elif script:
        program = Program.of_script(script, arguments, "give a script, or -m MODULE")
    else:
        raise InputError("nothing to compare: give a SCRIPT, or -m MODULE")
    program.any_device = args.any_device
    if args.runs < 2:
        raise InputError("one run cannot tell a gain from noise: give --runs 2 or more")
    policies = runs.policies_named([runs.POLICIES[0], *(args.policy or runs.POLICIES)])
    if len(policies) < 2:
        raise InputError(f"{policies[0]} is always run: give --policy another policy")
    outputs = Outputs(args.json, args.markdown)
    outputs.prepare(program=script)
    plan = runs.plan_for_this_machine(program, policies, args.runs, args.device, warn)
    with runs.conducted(plan, warn) as results:
        comparison = summarise(plan, results)
    _show_failures(results)
    if comparison.kernels:
        has_failed = results.interrupted or results.has_failure
        put = functools.partial(write_output, has_failed=has_failed, warn=warn)
        try:
            put(outputs.json, [render.json(comparison)])
            put(outputs.markdown, [render.markdown(comparison)])
        finally:
            print(render.terminal(comparison), end="", file=outputs.screen, flush=True)
    elif not results.interrupted and not results.has_failure:
        warn(
            "the program launched no Triton kernel, so there is nothing to compare: put its "
            "tensors on the XPU, and call a Triton kernel or torch.compile"
        )
    if results.ended_by:
        warn("interrupted")
        raise results.ended_by
    is_fine = comparison.kernels and all(policy.is_sound for policy in comparison.policies)
    return 0 if is_fine else 1
