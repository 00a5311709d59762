"""Reads and writes the baseline file: sorted JSON, with a line for each kernel and each build.

The file holds only what the gate reads, so it changes only when a result or a launch does.
"""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from ..._core.errors import InputError
from ..._core.record import decode
from .. import store
from ..model.row import Row
from .kernels import SETTINGS, Build, Kernel, Result, by_name, kernels_of

VERSION = 1
_INPUTS = ("arguments", "constants", "options")


class Baseline(NamedTuple):
    kernels: list[Kernel]
    is_complete: bool = True


class _Versioned(msgspec.Struct):
    version: Annotated[int, msgspec.Meta(ge=1)] = msgspec.field(name=store.BASELINE_KEY)


class _Settings(msgspec.Struct, kw_only=True):
    compiler: str | None = None
    triton: str | None = None
    policy: str | None = None


class _Build(Result, frozen=True, kw_only=True, forbid_unknown_fields=True):
    arguments: str = ""
    constants: str = ""
    options: str = ""


class _Kernel(_Settings, kw_only=True, forbid_unknown_fields=True):
    name: str
    device: str
    builds: Annotated[list[_Build], msgspec.Meta(min_length=1)]
    file: str | None = None
    body: str | None = None
    tuned: frozenset[str] | None = None
    derived: frozenset[str] = frozenset()
    # The inputs that all its builds share.
    arguments: str = ""
    constants: str = ""
    options: str = ""


class _Document(_Settings, kw_only=True):
    kernels: list[_Kernel]
    incomplete: bool = False


def _natural(text: str) -> list[tuple[int, str]]:
    """Orders `BLOCK=64` before `BLOCK=128`."""
    return [(len(part) * part.isdecimal(), part) for part in re.split(r"(\d+)", text)]


def _line(fields: dict[str, Any]) -> str:
    return json.dumps({key: value for key, value in fields.items() if value != ""})


def _kernel_text(kernel: Kernel, usual: dict[str, str]) -> str:
    head: dict[str, Any] = {"name": kernel.name, "device": kernel.device}
    head |= {"file": kernel.file or "", "body": kernel.body or ""}
    head |= {key: value for key, value in kernel.settings.items() if value != usual[key]}
    head["tuned"] = "" if kernel.tuned is None else sorted(kernel.tuned)
    head["derived"] = sorted(kernel.derived) or ""
    builds: list[dict[str, Any]] = [{} for _ in kernel.builds]
    for part in _INPUTS:
        given = [list(getattr(build, part).values()) for build in kernel.builds]
        shared = set.intersection(*map(set, given))
        head[part] = ", ".join(text for text in min(given) if text in shared)
        for fields, texts in zip(builds, given, strict=True):
            fields[part] = ", ".join(text for text in texts if text not in shared)
    lines = [
        _line(fields | msgspec.to_builtins(build.result))
        for fields, build in zip(builds, kernel.builds, strict=True)
    ]
    listed = ",\n".join(f"   {line}" for line in sorted(lines, key=_natural))
    return f'  {_line(head)[:-1]}, "builds": [\n{listed}\n  ]}}'


def chunks(rows: list[Row], *, incomplete: bool = False) -> Iterator[str]:
    kernels, usual = kernels_of(rows), {}
    for key in SETTINGS:
        if counts := Counter(sorted(k.settings[key] for k in kernels if key in k.settings)):
            usual[key] = counts.most_common(1)[0][0]
    head = {store.BASELINE_KEY: VERSION, **({"incomplete": True} if incomplete else {}), **usual}
    yield "{\n"
    yield from (f" {json.dumps(key)}: {json.dumps(value)},\n" for key, value in head.items())
    texts = sorted((_kernel_text(kernel, usual) for kernel in kernels), key=_natural)
    yield from (' "kernels": [\n', ",\n".join(texts), "\n ]\n}\n")


def _kernel_from(stored: _Kernel, document: _Document) -> Kernel:
    arguments, constants, options = (by_name(getattr(stored, part)) for part in _INPUTS)
    builds = [
        Build(
            arguments | by_name(build.arguments),
            constants | by_name(build.constants),
            options | by_name(build.options),
            Result(**{key: getattr(build, key) for key in Result.__struct_fields__}),
        )
        for build in stored.builds
    ]
    settings = {key: getattr(stored, key) or getattr(document, key) for key in SETTINGS}
    copied = {key: getattr(stored, key) for key in ("file", "body", "tuned", "derived")}
    known = {key: value for key, value in settings.items() if value}
    return Kernel(stored.name, stored.device, builds, **copied, settings=known)


def _decoded(path: Path, content: object) -> Baseline:
    try:
        version = decode(content, _Versioned).version
        document = decode(content, _Document) if version <= VERSION else None
    except ValueError as error:
        raise InputError(
            f"cannot read {path}: {error}; write it again with --write-baseline"
        ) from None
    if document is None:
        raise InputError(
            f"{path} is a baseline of version {version}, and this release knows {VERSION}; "
            "upgrade triton-grf"
        )
    return Baseline([_kernel_from(k, document) for k in document.kernels], not document.incomplete)


def read(path: Path, selects: Callable[[str, str], bool], warn: store.Warn) -> Baseline:
    """Reads a baseline, a `--json` report or a log. `selects(name, device)` filters its kernels."""
    content = store.load(path)
    if store.is_baseline(content):
        kernels, is_complete = _decoded(path, content)
    else:
        rows, is_complete = store.rows_in(path, content, warn)
        kernels = kernels_of(rows)
    return Baseline([k for k in kernels if selects(k.name, k.device)], is_complete)
