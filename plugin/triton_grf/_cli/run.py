"""`triton-grf run`: a Python program with the plugin, on the XPU or else on the CPU device."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from .._core.counts import plural
from .._core.errors import InputError
from .._core.simulation import Simulation
from .._cpu import OPTIMIZE_VARIABLE, REPRODUCERS_VARIABLE, session
from .._cpu.check.findings import to_json
from .._report.outputs import write_output
from .arguments import DEFAULT_DEVICE, add_any_device, simulated_gpu, warn

_STANDARD_OUTPUT = Path("-")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device", help=f"the GPU to simulate if there is no XPU (default: {DEFAULT_DEVICE})"
    )
    add_any_device(parser)
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument(
        "--check",
        action="store_true",
        help="find memory errors, races and miscompiles on the CPU device; exit 1 if there are any",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="write what --check finds")
    parser.add_argument(
        "--reproducers",
        type=Path,
        metavar="DIR",
        help="write a script, with the kernel and its data, for each miscompile that --check finds",
    )
    modes.add_argument(
        "--optimize",
        action="store_true",
        help="give the CPU device real sub-groups in place of emulated ones; builds take seconds",
    )
    parser.add_argument(
        "-m",
        dest="module",
        nargs=argparse.REMAINDER,
        help="run a module, as `python -m` does; all that follows is its name and arguments",
    )
    parser.add_argument(
        "script", nargs=argparse.REMAINDER, metavar="SCRIPT [ARGS]", help="a script to run"
    )


def _python_arguments(args: argparse.Namespace) -> list[str]:
    if args.module:
        # argparse hands whatever follows a `--` to the positional.
        return ["-m", *args.module, *args.script]
    script = args.script[1:] if args.script[:1] == ["--"] else args.script
    if not script or args.module is not None:
        raise InputError("nothing to run: give a SCRIPT, or -m MODULE")
    if not Path(script[0]).exists():
        raise InputError(f"{script[0]} does not exist: give a Python script, or -m MODULE")
    return ["--", *script]


def _prepare_json(path: Path, arguments: list[str]) -> None:
    if path == _STANDARD_OUTPUT:
        raise InputError("standard output is the program's: give --json a file")
    if path.resolve() in (Path(os.path.realpath(word)) for word in arguments[1:]):
        raise InputError(f"{path} is the program's and would be overwritten: name another")
    # A path that cannot be written fails now, and not after the program's work.
    path.open("ab").close()


def _simulate(args: argparse.Namespace, arguments: list[str], gpu: Simulation) -> int:
    variables = session.plugin_variables() | session.simulation_variables(gpu, warn)
    if args.optimize:
        variables[OPTIMIZE_VARIABLE] = "1"
    if args.json:
        _prepare_json(args.json, arguments)
    if args.reproducers:
        args.reproducers.mkdir(parents=True, exist_ok=True)
        variables[REPRODUCERS_VARIABLE] = str(args.reproducers.resolve())
    ending = session.run_simulated(arguments, variables, check=args.check)
    errors = sum(finding.severity == "error" for finding in ending.findings)
    # A finding fails a test, and so pytest, without cutting the run short.
    has_failed = ending.status > 1 or (ending.status == 1 and not errors)
    write_output(args.json, [to_json(ending.findings)], has_failed=has_failed, warn=warn)
    for line in ending.summary.splitlines():
        warn(line)
    if errors:
        warn(f"--check found {plural(errors, 'error')}")
    return ending.status or int(errors > 0)


def execute(args: argparse.Namespace) -> int:
    arguments = _python_arguments(args)
    if args.json and not args.check:
        raise InputError("--json holds the findings of --check: give both")
    if args.reproducers and not args.check:
        raise InputError("--reproducers are for the miscompiles that --check finds: give both")
    if gpu := simulated_gpu(args, always=args.check):
        return _simulate(args, arguments, gpu)
    return session.hand_over(arguments, session.plugin_variables())
