"""Reads the build of a loaded kernel, with or without a decision of the plugin's."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from triton_grf_passes import IRError, parse
from triton_grf_passes.analysis.rounding import BufferUse, buffer_uses

from ..._core.devices import SMALL_GRF
from ..._native import zebin
from ..triton import release
from ..triton.architecture import device_of
from ..triton.load.sycl_module import info_of_module
from ..triton.metadata import DECISION_KEY
from .records import Build

_FOLLOWS_ADDRESSES = re.compile(r"tt\.int_to_ptr|!tt\.ptr<!tt\.ptr")
# CUDA's and ROCm's loaders count a thread's spill in words.
_WORD_BYTES = 4


@dataclass(frozen=True)
class Binary:
    name: str
    build: Build
    decision: dict[str, Any] | None
    # Its IR shows that it reaches no memory but its arguments'.
    is_contained: bool
    # One for each pointer that it takes, if its IR says.
    uses: list[BufferUse] | None = None


def _default_grf() -> int | None:
    import triton

    target = triton.runtime.driver.active.get_current_target()
    device = device_of(triton.compiler.make_backend(target))[0]
    return None if device is None or device.compiler_picks_grf else SMALL_GRF


def _build(loaded: Any, metadata: Mapping[str, Any], code: bytes) -> Build:
    warps = metadata["num_warps"]
    if decision := metadata.get(DECISION_KEY):
        kept = [b for b in decision["builds"] if b["spill_bytes"] == decision["spill_bytes"]]
        rewritten = any(build["shortened"] or build["spread"] for build in kept)
        return Build(decision["grf"], warps, decision["spill_bytes"], rewritten=rewritten)
    if "build_flags" not in metadata:
        return Build(loaded.n_regs, warps, loaded.n_spills * _WORD_BYTES)
    module, is_native = getattr(loaded, "module", None), code.startswith(zebin.MAGIC)
    if (
        info := zebin.read_kernel_info(code)
        if is_native
        else info_of_module(module, metadata["name"])
    ):
        return Build(info.grf, warps, info.spill_bytes)
    spill_bytes = release.installed().spill_bytes(loaded.n_spills, metadata["threads_per_warp"])
    return Build(loaded.n_regs or _default_grf(), warps, spill_bytes)


def _binary(
    loaded: Any, metadata: Mapping[str, Any], code: bytes, stages: Mapping[str, str]
) -> Binary:
    ir = stages.get("ttir") or stages.get("ttgir")
    is_contained = ir is not None and not _FOLLOWS_ADDRESSES.search(ir)
    build, uses = _build(loaded, metadata, code), None
    with contextlib.suppress(IRError):
        uses = buffer_uses(parse(stages["ttir"])) if "ttir" in stages else None
    return Binary(metadata["name"], build, metadata.get(DECISION_KEY), is_contained, uses)


def of_compiled(kernel: Any) -> Binary:
    return _binary(kernel, kernel.metadata._asdict(), kernel.kernel, kernel.asm)


def of_static(kernel: Any) -> Binary:
    """Describe a static launcher's kernel from Triton's cache, as it keeps almost nothing."""
    from triton.runtime.cache import get_cache_manager

    folder = Path(get_cache_manager(kernel.hash).cache_dir)
    files = {path.suffix: path for path in folder.iterdir() if path.stem == kernel.name[:150]}
    if ".json" not in files:
        return Binary(kernel.name, Build(None, kernel.num_warps, None), None, False)
    code = files[".zebin"].read_bytes() if ".zebin" in files else b""
    stages = {"ttir": files[".ttir"].read_text("utf-8")} if ".ttir" in files else {}
    return _binary(kernel, json.loads(files[".json"].read_bytes()), code, stages)
