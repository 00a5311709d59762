"""`triton-grf run`: a Python program with the plugin, on the XPU or else on the CPU device."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

from .._core.devices import require_device
from .._core.errors import InputError
from .._cpu import session
from .._cpu.check.findings import to_json

_DEFAULT_DEVICE = "bmg"
_STANDARD_OUTPUT = Path("-")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        help=f"the GPU to decide for when there is no XPU (default: {_DEFAULT_DEVICE})",
    )
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument(
        "--check",
        action="store_true",
        help="find memory errors, races and illegal block IO on the CPU device; exit 1 if any",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="write what --check finds")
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


def _check(arguments: list[str], variables: dict[str, str], json_path: Path | None) -> int:
    if json_path == _STANDARD_OUTPUT:
        raise InputError("standard output is the program's: give --json a file")
    if json_path and json_path.resolve() in (
        Path(os.path.realpath(word)) for word in arguments[1:]
    ):
        raise InputError(f"{json_path} is the program's and would be overwritten: name another")
    if json_path:
        # A path that cannot be written fails now, and not after the program's work.
        json_path.open("ab").close()
    status, findings = session.run_checked(arguments, variables)
    if json_path:
        json_path.write_bytes(to_json(findings))
    errors = sum(finding.severity == "error" for finding in findings)
    if errors:
        print(f"triton-grf: --check found {errors} error{'s' * (errors > 1)}", file=sys.stderr)
    return status or int(errors > 0)


def execute(args: argparse.Namespace) -> int:
    arguments = _python_arguments(args)
    if args.json and not args.check:
        raise InputError("--json holds the findings of --check: give both")
    device = require_device(args.device or _DEFAULT_DEVICE)
    variables = session.plugin_variables()
    if args.check or not session.has_xpu():
        variables |= session.execution_variables(device.name, optimize=args.optimize)
    elif args.device:
        print("triton-grf: running on this machine's XPU; --device is unused", file=sys.stderr)
    if args.check:
        return _check(arguments, variables, args.json)
    return session.hand_over(arguments, variables)
