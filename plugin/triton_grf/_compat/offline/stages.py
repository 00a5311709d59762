"""Runs Triton's stages again on a compiled kernel's IR, for the CPU device."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from triton_grf_passes import parse
from triton_grf_passes.ir.edit import replace_ops

from ..._core import context
from ..triton.modules import parse_module
from ..triton.targets import SPIRV_ONLY_KEY


class Shape(NamedTuple):
    """The size of a work-group."""

    num_warps: int
    lanes: int
    shared_bytes: int

    @classmethod
    def of(cls, metadata: dict[str, Any]) -> Shape:
        return cls(metadata["num_warps"], metadata["threads_per_warp"], metadata["shared"])


def to_spirv(llir: str) -> bytes:
    from triton._C.libtriton import intel

    return bytes(intel.translate_to_spirv(llir)[0])


def silenced(ir: str) -> str:
    """Without asserts and prints, so that a launch which is repeated neither aborts nor prints."""
    module = parse(ir)
    replace_ops(module.top(), lambda op: [] if op.name in ("tt.assert", "tt.print") else [op])
    return str(module)


def has_fast_math() -> bool:
    import triton

    intel = getattr(getattr(triton, "knobs", None), "intel", None)
    is_set = os.environ.get("TRITON_INTEL_FAST_MATH", "").lower() in ("1", "on", "true")
    return bool(getattr(intel, "fast_math", is_set))


class Stages:
    """The stages for a kernel's metadata, which they update. `features` override the GPU's."""

    def __init__(self, metadata: dict[str, Any], features: dict[str, bool]) -> None:
        from triton.backends import compiler
        from triton.compiler import make_backend

        arch = {**metadata["target"].arch, **features, SPIRV_ONLY_KEY: True}
        self._metadata, self._backend = (
            metadata,
            make_backend(replace(metadata["target"], arch=arch)),
        )
        # Up to 3.4 an ocloc on PATH overrides what the target says.
        self._backend.properties.update(features)
        # A register mode means nothing here, and the large ones limit the number of warps.
        self.options = self._backend.parse_options({**metadata, "grf_mode": "default"})
        self._stages: dict[str, Any] = {}
        language = [compiler.Language.TRITON] if hasattr(compiler, "Language") else []
        self._backend.add_stages(self._stages, self.options, *language)

    def run(self, stage: str, ir: str) -> str:
        return str(self._stages[stage](parse_module(self._backend, ir), self._metadata))

    def run_only(self, names: Sequence[str], ir: str) -> str:
        """Run those of the passes of the TTIR stage that have these names."""
        with context.scope(wants_pass=names.__contains__):
            module = parse_module(self._backend, ir)
            return str(self._backend.make_ttir(module, dict(self._metadata), self.options))

    @property
    def shape(self) -> Shape:
        """The work-group's size after the stages that have run."""
        return Shape.of(self._metadata)
