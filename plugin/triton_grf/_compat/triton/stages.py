"""The policy's part in one compile: estimate from the TTGIR, then build or defer the build."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

from ..._core import context, log, settings
from ..._core.decide import Case, Keep, Refuse, Request, next_step
from ..._core.errors import ToolError
from ..._core.flags import with_mode
from ..._core.policy import Policy
from ..._core.record import Build
from ..._core.run_policy import Outcome, run_policy
from ..._core.search_cache import get_or_compute
from ..._native import builder
from ..._native.cores import has_spare_core
from ..._native.locate import require_ocloc
from ..._native.ocloc import probe
from ..._native.workers import POOL
from . import refusals, release
from .architecture import device_of
from .estimate import SpillEstimate, estimate_spills
from .fit import warp_queries
from .fit.variants import Variants
from .metadata import DECISION_KEY, DEFERRED_KEY, DeferredBuild, pass_details
from .options import explicit_policy, spirv_only
from .stage_cache import with_cached_stages
from .targets import is_offline

Metadata = dict[str, Any]
_ENTRY_POINT = re.compile(r'^define [^@\n]*spir_kernel [^@\n]*@"?([^"(]+)', re.MULTILINE)


class Compilation:
    """Replaces the backend's stage methods for the length of one compile.

    Triton's own `add_stages` wires them up, so other users of its stage hook wrap or replace them
    just as they would the stock ones.
    """

    def __init__(self, backend: Any, options: Any, add_stages: Callable[..., object]) -> None:
        self._backend = backend = with_cached_stages(backend)
        self._options = options
        self._native = bool(options.generate_native_code)
        self._device, self._arch = device_of(backend)
        self._variants = Variants(backend, options, add_stages)
        self._estimate = SpillEstimate(no_estimate="the compile began after TTGIR")
        self._case: Case | None = None
        self._built: tuple[bytes, bytes] | None = None

    def backend_with_policy(self) -> Any:
        context.update(reads_warp_count=False)
        wrapped = object.__new__(type(self._backend))
        vars(wrapped).update(
            vars(self._backend),
            make_ttir=self._make_ttir,
            make_ttgir=self._make_ttgir,
            make_llir=self._make_llir,
            make_spv=self._make_spv,
        )
        if release.installed().has_zebin_stage:
            wrapped.make_zebin = self._make_zebin
        return wrapped

    def _policy(self, name: str) -> Policy | None:
        """The kernel's policy, or None if it is left to stock Triton."""
        policy = explicit_policy(self._options) or settings.policy_table().for_kernel(name)
        # With no GPU Triton cannot build for the device itself, so its rule is emulated.
        if policy.kind == "stock" and not is_offline(self._backend.target):
            return None
        if self._device is None:
            gpu = self._backend.target.arch.get("name") or self._arch
            log.warn_once(f"{gpu} has no large register mode, so it is left to Triton")
            return None
        if self._native and not self._has_ocloc():
            return None
        return policy

    def _has_ocloc(self) -> bool:
        try:
            POOL.warm(require_ocloc(self._arch, for_gpu=not is_offline(self._backend.target)))
        except ToolError as error:
            if not self._native:
                log.warn_once(f"the policy 'fit' acts as 'spill', as it needs ocloc: {error}")
            elif is_offline(self._backend.target) or not shutil.which("ocloc"):
                raise
            else:
                log.warn_once(f"native builds are left to Triton: {error}")
            return False
        return True

    def _make_ttir(self, module: Any, *rest: Any, **named: Any) -> Any:
        warp_queries.mark(module)
        return self._backend.make_ttir(module, *rest, **named)

    def _make_ttgir(self, module: Any, metadata: Metadata, *rest: Any, **named: Any) -> Any:
        policy = self._policy(module.get_entry_func_name())
        if policy is not None and self._native:
            refusals.repeat(metadata)
        if policy is not None and policy.kind == "fit":
            self._variants.remember_source(module, metadata)
        return self._backend.make_ttgir(module, metadata, *rest, **named)

    def _make_llir(self, module: Any, metadata: Metadata, *rest: Any, **named: Any) -> Any:
        policy = self._policy(module.get_entry_func_name())
        if policy and self._native:
            # A compile from TTGIR starts here.
            refusals.repeat(metadata)
        if policy and policy.follows_spills and self._device:
            also_large = policy.kind == "fit" and not self._native
            self._estimate = estimate_spills(
                module, self._device, policy.threshold_bytes, also_large=also_large
            )
        if policy and policy.kind == "fit":
            self._variants.remember_lowered(module)
        return self._backend.make_llir(module, metadata, *rest, **named)

    def _make_spv(
        self, llir: str, metadata: Metadata, options: Any, *rest: Any, **named: Any
    ) -> Any:
        entry = _ENTRY_POINT.search(llir)
        policy = self._policy(entry[1] if entry else "")
        if policy is None or self._device is None:
            return self._backend.make_spv(llir, metadata, options, *rest, **named)
        spirv = self._backend.make_spv(llir, metadata, spirv_only(options), *rest, **named)
        metadata["generate_native_code"] = self._native
        can_spread, spread_obstacle = self._variants.spreading()
        self._case = Case(
            policy,
            self._device,
            metadata["num_warps"],
            metadata["threads_per_warp"],
            explicit=explicit_policy(options) is not None,
            estimate=self._estimate.verdict,
            fixed_warps=self._variants.obstacle() if policy.kind == "fit" else None,
            can_shorten=self._variants.can_recompile(),
            can_spread=can_spread,
            spread_obstacle=spread_obstacle,
        )
        if not self._native:
            return self._defer_to_driver(self._case, spirv, metadata)
        spirv, binary = self._built = self._build_natively(self._case, spirv, metadata)
        return spirv if release.installed().has_zebin_stage else binary

    def _make_zebin(self, spirv: bytes, metadata: Metadata, *rest: Any, **named: Any) -> Any:
        if self._case is None or self._built is None:
            return self._backend.make_zebin(spirv, metadata, *rest, **named)
        metadata["binary_ext"] = "zebin"
        if spirv == self._built[0]:
            return self._built[1]
        # A hook or an override has replaced the SPIR-V since it was built.
        case = replace(
            self._case,
            num_warps=metadata["num_warps"],
            estimate=None,
            fixed_warps="its SPIR-V was replaced",
            can_shorten=False,
        )
        return self._build_natively(case, spirv, metadata)[1]

    def _no_estimate(self, case: Case) -> str | None:
        return self._estimate.no_estimate if case.policy.follows_spills else None

    def _search(self, case: Case, spirv: bytes, metadata: Metadata) -> tuple[Outcome, bytes, bytes]:
        """Run the policy with ocloc. Returns the kept SPIR-V and binary, and updates `metadata`."""
        flags = metadata.get("build_flags", "") + _dump_flags(metadata)
        flags += context.current().extra_build_flags
        results: dict[Build, tuple[bytes, bytes]] = {}

        def build(request: Request) -> Build:
            source = spirv
            if request.shortened or request.spread or request.num_warps != case.num_warps:
                request, variant = self._variants.compile(request, case.device, case.simd)
                if isinstance(variant, str):
                    return Build(**asdict(request), error=variant)
                source = variant
            how: dict[str, Any] = {
                "mode": request.mode,
                "num_warps": request.num_warps,
                "arch": self._arch,
            }
            (record, binary), is_repeat = get_or_compute(
                (source, flags, *how.values()),
                lambda: builder.build(source, case.device, flags, **how),
                keep=lambda result: not result[0].interrupted,
            )
            record = replace(record, seconds=0.0) if is_repeat else record
            record = replace(record, shortened=request.shortened, spread=request.spread)
            results[record] = source, binary
            return record

        outcome = run_policy(case, build, has_spare_core)
        if not isinstance(outcome.verdict, Keep):
            return outcome, spirv, b""
        kept = outcome.verdict.build
        for lost in (build for build in outcome.builds if build.interrupted):
            log.warn_once(
                f"a build of {metadata['name']} failed, and another was kept: {lost.error}"
            )
        if _kept_variant(outcome):
            self._variants.adopt(kept, metadata)
        return outcome, *results[kept]

    def _build_natively(self, case: Case, spirv: bytes, metadata: Metadata) -> tuple[bytes, bytes]:
        outcome, spirv, binary = self._search(case, spirv, metadata)
        compiler = str(probe(require_ocloc(self._arch)))
        decision = outcome.decision(
            metadata["name"],
            compiler=compiler,
            no_estimate=self._no_estimate(case),
            **pass_details(metadata),
        )
        if not isinstance(outcome.verdict, Keep):
            if isinstance(outcome.verdict, Refuse):
                refusals.remember(metadata, outcome.verdict, decision)
            log.publish(decision.to_json())
            raise release.exception_for(metadata["name"], outcome.verdict)
        flags = with_mode(metadata.get("build_flags", ""), outcome.verdict.build.mode)
        metadata.update({"build_flags": flags, DECISION_KEY: decision.to_json()})
        context.update(built_hash=metadata.get("hash"))
        return spirv, binary

    def _defer_to_driver(self, case: Case, spirv: bytes, metadata: Metadata) -> bytes:
        """Leave the builds to `load_binary`, once the warp count is settled."""
        name = metadata["name"]
        first = next_step(case, [])
        if not isinstance(first, Request | Keep):
            log.publish(Outcome(case, first, [], 0.0).decision(name, path="load").to_json())
            raise release.exception_for(name, first)
        trials: list[Build] = []
        variant: Build | None = None
        fixed_warps = case.fixed_warps or "the warp count is settled before the driver builds"
        if case.policy.kind == "fit" and not self._estimate.is_clean_when_large:
            if self._has_ocloc():
                outcome, spirv, _ = self._search(case, spirv, metadata)
                trials, variant = outcome.builds, _kept_variant(outcome)
            else:
                fixed_warps = "there is no ocloc to try them with"
        deferred = DeferredBuild(
            str(case.policy),
            case.device.name,
            explicit=case.explicit,
            estimate=case.estimate,
            no_estimate=self._no_estimate(case),
            fixed_warps=fixed_warps,
            trials=trials,
            variant=variant,
            spread_obstacle=case.spread_obstacle,
            **pass_details(metadata),
        )
        metadata[DEFERRED_KEY] = asdict(deferred)
        # For loaders other than Triton's: a fixed mode holds there too.
        if isinstance(first, Request) and not case.policy.follows_spills:
            metadata["build_flags"] = with_mode(metadata.get("build_flags", ""), first.mode)
        return spirv


def _kept_variant(outcome: Outcome) -> Build | None:
    """The kept build, if it is not of the kernel as it was written."""
    if not isinstance(outcome.verdict, Keep):
        return None
    kept = outcome.verdict.build
    is_variant = kept.shortened or kept.spread or kept.num_warps != outcome.case.num_warps
    return kept if is_variant else None


def _dump_flags(metadata: Metadata) -> str:
    """The flags that Triton itself adds for TRITON_INTEL_ENABLE_IGC_SHADER_DUMP, from 3.5."""
    import triton

    knobs = getattr(getattr(triton, "knobs", None), "intel", None)
    if not getattr(knobs, "dump_shader_info", False) or "cache_dir" not in metadata:
        return ""
    folder = os.path.abspath(metadata["cache_dir"])
    return f" -igc_opts ',DumpToCustomDir={folder},ShaderDumpEnable=1'"
