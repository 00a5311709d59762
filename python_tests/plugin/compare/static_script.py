"""An in-place Inductor kernel on the static launcher, whose C++ half only torch's XPU build has."""

import torch
import triton
from torch._inductor import config
from torch._inductor.runtime import benchmarking, triton_heuristics


class StaticLauncher:
    launches = 0

    def _load_kernel(self, path, name, shared, device):
        return name, 0, 0

    def _launch_kernel(self, name, x, y, z, num_warps, shared, types, arguments, stream):
        self.launches += 1
        arguments[0].add_(1)


launcher = torch._C._StaticXpuLauncher = StaticLauncher()
if not hasattr(triton.backends.backends["intel"].compiler, "make_zebin"):
    triton_heuristics.GPU_KERNEL_BIN_EXTS["xpu"] = ".spv"
trials = []
benchmarking.benchmarker.benchmark = lambda fn, **__: trials.append(fn()) or 1.0
config.use_static_cuda_launcher = config.strict_static_cuda_launcher = True

x, increment = torch.zeros(2**16, device="xpu"), torch.compile(lambda x: x.add_(1))
increment(x)
increment(x)
assert trials and launcher.launches > len(trials) + 2
assert x.unique().tolist() == [2]
