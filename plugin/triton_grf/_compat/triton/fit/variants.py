"""The same kernel compiled again with more warps or rewritten IR, for the `fit` policy."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...._core import signals
from ...._core.decide import Request
from ...._core.devices import Device
from ...._core.record import Build
from ..modules import parse_module
from ..options import spirv_only
from .translation import may_crash
from .warp_rule import dependence_of

# Up to 3.7.0 a barrier fences shared memory alone, and so would not order global accesses.
_LOCAL_BARRIER, _FULL_BARRIER = "@_Z7barrierj(i32 1)", "@_Z7barrierj(i32 3)"
_NO_PREFETCH = {"num_stages": 1, "reduce_variable_liveness": False}


@dataclass(frozen=True)
class _Variant:
    texts: dict[str, str]
    metadata: dict[str, Any]


class Variants:
    def __init__(self, backend: Any, options: Any, add_stages: Callable[..., object]) -> None:
        self._backend = backend
        self._options = options
        self._add_stages = add_stages
        self._ttir: str | None = None
        self._ttgir = ""
        self._metadata: dict[str, Any] = {}
        self._compiled: dict[tuple[int | None, bool, bool], _Variant] = {}

    def remember_source(self, ttir: Any, metadata: dict[str, Any]) -> None:
        """Call before the TTGIR stage, which changes both in place."""
        self._ttir, self._metadata = str(ttir), dict(metadata)

    def remember_lowered(self, ttgir: Any) -> None:
        self._ttgir = str(ttgir)

    def can_recompile(self) -> bool:
        overridden = os.environ.get("TRITON_KERNEL_OVERRIDE") == "1"
        return self._ttir is not None and not (overridden or self._metadata.get("ir_override"))

    def spreading(self) -> tuple[bool, str | None]:
        """Returns whether `spread-warps` would change the kernel, and any obstacle to that."""
        from triton_grf_passes import parse
        from triton_grf_passes.transforms.spread_warps import SkipReason, new_layouts

        if not self.can_recompile():
            return False, None
        try:
            result = new_layouts(parse(self._ttgir))
        except Exception as error:  # the kernel already compiles as it was written
            signals.reraise(error)
            return False, f"its IR was not understood: {error}"
        if isinstance(result, SkipReason):
            return False, result.text if result.is_obstacle else None
        return True, None

    def obstacle(self) -> str | None:
        """Why the warp count must stay as it is, if it must."""
        if self._ttir is None:
            return "its layouts are written for this warp count"
        if not self.can_recompile():
            return "its IR may be overridden"
        found = dependence_of(self._ttir)
        if found is not None and found.kind == "values":
            place = f" (line {found.line})" if found.line else ""
            return f"its meaning may depend on its warp count: {found.reason}{place}"
        if may_crash(self._ttir):
            return "this Triton may crash on a branch that yields a tensor at another warp count"
        return None

    def _lower(self, **changes: Any) -> tuple[Any, dict[str, Any], dict[str, Any]]:
        """The TTGIR with other options, the stages that go on from it, and its metadata."""
        options = spirv_only(self._options)
        changes = {name: value for name, value in changes.items() if hasattr(options, name)}
        vars(options).update(changes)
        metadata = {**self._metadata, **changes}
        stages: dict[str, Any] = {}
        self._add_stages(self._backend, stages, options)
        ttir = parse_module(self._backend, self._ttir or "")
        return stages["ttgir"](ttir, metadata), stages, metadata

    def compile(self, request: Request, device: Device, simd: int) -> tuple[Request, bytes | str]:
        """The request as it was carried out, and its SPIR-V or why there is none."""
        from triton_grf_passes import OrderAccesses, ShortenLiveRanges, SpreadWarps, parse
        from triton_grf_passes.analysis.summary import prefetch_counts

        num_warps = request.num_warps
        # At the kernel's own count, spreading the warps is all that is asked for.
        done = replace(request, spread=request.spread and num_warps == self._options.num_warps)
        try:
            ttgir, stages, metadata = self._lower(num_warps=num_warps)
            # Prefetching moves loads past stores, and the layouts decide where Triton does it.
            if prefetch_counts(parse(str(ttgir))) != prefetch_counts(parse(self._ttgir)):
                ttgir, stages, metadata = self._lower(num_warps=num_warps, **_NO_PREFETCH)
            module = parse(as_lowered := str(ttgir))
            if request.spread:
                SpreadWarps().run(module)
                done = done if module.remarks else request
            if num_warps != self._options.num_warps:
                OrderAccesses().run(module)
            if request.shortened:
                ShortenLiveRanges().run(module)
            if (text := str(module)) != as_lowered:
                ttgir = parse_module(self._backend, text)
            texts = {"ttgir": str(ttgir)}
            texts["llir"] = stages["llir"](ttgir, metadata)
            if done.spread or num_warps != self._options.num_warps:
                texts["llir"] = texts["llir"].replace(_LOCAL_BARRIER, _FULL_BARRIER)
            if metadata["shared"] > device.shared_memory_bytes:
                return done, f"needs {metadata['shared']:,} B of shared memory"
            if metadata["threads_per_warp"] != simd or metadata["num_warps"] != num_warps:
                return done, "Triton changed the shape of its work-group"
            spirv: bytes = stages["spv"](texts["llir"], metadata)
        except Exception as error:  # the kernel already compiles as it was written
            signals.reraise(error)
            return done, f"Triton could not compile it: {error}"
        self._compiled[num_warps, done.shortened, done.spread] = _Variant(texts, metadata)
        return done, spirv

    def adopt(self, kept: Build, metadata: dict[str, Any]) -> None:
        """Make the launch metadata, and the IR that Triton has already cached, the variant's."""
        from triton.runtime.cache import get_cache_manager

        variant = self._compiled[kept.num_warps, kept.shortened, kept.spread]
        metadata.update(variant.metadata, generate_native_code=metadata["generate_native_code"])
        if "hash" not in metadata:
            return
        cache = get_cache_manager(metadata["hash"])
        folder = getattr(cache, "cache_dir", None)
        for extension, text in variant.texts.items():
            for path in Path(folder).glob(f"*.{extension}") if folder else ():
                cache.put(text, path.name)
