"""Turns a file or a Triton cache folder into jobs."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal

from ..._compat.triton.metadata import builds_in
from ..._core.errors import InputError
from ..._native import spirv, zebin
from .. import files, ir_files
from ..model.job import Job, config_text
from ..model.row import Labels

_MAX_METADATA_BYTES = 16 * 1024 * 1024
_PEEK_BYTES = 1024 * 1024
IR_SUFFIXES = (".ttir", ".ttgir")
BINARY_SUFFIXES = (".spv", ".zebin")
KERNEL_SUFFIXES = (*IR_SUFFIXES, *BINARY_SUFFIXES)
_RECORD_SUFFIXES = (".json", ".jsonl", ".ndjson", ".log")


def holds_records(path: Path) -> bool:
    """True for a decision log or a JSON report. A pipe cannot be peeked at, and counts as one."""
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in (".py", *KERNEL_SUFFIXES):
        return False
    if suffix in _RECORD_SUFFIXES or not path.is_file():
        return True
    with files.opened(path) as file:
        text = file.read(_PEEK_BYTES).decode("utf-8-sig", errors="replace")
    return text.lstrip().startswith("{") or '\n{"schema"' in text


def read_spirv(path: Path) -> tuple[bytes, spirv.Kernel]:
    """Also extracts SPIR-V from a zebin, which triton-xpu up to 3.5 caches as `.spv`."""
    data = files.read(path, spirv.MAX_MODULE_BYTES, "SPIR-V")
    try:
        if data.startswith(zebin.MAGIC):
            data = zebin.embedded_spirv(data) or b""
        return data, spirv.read_kernel(data)
    except InputError as error:
        raise InputError(f"{path}: {error}; copy or generate it again") from None


def jobs_of_file(path: Path, devices: list[str], num_warps: int | None, work: Path) -> list[Job]:
    """A job for each device. Raises `InputError` now if the file cannot be a kernel."""
    options = {"num_warps": num_warps} if num_warps else {}
    labels = Labels(source=str(path), config=config_text(options))
    suffix = path.suffix.lower()
    if suffix in BINARY_SUFFIXES:
        if not path.is_file():
            raise InputError(f"{path} is not a plain file: save the SPIR-V in one")
        name = read_spirv(path)[1].name
        return [Job(name, device, "spv", str(path), {}, labels) for device in devices]
    kind: Literal["ttir", "ttgir"] = "ttir" if suffix == ".ttir" else "ttgir"
    plain = work / f"kernel.{kind}"
    plain.write_text(ir_files.read(path), encoding="utf-8")
    ir_files.require_triton(devices)
    name = ir_files.kernel_name(plain, str(path), devices[0])
    return [Job(name, device, kind, str(plain), options, labels) for device in devices]


def _metadata_files(folder: Path) -> Iterator[tuple[Path, dict[str, Any] | None]]:
    """Each kernel's metadata, or None where it is damaged. Other JSON files are passed over."""
    for root, folders, names in os.walk(folder):
        folders.sort()
        for name in sorted(names):
            path = Path(root, name)
            stages = (path.with_suffix(suffix) for suffix in KERNEL_SUFFIXES)
            if path.suffix != ".json" or not any(stage.is_file() for stage in stages):
                continue
            try:
                metadata = json.loads(files.read(path, _MAX_METADATA_BYTES, "metadata"))
                whole = isinstance(metadata["name"], str) and metadata["target"]["backend"]
            except (ValueError, KeyError, TypeError, RecursionError):
                whole = False
            yield path, metadata if whole else None


def _cached_job(
    path: Path, metadata: dict[str, Any], devices: list[str]
) -> tuple[Any, Path, dict[str, Any]] | None:
    """Prefers TTIR, which suits any device but only the Triton that wrote it, to SPIR-V."""
    ttir = path.with_suffix(".ttir")
    if ttir.is_file() and metadata.get("triton_version") == ir_files.triton_version(devices):
        options = ir_files.portable_options(metadata)
        # Under `fit` the metadata has the kept warp count, and the first build the one asked for.
        builds = builds_in(metadata) or [{}]
        options["num_warps"] = builds[0].get("num_warps") or metadata.get("num_warps", 4)
        return "ttir", ttir, options
    if path.with_suffix(".spv").is_file():
        kept = ("build_flags", "large_grf", "num_warps", "num_stages")
        return "spv", path.with_suffix(".spv"), {key: metadata.get(key) for key in kept}
    return None


def jobs_of_cache(folder: Path, devices: list[str], warn: Callable[[str], object]) -> Iterator[Job]:
    """A job per device for each distinct kernel, however many targets it was cached for."""
    seen = set()
    for path, metadata in _metadata_files(folder):
        found = metadata and _cached_job(path, metadata, devices)
        if not metadata or not found:
            cause = "it has no SPIR-V, and no TTIR of this Triton" if metadata else "it is damaged"
            warn(f"skipped {path}: {cause}")
            continue
        kind, source, options = found
        config = config_text(options)
        try:
            code = (
                ir_files.read(source).encode()
                if kind == "ttir"
                else files.read(source, spirv.MAX_MODULE_BYTES, "SPIR-V")
            )
        except InputError as error:
            warn(f"skipped a kernel: {error}")
            continue
        identity = hashlib.sha256(code + config.encode()).digest()
        if identity not in seen:
            seen.add(identity)
            labels = Labels(source=str(source), config=config)
            for device in devices:
                yield Job(metadata["name"], device, kind, str(source), options, labels)
    if not seen:
        raise InputError(
            f"{folder} holds no Triton kernel: give a cache folder (by default ~/.triton/cache), "
            "a script, an IR file or a decision log"
        )
