"""Compiles a small function with Inductor. `serve BUNDLE` has it served in each way."""

import contextlib
import json
import os
import sys
from pathlib import Path

import torch
import triton
from torch._inductor import async_compile, config, utils
from torch._inductor.runtime import triton_heuristics

import triton_grf
from triton_grf._bundle import folders
from triton_grf._core import events
from triton_grf._native import zebin


def step(x):
    return (x * 2).softmax(-1)


def scan(x):
    """One kernel calls a function of its generated module, and the other has several configs."""
    return x.cumsum(-1), x.flatten()[1:] * 2


def run(*, checks=True, step=step, cache=utils.fresh_cache):
    torch._dynamo.reset()
    x = torch.arange(512.0, device="xpu").view(4, 128) / 512
    with cache(), events.decision_made.collected() as records:
        result = torch.compile(step, fullgraph=True)(x)
    if checks:
        torch.testing.assert_close(result, step(x))
    return [(record["prebuilt"], record["not_prebuilt"]) for record in records]


def in_workers():
    """They start before the bundle is registered, and only they may be asked for a kernel."""
    compile, triton.compile = triton.compile, None
    with config.patch(compile_threads=2):
        async_compile.AsyncCompile.wait_pool_ready()
        triton_grf.use_prebuilt(sys.argv[2])
        records = run()
        async_compile.shutdown_compile_workers()
    triton.compile = compile
    return records


class StaticLauncher:
    """The C++ half of the static launcher, which only torch's XPU build has."""

    refusals = 0

    def _load_kernel(self, path, name, shared, device):
        if self.refusals:
            self.refusals -= 1
            raise RuntimeError("ZE_RESULT_ERROR_INVALID_NATIVE_BINARY")
        return zebin.read_kernel_info(Path(path).read_bytes(), name), 0, 0

    def _launch_kernel(self, *arguments):
        pass


def with_the_static_launcher(refusals, **how):
    torch._C._StaticXpuLauncher = StaticLauncher()
    torch._C._StaticXpuLauncher.refusals = refusals
    if not hasattr(triton.backends.backends["intel"].compiler, "make_zebin"):
        triton_heuristics.GPU_KERNEL_BIN_EXTS["xpu"] = ".spv"
    with config.patch(use_static_cuda_launcher=True, strict_static_cuda_launcher=True):
        return run(checks=False, **how)


def from_a_cached_graph():
    """The graph is compiled with no bundle, and then restored with one, and the other way round."""
    records, bundles = [], folders.registered[:]
    for order in ([], bundles), (bundles, []):
        with utils.fresh_cache():
            for folders.registered[:] in order:
                utils.clear_caches()
                last = with_the_static_launcher(0, cache=contextlib.nullcontext)
        records.append(last)
    return records


if __name__ == "__main__" and sys.argv[1] == "serve":
    os.environ["TRITON_INTEL_GRF_PREBUILT_ONLY"] = "1"
    results = {"workers": in_workers(), "static": with_the_static_launcher(0)}
    del os.environ["TRITON_INTEL_GRF_PREBUILT_ONLY"]
    results.update(refused=with_the_static_launcher(1), graphs=from_a_cached_graph())
    print(json.dumps(results))
elif __name__ == "__main__" and sys.argv[1] == "scan":
    # As vLLM does.
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = sys.argv[2]
    print(json.dumps(run(step=scan, cache=contextlib.nullcontext)))
elif __name__ == "__main__":
    run(checks=sys.argv[1] == "check")
