"""Makes a `CompiledKernel` of a bundle's entry."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import os
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ...._bundle.records import Code, digest_of
from ...._bundle.search import Found, MissError
from ...._core import context, log, settings, signals
from ...._core.errors import ToolError
from ...._core.optional_passes import in_order
from ...._core.record import Decision
from ...._core.writing import write_whole
from ...._native.identity import cache_identity
from ...._native.locate import require_ocloc
from ...._native.ocloc import Ocloc
from .. import release
from ..architecture import identify
from ..load import ahead as driver_ahead
from ..load.prebuilt import PrebuiltCode
from ..metadata import DECISION_KEY, DEFERRED_KEY, PREBUILT_ATTRIBUTE, DeferredBuild
from ..options import NEEDS_BINARY_OPTION, explicit_policy
from .lookup import Lookup
from .rebuilding import build_natively
from .stage_outputs import StageOutputs

Metadata = dict[str, Any]


def _write(path: str, content: bytes) -> str:
    if not (os.path.isfile(path) and Path(path).read_bytes() == content):
        write_whole(Path(path), content, durably=False)
    return path


class Hit:
    """Raises `MissError` if the entry is of no use here."""

    def __init__(self, lookup: Lookup, found: Found) -> None:
        self._lookup, (self._section, self._entry) = lookup, found
        self.is_refused = self._entry.refusal is not None
        self.decision, self.shared_bytes = self._decision(), self._entry.metadata.get("shared", 0)
        # Why the SPIR-V must be built, if it must.
        self._unsuitable: str | None = None
        if self.is_refused:
            self._check_refusal_holds()
        elif not self._section.suits_driver(lookup.driver_build):
            version = lookup.backend.target.arch.get("driver_version")
            cause = f"the driver ({version}) is older than its compiler ({self._section.compiler})"
            lacks_binary = NEEDS_BINARY_OPTION in lookup.given and not self._ocloc
            if lacks_binary or settings.is_prebuilt_only():
                raise MissError(cause)
            self._unsuitable = f"{cause}, so only the SPIR-V and the decision were served"

    @property
    def _code(self) -> Code:
        assert self._entry.code is not None, "a refusal is only raised"
        return self._entry.code

    @functools.cached_property
    def _unpacked(self) -> tuple[bytes, bytes]:
        return self._code.binary_and_spirv()

    @property
    def _binary(self) -> bytes:
        return self._unpacked[0]

    @property
    def _spirv(self) -> bytes:
        return self._unpacked[1]

    def _decision(self) -> Decision:
        decision, first = self._entry.decision, self._lookup.first_stage
        if self._entry.address.kind != "ttir":
            return decision
        return replace(
            decision,
            skipped_passes=in_order([*first["skipped_passes"], *decision.skipped_passes]),
            workarounds=[*first["workarounds"], *decision.workarounds],
        )

    def _check_refusal_holds(self) -> None:
        """Another compiler may fit the kernel."""
        build = self._section.driver_build
        is_same_compiler = build is not None and build == self._lookup.driver_build
        if not (is_same_compiler or settings.is_prebuilt_only()):
            raise MissError(f"it overflowed scratch with {self._section.compiler}")

    @functools.cached_property
    def _ocloc(self) -> Ocloc | None:
        """This machine's, if the caller has asked for a native build."""
        with signals.suppress(ToolError):
            if self._lookup.options.generate_native_code:
                return require_ocloc(identify("", self._lookup.backend.target.arch)[1])
        return None

    def _deferred(self) -> DeferredBuild:
        """What a compiler here needs in order to make only the build that was kept."""
        decision, asked = self.decision, self.decision.builds[0]
        kept = next(
            build
            for build in decision.builds
            if (build.grf, build.num_warps, build.spill_bytes)
            == (decision.grf, decision.num_warps, decision.spill_bytes)
        )
        is_variant = kept.shortened or kept.spread or kept.num_warps != asked.num_warps
        return DeferredBuild(
            decision.policy,
            decision.device,
            explicit=explicit_policy(self._lookup.options) is not None,
            fixed_warps="its SPIR-V is prebuilt",
            trials=decision.builds if is_variant else [],
            variant=kept if is_variant else None,
            skipped_passes=decision.skipped_passes,
            workarounds=decision.workarounds,
            known_to_spill=kept.mode != "default",
        )

    def _metadata(self, *, is_native: bool, **more: Any) -> Metadata:
        import triton
        from triton._C.libtriton import get_cache_invalidating_env_vars

        if is_native and release.installed().has_zebin_stage:
            more["binary_ext"] = "zebin"
        return {
            "target": self._lookup.backend.target,
            **vars(self._lookup.options),
            **get_cache_invalidating_env_vars(),
            **self._entry.metadata,
            "triton_version": triton.__version__,
            "generate_native_code": is_native,
            **more,
        }

    def _to_build(self) -> SimpleNamespace:
        return SimpleNamespace(
            **self._metadata(is_native=False, **{DEFERRED_KEY: asdict(self._deferred())})
        )

    def _binaries(self, binary: bytes | None) -> dict[str, bytes]:
        """By the suffix that Triton gives each. Up to 3.5 a binary takes the SPIR-V's place."""
        if binary is not None and release.installed().has_zebin_stage:
            return {"spv": self._spirv, "zebin": binary}
        return {"spv": binary or self._spirv}

    def _contents(self) -> tuple[Metadata, dict[str, bytes]]:
        if self._unsuitable and self._ocloc:
            binary, changes = build_natively(self._to_build(), self._spirv)
            context.update(built_hash=self._hash)
            return self._metadata(is_native=True, **changes), self._binaries(binary)
        if self._unsuitable:
            return vars(self._to_build()), self._binaries(None)
        is_native = bool(self._lookup.options.generate_native_code)
        record = replace(self.decision, prebuilt=True).to_json()
        metadata = self._metadata(is_native=is_native, **{DECISION_KEY: record})
        return metadata, self._binaries(self._binary if is_native else None)

    @functools.cached_property
    def _hash(self) -> str:
        """A key in Triton's cache that no ordinary compile has, so a bundle's code ends with it."""
        lookup, entry = self._lookup, self._entry
        builder_here = self._unsuitable and (cache_identity() if self._ocloc else "the driver")
        here = repr((lookup.backend.target, vars(lookup.options), builder_here))
        code = hashlib.sha256(self._code.packed_binary).hexdigest(), self._code.stored_spirv
        return digest_of([entry.section, entry.address, entry.metadata, code, self.decision, here])

    @property
    def _file_name(self) -> str:
        return str(self._lookup.source.name[:150])

    def _cached_files(self) -> dict[str, str]:
        """What an earlier process has made of the SPIR-V. A binary is always the bundle's own."""
        from triton.runtime.cache import get_cache_manager

        if not self._unsuitable:
            return {}
        with signals.suppress(OSError):
            files = get_cache_manager(self._hash).get_group(f"{self._file_name}.json") or {}
            if {f"{self._file_name}.json", f"{self._file_name}.spv"} <= files.keys():
                return files
        return {}

    def _store(self, stack: contextlib.ExitStack) -> dict[str, str]:
        """Triton reads a kernel from files, and Inductor looks for those in Triton's cache."""
        from triton.runtime.cache import get_cache_manager

        metadata, binaries = self._contents()

        def write_in(folder: str) -> dict[str, str]:
            text = json.dumps({**metadata, "hash": self._hash, "cache_dir": folder}, default=vars)
            contents = {**binaries, "json": text.encode()}
            named = {f"{self._file_name}.{suffix}": each for suffix, each in contents.items()}
            return {name: _write(os.path.join(folder, name), each) for name, each in named.items()}

        # A cache may be read-only, and one of the user's own kind may have no folder.
        with signals.suppress(OSError, AttributeError):
            cache = get_cache_manager(self._hash)
            files = write_in(cache.cache_dir)
            if self._unsuitable:
                cache.put_group(f"{self._file_name}.json", files)
            return files
        return write_in(stack.enter_context(tempfile.TemporaryDirectory(prefix="triton-grf-")))

    def build_ahead(self, gpu: str | None) -> None:
        """In an autotuner's search, make the build that an older driver needs."""
        if not self._unsuitable or self._cached_files():
            return
        if self._ocloc:
            build_natively(self._to_build(), self._spirv)
        elif gpu:
            driver_ahead.build(self._to_build(), self._spirv, gpu)

    def refusal(self) -> Exception:
        from triton.runtime.errors import OutOfResources

        log.publish(replace(self.decision, prebuilt=True, cached=True).to_json())
        return OutOfResources(*self._entry.refusal or ())

    def kernel(self) -> Any:
        from triton.compiler import CompiledKernel

        # Triton notes here the globals that must not change before a later launch.
        self._lookup.source.hash()
        files = self._cached_files()
        if not files and self._unsuitable and (on_miss := context.current().on_cache_miss):
            on_miss()
        with contextlib.ExitStack() as stack, context.scope(not_prebuilt=self._unsuitable):
            kernel = CompiledKernel(self._lookup.source, files or self._store(stack), self._hash)
        kernel.asm = StageOutputs(kernel.asm, self._entry)
        if not (self._unsuitable and self._ocloc):
            binary = None if self._unsuitable else self._binary
            code = PrebuiltCode(self._spirv, binary, self._deferred(), self._unsuitable)
            setattr(kernel, PREBUILT_ATTRIBUTE, code)
        return kernel
