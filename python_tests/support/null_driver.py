"""A driver for any vendor's GPU that loads and launches nothing, and needs no plugin."""

from types import SimpleNamespace

import triton
from triton.backends import backends
from triton.backends.compiler import GPUTarget

_BATTLEMAGE = {
    "sub_group_sizes": [16, 32],
    "max_num_sub_groups": 64,
    "driver_version": "1.15.39122+0",
    "core_clock_rate": 2_000_000,
    "has_subgroup_matrix_multiply_accumulate": True,
    "has_subgroup_2d_block_io": True,
    "has_2d_block_io": True,
    "__intel_already_queried_extensions__": True,
}
TARGETS = {
    "cuda": GPUTarget("cuda", 90, 32),
    "hip": GPUTarget("hip", "gfx942", 64),
    "xpu": GPUTarget("xpu", _BATTLEMAGE, 32),
}


def activate(backend):
    """`xpu` is a Battlemage, on triton-xpu; the others need upstream Triton."""
    if backend == "xpu":
        parser = SimpleNamespace(parse_device_arch=lambda architecture: "bmg")
        names = backends["intel"].compiler.parse_target.__globals__
        names["compile_module_from_src"] = lambda src, name: parser
    handles = (1, 1, 0, 0, 1024) if hasattr(triton, "knobs") else (1, 1, 0, 0)
    utils = SimpleNamespace(
        get_device_properties=lambda device: {"max_shared_mem": 1 << 16},
        load_binary=lambda *arguments: handles,
        unload_module=lambda module: None,
    )
    driver = SimpleNamespace(
        utils=utils,
        get_current_target=lambda: TARGETS[backend],
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
        get_benchmarker=lambda: lambda call, quantiles: call() or [1.0] * len(quantiles),
        launcher_cls=lambda source, metadata: lambda *arguments: None,
    )
    triton.runtime.driver.set_active(driver)


class Pointer:
    """Passes for an aligned tensor."""

    def __init__(self, dtype="float32"):
        self.dtype = dtype

    @staticmethod
    def data_ptr():
        return 1 << 20
