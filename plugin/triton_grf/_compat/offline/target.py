"""Makes a target for which Triton compiles as it would for a real GPU of that model."""

from __future__ import annotations

import functools
import zlib
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from ..._core.devices import Device
from ..._core.errors import ToolError
from ..._core.products import Product, typical_product
from ..._core.vendors import OtherGpu
from ..._patching.patches import Patch, PatchTable, apply, around
from ..device.properties import DEFAULT_SIMD, capabilities
from ..triton import release

# By id, Triton's name for each architecture that a target has been made for.
_architectures: dict[int, str] = {}


def _answering_for_our_ids(build_helper: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    if kwargs.get("name", args[-1] if args else None) != "arch_utils":
        return build_helper(*args, **kwargs)
    return SimpleNamespace(
        parse_device_arch=lambda architecture: (
            _architectures.get(architecture)
            or build_helper(*args, **kwargs).parse_device_arch(architecture)
        )
    )


# Up to 3.3 the backend's module is not in `sys.modules`, so a function leads to it.
INTEL_MODULE = "triton.backends:backends.intel.compiler.parse_target.__globals__"
TABLE = PatchTable(
    "Triton, with no GPU at hand",
    (
        Patch(
            f"{INTEL_MODULE}.compile_module_from_src",
            around(_answering_for_our_ids),
            "the name of an architecture is otherwise asked of a helper that needs SYCL to build",
            takes="src name",
        ),
    ),
)


@functools.cache
def _register_architectures() -> None:
    if release.intel_backend() is None:
        raise ToolError(
            "the installed Triton has no Intel backend: install triton-xpu in place of triton "
            "(see `triton-grf doctor`)"
        )
    apply(TABLE.patches)


def target_of(product: Product, **changes: Any) -> Any:
    """A `GPUTarget` that `triton.compile` accepts with no GPU and no SYCL runtime."""
    from triton.backends.compiler import GPUTarget

    if isinstance(gpu := product.device, OtherGpu):
        return GPUTarget(gpu.backend, gpu.arch, gpu.lanes)
    _register_architectures()
    arch = capabilities(product) | changes
    _architectures[arch["architecture"]] = arch["arch"]
    return GPUTarget("xpu", arch, DEFAULT_SIMD)


def target_for(device: Device) -> Any:
    """A target that is safe to use in a process that has a real GPU too.

    Triton memoises a backend class for each architecture's id, so this one has an id of its own.
    """
    return target_of(typical_product(device), architecture=zlib.crc32(device.name.encode()))
