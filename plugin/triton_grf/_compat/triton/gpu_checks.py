"""Checks a compile for a real GPU: does Triton see its features, and will its driver load it?"""

from __future__ import annotations

import os
from typing import Any

from ..._core import log, settings
from ..._core.devices import Device
from ..._core.errors import ToolError
from ..._core.search_cache import cached_during_search
from ..._native import locate
from ..._native.ocloc import build_number, probe
from . import release
from .architecture import BLOCK_IO_KEYS, device_of

_DPAS_KEY = "has_subgroup_matrix_multiply_accumulate"
_EXTENSIONS_VARIABLE = "TRITON_INTEL_DEVICE_EXTENSIONS"
_NATIVE_VARIABLE = "TRITON_XPU_GEN_NATIVE_CODE"
UNSEEN_EFFECT = "so tl.dot spills and is slow"


def unseen_features(device: Device | None, arch: str, properties: dict[str, Any]) -> list[str]:
    """The features that the GPU has and Triton could use, but the backend's `properties` deny."""
    # Triton has no use for the narrower DPAS of the GPUs with no block IO.
    if device is None or not device.is_listed or not device.has_2d_block_io:
        return []
    features = {"DPAS": () if arch == "pvc-vg" else (_DPAS_KEY,), "2D block IO": BLOCK_IO_KEYS}
    return [
        feature
        for feature, keys in features.items()
        if any(key in properties for key in keys) and not any(map(properties.get, keys))
    ]


def how_to_show_features() -> str:
    if os.environ.get(_EXTENSIONS_VARIABLE):
        return f"unset {_EXTENSIONS_VARIABLE}"
    if os.name == "nt":
        return "update the GPU's driver, and put Intel's ocloc.exe on the PATH"
    return (
        "Triton asks OpenCL or ocloc: install current ones with the GPU's driver (packages "
        "intel-opencl-icd and intel-ocloc)"
    )


def _warn_of_unseen_features(backend: Any) -> None:
    properties = getattr(backend, "properties", {})
    if unseen := unseen_features(*device_of(backend), properties):
        log.warn_once(
            f"Triton does not see this GPU's {' or '.join(unseen)}, {UNSEEN_EFFECT}; "
            f"{how_to_show_features()}"
        )


def _driver_must_build(backend: Any, needs_binary: bool) -> bool:
    """True if a native build would come from `setup`'s compiler and be too new for the driver.

    A driver refuses a binary whose `.ze_info` has a key that it does not know. The caller hands it
    SPIR-V instead, which it builds with its own compiler.
    """
    try:
        ocloc = cached_during_search(locate.require_ocloc)(device_of(backend)[1])
    except ToolError:
        return False
    driver = str(backend.target.arch.get("driver_version"))
    is_newer = (build_number(probe(ocloc).version) or 0) > (build_number(driver) or -1)
    if not (is_newer and locate.is_fetched(ocloc)):
        return False
    # Told so by this variable, the loader of 3.3 takes nothing but native binaries.
    takes_spirv = release.installed().has_zebin_stage or _NATIVE_VARIABLE not in os.environ
    takes_spirv = takes_spirv and not needs_binary
    effect = "the driver builds the kernels itself" if takes_spirv else "it may refuse the kernels"
    log.warn_once(
        f"the ocloc from `triton-grf setup` is newer than the GPU's driver ({driver}), so "
        f"{effect}; for native binaries that it takes, {locate.how_to_get(for_gpu=True)}"
    )
    return takes_spirv


def check_against_gpu(backend: Any, options: Any, *, needs_binary: bool) -> None:
    """Check a compile for a real GPU, whose `options` have just been parsed and may be changed."""
    if settings.policy_table().is_stock and getattr(options, "large_grf", None) in (None, "stock"):
        return
    # A target that was written by hand says nothing of a GPU.
    if "driver_version" in backend.target.arch:
        _warn_of_unseen_features(backend)
    if options.generate_native_code and _driver_must_build(backend, needs_binary):
        options.generate_native_code = False
