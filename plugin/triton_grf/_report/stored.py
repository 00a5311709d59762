"""Reads and writes what users keep: JSON reports, which are also baselines, and decision logs."""

from __future__ import annotations

import codecs
import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from .._core.errors import InputError
from .._core.record import SCHEMA
from .._core.settings import LOG_VARIABLE
from .job import Row
from .shapes import without_damaged_details

MAX_FILE_BYTES = 1024 * 1024 * 1024
_MAX_COUNT = 2**63
_TEXTS = (
    "policy",
    "reason",
    "error",
    "compiler",
    "specialization",
    "constants",
    "config",
    "source",
)
_COUNTS = ("grf", "num_warps", "spill_bytes", "simd")
_UPGRADE = "upgrade triton-grf to read it"


class _NewerSchemaError(ValueError):
    pass


def read_text(path: Path) -> str:
    """The file's text, however an editor or a Windows shell has saved it."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes: split it")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", errors="replace")
    else:
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = data.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a\0")


def _loads(text: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _check_schema(item: dict[str, Any]) -> None:
    schema = item.get("schema", SCHEMA)
    if type(schema) is not int or schema < 1:
        raise ValueError(f"its schema is {schema!r}, not a version number")
    if schema > SCHEMA:
        raise _NewerSchemaError(f"it has schema {schema}, and this release knows {SCHEMA}")


def _check_fields(item: Any) -> None:
    if not isinstance(item, dict):
        raise ValueError("it is not a JSON object")
    for key in _TEXTS:
        if not isinstance(item.get(key), str | None):
            raise ValueError(f"its {key} is not text")
    for key in _COUNTS:
        value = item.get(key)
        if value is not None and not (type(value) is int and 0 <= value < _MAX_COUNT):
            raise ValueError(f"its {key} is not a whole number")


def _checked(item: Any) -> Row:
    if isinstance(item, dict):
        _check_schema(item)
    _check_fields(item)
    for key in ("name", "device"):
        if not isinstance(item.get(key), str):
            raise ValueError(f"it has no {key}")
    if item.get("spill_bytes") is None and not item.get("error"):
        raise ValueError("it has neither spill_bytes nor an error")
    if not isinstance(item.get("inductor"), dict | None):
        raise ValueError("its inductor is not an object")
    if not isinstance(item.setdefault("builds", []), list):
        raise ValueError("its builds are not a list")
    for build in item["builds"]:
        _check_fields(build)
    return {
        **dict.fromkeys(("policy", "reason", "error", *_COUNTS)),
        **without_damaged_details(item),
    }


def _report_rows(path: Path, report: dict[str, Any]) -> list[Row]:
    place = str(path)
    try:
        _check_schema(report)
        if not isinstance(report.get("kernels"), list):
            raise ValueError("its kernels are not a list")
        rows = []
        for number, item in enumerate(report["kernels"], 1):
            place = f"kernel {number} of {path}"
            rows.append(_checked(item))
    except _NewerSchemaError as error:
        raise InputError(f"cannot read {place}: {error}; {_UPGRADE}") from None
    except ValueError as error:
        raise InputError(f"cannot read {place}: {error}; write it again with --json") from None
    return rows


def _log_rows(path: Path, text: str, warn: Callable[[str], object]) -> list[Row]:
    rows, faults = [], []
    # Not `splitlines`, which would also cut at separators inside a JSON string.
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                rows.append(_checked(_loads(line.lstrip("\ufeff"))))
        except _NewerSchemaError as error:
            faults.append(f"line {number}: {error}; {_UPGRADE}")
        except json.JSONDecodeError:
            faults.append(f"line {number}: it is torn, or is not JSON")
        except ValueError as error:
            faults.append(f"line {number}: {error}")
    if faults and not rows:
        raise InputError(
            f"{path} is neither a whole --json report nor a decision log ({faults[0]})"
        )
    for fault in faults[:5]:
        warn(f"{path}: skipped {fault}")
    if len(faults) > 5:
        warn(f"{path}: skipped {len(faults) - 5} more lines")
    return rows


def read_rows(path: Path, warn: Callable[[str], object]) -> list[Row]:
    """The records of a report or of a log. A log's bad lines are named and the rest are kept."""
    text = read_text(path)
    if not text.strip():
        raise InputError(f"{path} is empty: write it again with --json or {LOG_VARIABLE}")
    try:
        whole = _loads(text)
    except ValueError as error:
        if text.lstrip().partition("\n")[0].strip() in ("{", "["):
            raise InputError(f"{path} is not whole JSON ({error}): write it again") from None
        whole = None
    if isinstance(whole, list):
        whole = {"kernels": whole}
    if isinstance(whole, dict) and "name" not in whole:
        return _report_rows(path, whole)
    return _log_rows(path, json.dumps(whole) if isinstance(whole, dict) else text, warn)


def report_chunks(rows: list[Row]) -> Iterable[str]:
    yield from json.JSONEncoder(indent=1).iterencode({"schema": SCHEMA, "kernels": rows})
    yield "\n"


def write_whole(path: Path, chunks: Iterable[str]) -> None:
    """Replace the file in one step, so that a failure leaves the earlier one as it was."""
    # A pipe or a device, such as /dev/stdout, must be written to and not replaced.
    in_place = path.exists() and not path.is_file()
    final = path if in_place else path.resolve()
    partial = final if in_place else final.with_name(f".{final.name}.{os.getpid()}.partial")
    try:
        with partial.open("w", encoding="utf-8", errors="backslashreplace") as file:
            file.writelines(chunks)
        if not in_place:
            partial.replace(final)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        if not in_place and partial.is_file():
            partial.unlink()
