"""`triton-grf-opt`: runs passes on IR text, in the manner of mlir-opt."""

from __future__ import annotations

import argparse
import dataclasses
import re
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ._errors import IRError
from ._parser import MAX_CHARACTERS, parse
from ._passes import PASSES, Pass
from ._verify import VerificationError, verify

_PROGRAM = "triton-grf-opt"
_SPLIT_MARKER = re.compile(r"^(?=// -----\r?$)", re.MULTILINE)
_NESTED_PIPELINE = re.compile(r"\s*builtin\.module\((.*)\)\s*", re.DOTALL)
_PIPELINE_ITEM = re.compile(r"\s*([\w-]+)(?:\{([^{}]*)\})?\s*")
_SHOWN_COLUMNS = 400


def _defaults(name: str) -> dict[str, object]:
    return {f.name.replace("_", "-"): f.default for f in dataclasses.fields(PASSES[name])}


def _make_pass(name: str, options: str) -> list[Pass]:
    if name not in PASSES:
        raise argparse.ArgumentTypeError(f"no pass {name!r}: choose from {', '.join(PASSES)}")
    settings = {}
    for option in options.split():
        key, _, value = option.partition("=")
        if key not in _defaults(name):
            known = ", ".join(_defaults(name)) or "none"
            raise argparse.ArgumentTypeError(f"{name} has no option {key!r}; it has {known}")
        if not re.fullmatch(r"[0-9]{1,9}", value) or (int(value) == 0 and _defaults(name)[key]):
            raise argparse.ArgumentTypeError(f"{key} needs a positive number, not {value!r}")
        settings[key.replace("-", "_")] = int(value)
    return [PASSES[name](**settings)]


def _make_pipeline(text: str) -> list[Pass]:
    if nested := _NESTED_PIPELINE.fullmatch(text):
        text = nested[1]
    pipeline: list[Pass] = []
    for written in filter(str.strip, text.split(",")):
        item = _PIPELINE_ITEM.fullmatch(written)
        if not item:
            raise argparse.ArgumentTypeError(f"expected PASS or PASS{{KEY=N ...}}: {written!r}")
        pipeline += _make_pass(item[1], item[2] or "")
    return pipeline


def _arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        _PROGRAM, description="Run passes on Triton IR, in the order given.", allow_abbrev=False
    )
    parser.add_argument("input", nargs="?", default="-", help="a file; standard input by default")
    parser.add_argument("-o", dest="output", default="-", metavar="FILE", help="write to FILE")
    parser.add_argument(
        "--split-input-file", action="store_true", help="treat parts between `// -----` apart"
    )
    parser.add_argument(
        "--no-verify", action="store_true", help="do not have Triton check rewrites"
    )
    passes = parser.add_argument_group("passes", "Give options as --PASS='KEY=N KEY=N'.")
    shared: dict[str, Any] = {"dest": "pipelines", "action": "append", "default": []}
    passes.add_argument(
        "--pass-pipeline", type=_make_pipeline, metavar="'PASS{KEY=N},PASS'", **shared
    )
    for name, kind in PASSES.items():
        defaults = " ".join(f"{key}={value}" for key, value in _defaults(name).items())
        described = f"{kind.__doc__} Options: {defaults}" if defaults else kind.__doc__
        passes.add_argument(
            f"--{name}", type=partial(_make_pass, name), metavar="", help=described, **shared
        )
    # Options are only ever attached with `=`, so a bare pass must not swallow the input's name.
    return parser.parse_args([f"{word}=" if word[2:] in PASSES else word for word in argv])


def _read(name: str) -> str:
    with open(sys.stdin.fileno() if name == "-" else name, "rb", closefd=name != "-") as source:
        data = source.read(MAX_CHARACTERS + 1)
    if len(data) > MAX_CHARACTERS:
        raise ValueError(f"it is over the limit of {MAX_CHARACTERS} bytes")
    return data.decode()


def _run(text: str, pipeline: list[Pass], verifies: bool) -> str:
    module = parse(text)
    for step in pipeline:
        step.run(module)
    result = str(module)
    if verifies and result != text and any(step.rewrites for step in pipeline):
        verify(result)
    return result


def _diagnose(name: str, text: str, lines_before: int, error: IRError) -> None:
    print(f"{name}:{lines_before + error.line}:{error.column}: error: {error}", file=sys.stderr)
    for line in text.split("\n")[error.line - 1 : error.line]:
        if error.column <= _SHOWN_COLUMNS:
            print(line[:_SHOWN_COLUMNS], "^".rjust(error.column), sep="\n", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 0 fine, 1 Triton rejected a rewrite, 2 bad usage or input."""
    arguments = _arguments(sys.argv[1:] if argv is None else argv)
    pipeline = [step for given in arguments.pipelines for step in given]
    name = "<stdin>" if arguments.input == "-" else arguments.input
    try:
        text = _read(arguments.input)
    except (OSError, ValueError) as error:
        print(f"{_PROGRAM}: error: cannot read {name} as IR text: {error}", file=sys.stderr)
        return 2
    status, lines_before, results = 0, 0, []
    for part in _SPLIT_MARKER.split(text) if arguments.split_input_file else [text]:
        try:
            results.append(_run(part, pipeline, not arguments.no_verify))
        except IRError as error:
            _diagnose(name, part, lines_before, error)
            status = 2
        except VerificationError as error:
            where = f"{name}:{lines_before + 1}:1"
            print(f"{where}: error: {error} (--no-verify skips this check)", file=sys.stderr)
            status = max(status, 1)
        lines_before += part.count("\n")
    output = "".join(results).encode()
    try:
        if arguments.output == "-":
            sys.stdout.buffer.write(output)
            sys.stdout.buffer.flush()
        elif status == 0:
            Path(arguments.output).write_bytes(output)
    except OSError as error:
        print(f"{_PROGRAM}: error: cannot write the result: {error}", file=sys.stderr)
        return 2
    return status
