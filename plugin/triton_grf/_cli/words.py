"""The command line of `report` and `compare`, which holds their options and a program's."""

from __future__ import annotations

import argparse
import difflib
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from .._core.errors import InputError

_TYPO_LIKENESS = 0.85


def add_any_device(parser: argparse.ArgumentParser) -> argparse.Action:
    return parser.add_argument(
        "--any-device",
        action="store_true",
        help="take CUDA and CPU tensors for the simulated GPU's, for code that is not yet ported",
    )


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above zero")
    return int(text)


def _option_like(word: str, options: Iterable[str]) -> str | None:
    """The option that `word` is, begins, extends or nearly spells."""
    is_long = len(word) > len("--x")
    alike = [
        name for name in options if is_long and (name.startswith(word) or word.startswith(name))
    ]
    return next(
        iter(alike or difflib.get_close_matches(word, options, cutoff=_TYPO_LIKENESS)), None
    )


def split_words(
    args: argparse.Namespace,
    add_options: Callable[[argparse.ArgumentParser], dict[str, argparse.Action]],
) -> tuple[Path | None, str | None, list[str]]:
    """The input, the module and the program's arguments, which begin at the first word after
    either that is no option of the command's."""
    parser = argparse.ArgumentParser(f"triton-grf {args.command}", allow_abbrev=False)
    options = add_options(parser)
    first, *rest = [*(args.module or ()), *args.input] or [None]
    word_counts = {"-h": 1, "--help": 1} | {n: 1 + (a.nargs != 0) for n, a in options.items()}
    count = 0
    while count < len(rest) and (taken := word_counts.get(rest[count].partition("=")[0])):
        count += 1 if "=" in rest[count] else taken
    parser.parse_args(rest[:count], args)
    owner = "report" if args.command == "report" else "comparison"
    for word in rest[count:]:
        # Handed to the program, a gate's option would let the gate pass unchecked.
        if meant := _option_like(word.partition("=")[0], options):
            raise InputError(
                f"{word} would go to the program: put the {owner}'s {meant} before the program's "
                "arguments, or put those after --"
            )
    arguments = [*rest[count:], *args.program_arguments]
    if args.module is not None:
        return None, first, arguments
    return Path(first) if first else None, None, arguments


def warn(message: str) -> None:
    print(f"triton-grf: {message}", file=sys.stderr)
