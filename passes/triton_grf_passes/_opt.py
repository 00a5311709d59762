"""`triton-grf-opt`: runs passes on IR text, in the manner of mlir-opt."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from .ir.errors import IRError
from .ir.parser import MAX_CHARACTERS, parse
from .ir.passes import Pass
from .ir.verify import VerificationError, verify
from .transforms.registry import installed_passes, options_of, run_passes

_PROGRAM = "triton-grf-opt"
_SPLIT_MARKER = re.compile(r"^(?=// -----\r?$)", re.MULTILINE)
_NESTED_PIPELINE = re.compile(r"\s*builtin\.module\((.*)\)\s*", re.DOTALL)
_PIPELINE_ITEM = re.compile(r"\s*([\w-]+)(?:\{([^{}]*)\})?\s*")
_SHOWN_COLUMNS = 400
_OWN_OPTIONS = {"help", "no-verify", "pass-pipeline", "split-input-file"}
_PassTypes = dict[str, type[Pass]]


def _value(key: str, written: str, default: object) -> object:
    """`written` as the type that the option's default has."""
    if isinstance(default, str):
        return written
    if isinstance(default, bool):
        if written not in ("true", "false"):
            raise argparse.ArgumentTypeError(f"{key} needs true or false, not {written!r}")
        return written == "true"
    if not re.fullmatch(r"[0-9]{1,9}", written) or (int(written) == 0 and default):
        raise argparse.ArgumentTypeError(f"{key} needs a positive number, not {written!r}")
    return int(written)


def _make_pass(types: _PassTypes, name: str, options: str) -> list[Pass]:
    if name not in types:
        raise argparse.ArgumentTypeError(f"no pass {name!r}: choose from {', '.join(types)}")
    settings, defaults = {}, options_of(types[name])
    for option in options.split():
        key, _, value = option.partition("=")
        if key not in defaults:
            known = ", ".join(defaults) or "none"
            raise argparse.ArgumentTypeError(f"{name} has no option {key!r}; it has {known}")
        settings[key.replace("-", "_")] = _value(key, value, defaults[key])
    return [types[name](**settings)]


def _make_pipeline(types: _PassTypes, text: str) -> list[Pass]:
    if nested := _NESTED_PIPELINE.fullmatch(text):
        text = nested[1]
    pipeline: list[Pass] = []
    for written in filter(str.strip, text.split(",")):
        item = _PIPELINE_ITEM.fullmatch(written)
        if not item:
            raise argparse.ArgumentTypeError(f"expected PASS or PASS{{KEY=N ...}}: {written!r}")
        pipeline += _make_pass(types, item[1], item[2] or "")
    return pipeline


def _arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        _PROGRAM, description="Run passes on Triton IR, in the order given.", allow_abbrev=False
    )
    parser.add_argument("input", nargs="?", default="-", help="a file; standard input by default")
    parser.add_argument("-o", dest="output", default="-", metavar="FILE", help="write to FILE")
    parser.add_argument(
        "--split-input-file", action="store_true", help="run on each part of a lit test separately"
    )
    parser.add_argument("--no-verify", action="store_true", help="skip Triton's check of rewrites")
    types = installed_passes(reserved=_OWN_OPTIONS)
    passes = parser.add_argument_group("passes", "Give options as --PASS='KEY=N KEY=N'.")
    shared: dict[str, Any] = {"dest": "pipelines", "action": "append", "default": []}
    pipeline = partial(_make_pipeline, types)
    passes.add_argument("--pass-pipeline", type=pipeline, metavar="'PASS{KEY=N},PASS'", **shared)
    for name, pass_type in types.items():
        defaults = " ".join(f"{key}={value}" for key, value in options_of(pass_type).items())
        described = (pass_type.__doc__ or "") + (f" Options: {defaults}" if defaults else "")
        make, described = partial(_make_pass, types, name), described.replace("%", "%%")
        passes.add_argument(f"--{name}", type=make, metavar="", help=described, **shared)
    # Options are only ever attached with `=`, so a bare pass must not swallow the input's name.
    return parser.parse_args([f"{word}=" if word[2:] in types else word for word in argv])


def _read(name: str) -> str:
    with open(sys.stdin.fileno() if name == "-" else name, "rb", closefd=name != "-") as source:
        data = source.read(MAX_CHARACTERS + 1)
    if len(data) > MAX_CHARACTERS:
        raise ValueError(f"it is over the limit of {MAX_CHARACTERS} bytes")
    return data.decode()


def _run(text: str, pipeline: list[Pass], verifies: bool, where: str) -> str:
    module = parse(text)
    run_passes(module, pipeline)
    for remark in module.remarks:
        print(f"{where}: remark: {remark}", file=sys.stderr)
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
        where = f"{name}:{lines_before + 1}:1"
        try:
            results.append(_run(part, pipeline, not arguments.no_verify, where))
        except IRError as error:
            _diagnose(name, part, lines_before, error)
            status = 2
        except VerificationError as error:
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
