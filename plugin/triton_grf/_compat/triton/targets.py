"""Keys by which the tools mark a target of their own. A real GPU's has none of them."""

from __future__ import annotations

from typing import Any

# The GPU is not there, so its kernels are always built natively.
OFFLINE_KEY = "triton_grf_offline"
# The compile is left to Triton, which gives plain SPIR-V.
SPIRV_ONLY_KEY = "triton_grf_spirv_only"


def is_offline(target: Any) -> bool:
    return isinstance(target.arch, dict) and OFFLINE_KEY in target.arch
