"""Reads and writes JSON reports, and reads decision logs."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from .._core.errors import InputError
from .._core.record import DROPPED_KEY, SCHEMA, decode
from . import files
from .model.row import Row

MAX_FILE_BYTES = 1024 * 1024 * 1024
MAX_PIPE_BYTES = 64 * 1024 * 1024
# An input with no record in this many bytes is some other file, and is read no further.
HEAD_BYTES = 4 * 1024 * 1024
# The key under which a baseline has its version.
BASELINE_KEY = "baseline"
_IN_EVERY_RECORD = b'"spill_bytes"'
_FAULTS_SHOWN = 5

Warn = Callable[[str], object]


class Stored(NamedTuple):
    rows: list[Row]
    # False if its program did not finish, or if lines of it were skipped.
    is_complete: bool


class _NewerSchemaError(ValueError):
    pass


class _Versioned(msgspec.Struct):
    schema: Annotated[int, msgspec.Meta(ge=1)] = SCHEMA


class _Document(msgspec.Struct):
    kernels: list[Any]
    incomplete: bool = False


def _loads(data: str | bytearray) -> Any:
    try:
        return json.loads(data)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _of_known_schema(item: Any) -> Any:
    if (schema := decode(item, _Versioned).schema) > SCHEMA:
        raise _NewerSchemaError(
            f"it has schema {schema}, and this release knows {SCHEMA}; upgrade triton-grf"
        )
    return item


def _report_rows(path: Path, report: object, warn: Warn) -> Stored:
    place, rows = str(path), []
    try:
        document = decode(_of_known_schema(report), _Document)
        for number, item in enumerate(document.kernels, 1):
            place = f"kernel {number} of {path}"
            rows.append(Row.from_json(_of_known_schema(item)))
    except ValueError as error:
        advice = "" if isinstance(error, _NewerSchemaError) else "; write it again with --json"
        raise InputError(f"cannot read {place}: {error}{advice}") from None
    if document.incomplete:
        warn(f"{path} is from a report that did not finish, so it lacks some kernels")
    return Stored(rows, not document.incomplete)


def _log_rows(path: Path, lines: list[str], warn: Warn) -> Stored:
    rows, faults = [], []
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                record = _of_known_schema(_loads(line.lstrip("\ufeff")))
                # A config that autotuning dropped has a record of its own if it was built.
                rows += [] if DROPPED_KEY in record else [Row.from_json(record)]
        except json.JSONDecodeError:
            faults.append(f"line {number}: it is torn, or is not JSON in UTF-8")
        except ValueError as error:
            faults.append(f"line {number}: {error}")
    if not rows:
        raise InputError(
            f"{path} is not a baseline, a --json report or a decision log ({faults[0]})"
            if faults
            else f"{path} is empty: write it again"
        )
    for fault in faults[:_FAULTS_SHOWN]:
        warn(f"{path}: skipped {fault}")
    if len(faults) > _FAULTS_SHOWN:
        warn(f"{path}: skipped {len(faults) - _FAULTS_SHOWN} more lines")
    return Stored(rows, not faults)


def _read(path: Path) -> bytearray:
    with files.opened(path) as file:
        head = file.read(HEAD_BYTES)
        if len(head) == HEAD_BYTES and _IN_EVERY_RECORD not in head.replace(b"\0", b""):
            raise InputError(
                f"{path} is neither a --json report nor a decision log: its first "
                f"{HEAD_BYTES:,} bytes hold no record"
            )
        if path.is_file():
            return files.read_rest(file, MAX_FILE_BYTES, "records", head)
        return files.read_rest(file, MAX_PIPE_BYTES, "records from a pipe", head)


class _Log(NamedTuple):
    lines: list[str]


def load(path: Path) -> object:
    """The parsed JSON, or a log's lines. Apart from `rows_in`, as a pipe can be read only once."""
    data = _read(path)
    try:
        return _loads(data)
    except ValueError as error:
        # Not `splitlines`, which would also cut at separators inside a JSON string.
        lines = data.decode("utf-8-sig", errors="replace").split("\n")
        first_line = next(filter(None, map(str.strip, lines)), None)
        if first_line in ("{", "[") or b'"kernels":' in data:
            raise InputError(f"{path} is not valid JSON ({error}): write it again") from None
        return _Log(lines)


def is_baseline(content: object) -> bool:
    return isinstance(content, dict) and BASELINE_KEY in content


def rows_in(path: Path, content: object, warn: Warn) -> Stored:
    """The records of a report or a log. A log's bad lines are skipped, with a warning."""
    if isinstance(content, _Log):
        return _log_rows(path, content.lines, warn)
    if is_baseline(content):
        raise InputError(f"{path} is a baseline, which holds no records: give it to --baseline")
    if isinstance(content, dict) and "name" not in content:
        return _report_rows(path, content, warn)
    records = content if isinstance(content, list) else [content]
    return _report_rows(path, {"kernels": records}, warn)


def read(path: Path, warn: Warn) -> Stored:
    return rows_in(path, load(path), warn)


def report_chunks(rows: list[Row], *, incomplete: bool = False) -> Iterator[str]:
    document = {"schema": SCHEMA, **({"incomplete": True} if incomplete else {}), "kernels": rows}
    yield from json.JSONEncoder(indent=1, default=Row.to_json).iterencode(document)
    yield "\n"
