"""`triton-grf compare`: its arguments and its exit status."""

from __future__ import annotations

import argparse
import functools
from importlib import util
from pathlib import Path

from .._compare import render, runs
from .._compare.summary import summarise
from .._core import settings
from .._core.errors import InputError, PolicyError, ToolError
from .._core.policy import parse_table
from .._cpu import session
from .._report.collect.program import Program
from .._report.outputs import Outputs, write_output
from .arguments import (
    DEFAULT_DEVICE,
    add_any_device,
    add_program,
    positive,
    simulated_gpu,
    split_arguments,
    warn,
)


def _add_options(parser: argparse.ArgumentParser) -> list[argparse.Action]:
    add = parser.add_argument
    return [
        add(
            "--policy",
            action="append",
            metavar="P",
            help=f"a value of {settings.POLICY_VARIABLE} to compare with stock Triton; repeatable "
            f"(default: {', '.join(runs.POLICIES[1:])})",
        ),
        add(
            "--runs",
            type=positive,
            default=runs.DEFAULT_RUNS,
            metavar="N",
            help=f"runs of the program under each policy (default: {runs.DEFAULT_RUNS})",
        ),
        add("--device", help=f"the GPU to simulate if there is no XPU (default: {DEFAULT_DEVICE})"),
        add_any_device(parser),
        add("--markdown", type=Path, metavar="FILE", help="write a summary to paste into an issue"),
        add("--json", type=Path, metavar="FILE", help="write every figure; '-' is standard output"),
    ]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_program(parser, "SCRIPT", "a script to run")
    _add_options(parser)


def _policies(named: list[str] | None) -> list[str]:
    """Stock Triton first, then each policy once, in its canonical spelling."""
    texts = [runs.POLICIES[0], *(named or runs.POLICIES)]
    try:
        policies = list(dict.fromkeys(str(parse_table(text)) for text in texts))
    except PolicyError as error:
        raise PolicyError(f"--policy takes one value, and can be repeated: {error}") from None
    if len(policies) < 2:
        raise InputError(f"{policies[0]} is always run: give --policy another policy")
    return policies


def _simulation_variables(args: argparse.Namespace) -> dict[str, str]:
    """Empty on a real XPU. Raises now for anything that would fail every run."""
    try:
        gpu = simulated_gpu(args)
    except InputError as error:
        raise InputError(f"{error}; a --device for the program goes after --") from None
    settings.validate()
    session.plugin_variables()
    if util.find_spec("numpy") is None:
        raise ToolError("outputs are compared with NumPy, which is missing: pip install numpy")
    return session.simulation_variables(gpu, warn) if gpu else {}


def _show_failures(results: runs.Results) -> None:
    endings: dict[tuple[int, str], list[str]] = {}
    for policy, its_runs in results.runs.items():
        if its_runs and its_runs[-1].status:
            endings.setdefault((its_runs[-1].status, its_runs[-1].output), []).append(policy)
    for (status, output), policies in endings.items():
        warn(f"under {', '.join(policies)} the program ended with status {status}:\n{output}")


def execute(args: argparse.Namespace) -> int:
    script, module, arguments = split_arguments(args, _add_options)
    if script is None and args.module is None and arguments:
        script, arguments = Path(arguments[0]), arguments[1:]
    if module:
        program = Program.of_module(module, arguments)
    elif script:
        program = Program.of_script(script, arguments, "give a script, or -m MODULE")
    else:
        raise InputError("nothing to compare: give a SCRIPT, or -m MODULE")
    if args.runs < 2:
        raise InputError("one run cannot tell a gain from noise: give --runs 2 or more")
    policies, outputs = _policies(args.policy), Outputs(args.json, args.markdown)
    outputs.prepare(program=script)
    experiment = runs.Experiment(program, policies, args.runs, _simulation_variables(args))
    with runs.run_all(experiment, warn) as results:
        comparison = summarise(experiment, results)
    _show_failures(results)
    has_failed = results.interrupted or results.has_failure
    if comparison.kernels:
        write = functools.partial(write_output, has_failed=has_failed, warn=warn)
        try:
            write(outputs.json, [render.json(comparison)])
            write(outputs.markdown, [render.markdown(comparison)])
        finally:
            print(render.terminal(comparison), end="", file=outputs.screen, flush=True)
    elif not has_failed:
        warn(
            "the program launched no Triton kernel, so there is nothing to compare: put its "
            "tensors on the XPU, and call a Triton kernel or torch.compile"
        )
    if results.ended_by:
        warn("interrupted")
        raise results.ended_by
    return 0 if comparison.kernels and all(each.is_correct for each in comparison.policies) else 1
