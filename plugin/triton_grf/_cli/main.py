"""Dispatches to a subcommand, and turns the plugin's errors into one line and an exit status."""

from __future__ import annotations

import argparse
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from .._core import settings
from .._core.errors import InputError, ToolError
from .._version import __version__

_COMMANDS = {
    "report": "compile every kernel of a program, with no GPU, and show its registers and spills",
    "run": "run a program with the plugin: on the XPU, or else on Intel's CPU device",
    "compare": "run a program under each policy, and say which is fastest for each kernel",
    "prebuild": "build a program's kernels with no GPU, as a bundle to ship with it",
    "setup": "fetch Intel's compiler into your cache",
    "doctor": "check this machine and this installation, and say how to fix each problem",
}


def _parser(command: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="triton-grf",
        description="Large-GRF policies and spill reports for Triton on Intel GPUs.",
        epilog="Exit status: 0 fine, 1 a check or a kernel failed, 2 bad usage or input.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name == command:
            module = import_module(f"{__package__}.{name}")
            module.add_arguments(subparser)
            subparser.set_defaults(execute=module.execute)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    command = words[0] if words else None
    # argparse would take what follows `--` for the command's own INPUT.
    has_separator = command in ("report", "compare", "prebuild") and "--" in words
    end = words.index("--") if has_separator else len(words)
    args = _parser(command).parse_args(words[:end])
    args.program_arguments = words[end + 1 :]
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Names and paths may have letters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    # So that temporary folders and child processes are cleaned up, as after Ctrl-C.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        if args.command == "run":
            settings.validate()
        status: int = args.execute(args)
        sys.stdout.flush()
    except (InputError, ToolError) as error:
        print(f"triton-grf: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        print(f"triton-grf: {error}", file=sys.stderr)
        return 2 if error.filename else 1
    return status
