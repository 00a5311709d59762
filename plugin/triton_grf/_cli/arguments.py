"""Command-line handling shared by the commands that run a program: `report`, `compare`, `run`."""

from __future__ import annotations

import argparse
import difflib
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from .._core.devices import require_device
from .._core.errors import InputError
from .._core.simulation import Simulation
from .._cpu import session

DEFAULT_DEVICE = "bmg"
_TYPO_SIMILARITY = 0.85


def warn(message: str) -> None:
    print(f"triton-grf: {message}", file=sys.stderr)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above zero")
    return int(text)


def add_program(parser: argparse.ArgumentParser, name: str, description: str) -> None:
    """Adds the input and `-m`. Either takes the rest of the command line."""
    parser.usage = f"%(prog)s [options] ({name} | -m MODULE) [--] [ARGS]"
    parser.add_argument("input", nargs=argparse.REMAINDER, metavar=name, help=description)
    parser.add_argument(
        "-m", dest="module", nargs=argparse.REMAINDER, help="a module to run, as `python -m` does"
    )


def add_any_device(parser: argparse.ArgumentParser) -> argparse.Action:
    return parser.add_argument(
        "--any-device",
        action="store_true",
        help="treat CUDA and CPU tensors as the simulated GPU's, for code that is not yet ported",
    )


def simulated_gpu(args: argparse.Namespace, *, always: bool = False) -> Simulation | None:
    """The GPU to simulate, or None if the program is to run on this machine's XPU."""
    require_device(name := args.device or DEFAULT_DEVICE)
    if always or args.any_device or not session.has_xpu():
        return Simulation(name, executes=True, any_device=args.any_device)
    if args.device:
        warn("running on this machine's XPU; --device is unused")
    return None


def _similar_option(word: str, options: Iterable[str]) -> str | None:
    """The option that `word` equals, abbreviates, extends or misspells."""
    is_long = len(word) > len("--x")
    alike = [
        name for name in options if is_long and (name.startswith(word) or word.startswith(name))
    ]
    alike += difflib.get_close_matches(word, options, cutoff=_TYPO_SIMILARITY)
    return next(iter(alike), None)


def split_arguments(
    args: argparse.Namespace,
    add_options: Callable[[argparse.ArgumentParser], list[argparse.Action]],
) -> tuple[Path | None, str | None, list[str]]:
    """Returns the input, the module and the program's arguments.

    The command's own options may follow the input or module, and are parsed into `args`. The
    program's arguments begin at the first word that is not one of them.
    """
    parser = argparse.ArgumentParser(f"triton-grf {args.command}", allow_abbrev=False)
    options = {action.option_strings[0]: action for action in add_options(parser)}
    first, *rest = [*(args.module or ()), *args.input] or [None]
    word_counts = {"-h": 1, "--help": 1} | {n: 1 + (a.nargs != 0) for n, a in options.items()}
    count = 0
    while count < len(rest) and (taken := word_counts.get(rest[count].partition("=")[0])):
        count += 1 if "=" in rest[count] else taken
    parser.parse_args(rest[:count], args)
    for word in rest[count:]:
        # If `--baseline` went to the program by mistake, the gate would pass without checking.
        if meant := _similar_option(word.partition("=")[0], options):
            raise InputError(
                f"{word} would go to the program: put the option {meant} before the program's "
                "arguments, or put those after --"
            )
    arguments = [*rest[count:], *args.program_arguments]
    if args.module is not None:
        return None, first, arguments
    return Path(first) if first else None, None, arguments
