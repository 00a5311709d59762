"""Reads and writes what users keep: JSON reports, which are also baselines, and decision logs."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec

from .._core.errors import InputError
from .._core.record import DROPPED_KEY, SCHEMA, decode
from .._core.settings import LOG_VARIABLE
from . import files
from .model.row import Row

MAX_FILE_BYTES = 1024 * 1024 * 1024
MAX_PIPE_BYTES = 64 * 1024 * 1024
# A longer input with no record this early is taken for something else, and read no further.
HEAD_BYTES = 4 * 1024 * 1024
_IN_EVERY_RECORD = b'"spill_bytes"'
_FAULTS_SHOWN = 5

Warn = Callable[[str], object]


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


def _report_rows(path: Path, report: object, warn: Warn) -> list[Row]:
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
    return rows


def _log_rows(path: Path, lines: list[str], warn: Warn) -> list[Row]:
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
            f"{path} is neither a whole --json report nor a decision log ({faults[0]})"
            if faults
            else f"{path} is empty: write it again with --json or {LOG_VARIABLE}"
        )
    for fault in faults[:_FAULTS_SHOWN]:
        warn(f"{path}: skipped {fault}")
    if len(faults) > _FAULTS_SHOWN:
        warn(f"{path}: skipped {len(faults) - _FAULTS_SHOWN} more lines")
    return rows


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


def read_rows(path: Path, warn: Warn) -> list[Row]:
    """The records of a report or of a log. A log's bad lines are named and the rest are kept."""
    data = _read(path)
    try:
        whole = _loads(data)
    except ValueError as error:
        # Not `splitlines`, which would also cut at separators inside a JSON string.
        lines = data.decode("utf-8-sig", errors="replace").split("\n")
        if next(filter(None, map(str.strip, lines)), None) in ("{", "["):
            raise InputError(f"{path} is not whole JSON ({error}): write it again") from None
        return _log_rows(path, lines, warn)
    if isinstance(whole, dict) and "name" not in whole:
        return _report_rows(path, whole, warn)
    return _report_rows(path, {"kernels": whole if isinstance(whole, list) else [whole]}, warn)


def report_chunks(rows: list[Row], *, incomplete: bool = False) -> Iterator[str]:
    document = {"schema": SCHEMA, **({"incomplete": True} if incomplete else {}), "kernels": rows}
    yield from json.JSONEncoder(indent=1, default=Row.to_json).iterencode(document)
    yield "\n"
