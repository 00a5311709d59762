"""Prints, as JSON, what `torch.compile` and the JIT build for NVIDIA's or AMD's GPU.

    other_vendor_script.py gpu|cuda|hip plain|options

`gpu` is the machine's own. `cuda` and `hip` compile for sm_90 and gfx942 and launch nothing.
`plain` never imports the plugin; `options` imports it and gives every kernel its options.
"""

import hashlib
import json
import os
import sys
from pathlib import Path

import torch
import torch._inductor.codecache
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

BACKEND, VARIANT = sys.argv[1:]
DEVICE = "cuda" if BACKEND == "gpu" else "cpu"
LARGE, MODE = {}, {}
if VARIANT == "options":
    import triton_grf  # noqa: F401

    LARGE, MODE = {"large_grf": True}, {"grf_mode": "large"}


class NoGpu:
    """Enough of a driver to compile and to go through the motions of a launch."""

    def __init__(self, target):
        self.utils = self
        self.get_current_target = lambda: target

    def get_current_device(self, device=None):
        return 0

    get_current_stream = get_current_device

    def get_benchmarker(self):
        return lambda call, quantiles: [1.0] * len(quantiles)

    def get_device_properties(self, device):
        return {"max_shared_mem": 1 << 16}

    def launcher_cls(self, source, metadata):
        return lambda *arguments: None

    def load_binary(self, *arguments):
        return 1, 1, 0, 0, 1024

    def unload_module(self, module):
        pass


def pretend(target):
    from torch._dynamo.device_interface import CpuInterface
    from torch._inductor.runtime import benchmarking, hints, triton_helpers, triton_heuristics

    triton.runtime.driver.set_active(NoGpu(target))
    triton.backends.backends["cpu"] = triton.backends.Backend(Unusable, Unusable)
    torch.utils._triton.has_triton.cache_clear()
    properties = hints.DeviceProperties(
        target.backend,
        None,
        100,
        target.arch,
        max_threads_per_block=1024,
        warp_size=target.warp_size,
    )
    hints.DeviceProperties.create = lambda device: properties
    triton_helpers.set_driver_to_cpu = triton_helpers.set_driver_to_gpu = lambda: None
    triton_heuristics.CachingAutotuner.get_device_interface = lambda self: CpuInterface
    triton_heuristics._resolve_load_device = lambda *arguments: None
    benchmarking.Benchmarker.benchmark = lambda *args, **kwargs: 1.0
    torch._inductor.config.cpu_backend = "triton"
    torch._inductor.config.cpp.vec_isa_ok = False
    torch._inductor.config.use_static_cuda_launcher = False


class Unusable:
    """Inductor takes a user's kernel on CPU tensors only if some backend is called "cpu"."""

    supports_target = is_active = staticmethod(lambda *args: False)


if BACKEND != "gpu":
    pretend(GPUTarget("cuda", 90, 32) if BACKEND == "cuda" else GPUTarget("hip", "gfx942", 64))


@triton.jit
def double(source, target, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + offsets, 2 * tl.load(source + offsets))


tuned = triton.autotune(
    [triton.Config({"BLOCK": 128, **LARGE}), triton.Config({"BLOCK": 256, **MODE})], key=[]
)(double)


def sixteen_times(x):
    y, z = torch.empty_like(x), torch.empty_like(x)
    double[(8,)](x, y, BLOCK=64, **LARGE)
    double[(16,)](y, z, BLOCK=32, num_warps=2, **MODE)
    tuned[lambda meta: (512 // meta["BLOCK"],)](z, y)
    return y * 2


x = torch.arange(512.0, device=DEVICE)
results = [sixteen_times(x), torch.compile(sixteen_times, fullgraph=True)(x)]
cache = Path(os.environ["TRITON_CACHE_DIR"])
binaries = [*cache.rglob("*.cubin"), *cache.rglob("*.hsaco")]
generated = Path(os.environ["TORCHINDUCTOR_CACHE_DIR"]).glob("??/*.py")
report = {
    "plugin": "triton_grf" in sys.modules,
    "correct": [torch.equal(result, 16 * x) for result in results],
    "binaries": sorted({(p.stem, hashlib.sha256(p.read_bytes()).hexdigest()) for p in binaries}),
    # Each kernel's file is named for the hash of its text. A graph's file names its folder.
    "sources": sorted(path.name for path in generated if "def call(" not in path.read_text()),
}
print(json.dumps(report))
