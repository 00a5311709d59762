"""Collects the kernels that a GPU has left in a Triton cache.

A cache holds a kernel's IR and not its Python, so these are keyed by that IR.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from .._bundle.records import KeyKind
from .._compat.prebuild.jobs import Job, Plan, Result, driver_lines
from .._compat.triton.metadata import builds_in
from .._compat.triton.prebuilt import ir_text
from .._core.errors import InputError
from .._report import files, ir_files
from .._report.model.job import config_text

_MOST_METADATA_BYTES = 16 * 1024 * 1024
# Triton stores the variables of its own key. Those that name a file are the other machine's.
_VARIABLE = re.compile(r"(?:TRITON|DISABLE|TORCHINDUCTOR)_[A-Z0-9_]+(?<!PATH)(?<!PATHS)")
_DPAS_SIMD = 16
_NO_IR = "the cache has only its binary, as when a bundle has served it: record with no bundle"


def _options(metadata: dict[str, Any], ir: str) -> dict[str, Any]:
    """The options as they were asked for. Triton ignores the other keys."""
    options = dict(metadata)
    # Under `fit` the metadata has the kept warp count, and the first build the one asked for.
    options["num_warps"] = (builds_in(metadata) or [metadata])[0]["num_warps"]
    options["extern_libs"] = dict(metadata.get("extern_libs") or ())
    options["extern_libs"].pop("libdevice", None)
    # Up to 3.5 this is an option too, which Triton overwrites for a dot.
    if options.get("threads_per_warp") == _DPAS_SIMD and "tt.dot" in ir:
        del options["threads_per_warp"]
    return options


def _ir_file(metadata_file: Path) -> tuple[KeyKind, Path] | None:
    """From 3.4 a cache has the front end's own IR."""
    kinds: tuple[KeyKind, ...] = ("source", "ttir")
    paths = ((kind, metadata_file.with_suffix(f".{kind}")) for kind in kinds)
    return next((pair for pair in paths if pair[1].is_file()), None)


def jobs_of_cache(
    folder: Path,
    plan: Plan,
    environment: Mapping[str, str],
    on_failure: Callable[[str], object],
) -> Iterator[Job | Result]:
    version, other_versions = ir_files.triton_version([plan.gpu]), set()
    for path in sorted(folder.rglob("*.json")):
        if not ((found := _ir_file(path)) or path.with_suffix(".spv").is_file()):
            continue
        try:
            metadata = json.loads(files.read(path, _MOST_METADATA_BYTES, "metadata"))
            if metadata["target"]["backend"] != "xpu":
                continue
            name = str(metadata["name"])
            if metadata["triton_version"] != version:
                other_versions.add(str(metadata["triton_version"]))
                continue
            if found is None:
                yield Result(name, plan.gpu, "", "left out", _NO_IR, f"{name}, {plan.gpu}: no IR")
                continue
            ir = ir_text.without_folders(ir_files.read(found[1]))
            options = _options(metadata, ir)
        except (InputError, ValueError, LookupError, TypeError, RecursionError) as error:
            on_failure(f"skipped {path}, which is damaged: {error!r}")
            continue
        recorded = {k: str(v) for k, v in metadata.items() if _VARIABLE.fullmatch(k)}
        for is_lts in driver_lines(plan.also_lts):
            config, variables = config_text(options), {**environment, **recorded}
            yield Job(plan, name, config, is_lts, found[0], ir, options, variables)
    if other_versions:
        on_failure(
            f"skipped the kernels of Triton {', '.join(sorted(other_versions))} in {folder}, as "
            f"this is {version}: prebuild with the Triton that recorded them, in a cache of its own"
        )
