"""Compiles one kernel for a named GPU, which need not be present."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..._core.devices import Device
from ..._core.vendors import OtherGpu, require_any
from ..._native import zebin
from ..._patching.patches import applied
from ..triton.modules import parse_module
from ..triton.targets import SPIRV_ONLY_KEY
from . import rocm
from .target import target_for


@dataclass(frozen=True)
class Artefacts:
    """The outputs of a compile, in the same form on every release."""

    num_warps: int
    shared_bytes: int
    ttgir: str | None
    # Empty where no native build was made.
    binary: bytes
    # Only for an Intel GPU.
    spirv: bytes = b""
    simd: int = 0
    flags: str = ""
    # Only for AMD's.
    assembly: str = field(default="", repr=False)


def compile_for(source: Any, device: str, options: Mapping[str, Any] | None = None) -> Any:
    """As `triton.compile`, for a device such as "bmg" or "B580", under the policy.

    `source` is an `ASTSource` or the path of a TTIR or TTGIR file. The kernel is built natively,
    so `decision` has its registers and spills; it cannot be launched. Raises `InputError` for an
    unknown device, `ToolError` with no Intel backend or ocloc, and whatever Triton does.
    """
    import triton

    source = os.fspath(source) if isinstance(source, os.PathLike) else source
    gpu = require_any(device)
    with applied(rocm.patches_for(gpu)):
        return triton.compile(source, target=target_for(gpu), options=dict(options or {}))


def compile_file(
    path: str, device: Device, options: Mapping[str, Any], *, spirv_only: bool = False
) -> Artefacts:
    """Compile under the policy, or with `spirv_only` as stock Triton. Raises what Triton does."""
    import triton

    target = target_for(device)
    if spirv_only:
        target = replace(target, arch={**target.arch, SPIRV_ONLY_KEY: True})
    with applied(rocm.patches_for(device)):
        kernel = triton.compile(path, target=target, options=dict(options))
    metadata, stages = kernel.metadata, kernel.asm
    ttgir = Path(path).read_text("utf-8") if path.endswith(".ttgir") else None
    common = metadata.num_warps, metadata.shared, stages.get("ttgir", ttgir)
    if isinstance(device, OtherGpu):
        return Artefacts(*common, kernel.kernel, assembly=stages.get("amdgcn", ""))
    # Up to 3.5 a native binary takes the place of the SPIR-V.
    is_replaced = not spirv_only and "zebin" not in stages
    spirv = zebin.embedded_spirv(kernel.kernel) or b"" if is_replaced else stages["spv"]
    binary = b"" if spirv_only else kernel.kernel
    return Artefacts(*common, binary, spirv, metadata.threads_per_warp, metadata.build_flags)


def entry_name(ir: str, device: Device) -> str:
    """The kernel's name, or "" if there is none. Raises `RuntimeError` if the IR does not parse."""
    from triton.compiler import make_backend

    return str(parse_module(make_backend(target_for(device)), ir).get_entry_func_name())


def triton_version(*devices: Device) -> str | None:
    """Triton's version, or None unless it has a backend for each of these devices."""
    try:
        import triton
    except ImportError:
        return None
    needed = {getattr(device, "package", "intel") for device in devices}
    return str(triton.__version__) if needed <= triton.backends.backends.keys() else None
