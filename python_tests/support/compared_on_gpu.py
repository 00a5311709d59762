"""Programs for `test_cuda_compare.py`: `compared_on_gpu.py PART FOLDER ELEMENTS`.

Several may run at once. Each compiles first, and takes the GPU for itself while it is measured.
"""

import gc
import json
import os
import sys
from pathlib import Path

import torch
import triton
import triton.language as tl
from filelock import FileLock
from triton.testing import do_bench

BLOCK = 1024


@triton.jit
def increment(x, BLOCK: tl.constexpr):
    at = x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(at, tl.load(at) + 1)


@triton.jit
def through_table(table, BLOCK: tl.constexpr):
    x = tl.load(table).to(tl.pointer_type(tl.float32))
    at = x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(at, tl.load(at) + 1)


@triton.jit
def sines(x, y, BLOCK: tl.constexpr, WASTE: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + at)
    wasted = value
    for _ in range(WASTE):
        wasted = tl.sin(wasted)
    tl.store(y + at, tl.where(wasted > 100, wasted, tl.sin(value)))


def tuned(*settings):
    configs = [triton.Config({"BLOCK": block, "WASTE": waste}) for block, waste in settings]
    kernel = triton.autotune(configs, key=[])(sines)
    return lambda x, y: kernel[lambda meta: (len(x) // meta["BLOCK"],)](x, y)


def beside_do_bench(folder, gpu, launches, counters):
    """Each phase poses as another rank, whose launches `compare` keeps apart."""
    os.environ["RANK"] = "tuning"
    for launch in launches.values():
        launch()
    with gpu:
        os.environ["RANK"] = ""
        for launch in 3 * list(launches.values()):
            launch()
        found = {"increments": [[each.min().item(), each.max().item()] for each in counters]}
        os.environ["RANK"] = "do_bench"
        for name, launch in launches.items():
            launch()
            found[name] = 1000 * do_bench(launch, return_mode="median")
    (folder / "found.json").write_text(json.dumps(found))


def jit(folder, gpu, x):
    counts, pointed, y = torch.zeros_like(x), torch.zeros_like(x), torch.empty_like(x)
    table, grid = torch.tensor([pointed.data_ptr()], device=x.device), (len(x) // BLOCK,)
    autotuned = tuned((BLOCK, 40), (BLOCK, 0), (256, 40))
    launches = {
        "increment": lambda: increment[grid](counts, BLOCK),
        "through_table": lambda: through_table[grid](table, BLOCK),
        "sines": lambda: autotuned(x, y),
    }
    beside_do_bench(folder, gpu, launches, [counts, pointed])


def inductor(folder, gpu, x):
    counts, compiled = torch.zeros_like(x), torch.compile(lambda x: x.add_(1))
    beside_do_bench(folder, gpu, {"triton_poi": lambda: compiled(counts)}, [counts])
    launchers = [each for each in gc.get_objects() if type(each).__name__ == "CachingAutotuner"]
    print("Static launcher:", [each.is_statically_launchable() for each in launchers])


def captured(folder, gpu, x):
    counts, graph = torch.zeros_like(x), torch.cuda.CUDAGraph()
    increment.warmup(counts, BLOCK, grid=(1,))._init_handles()
    with gpu:
        with torch.cuda.graph(graph):
            increment[(len(x) // BLOCK,)](counts, BLOCK)
        graph.replay()
        assert counts.min() == counts.max() == 1


def by_policy(folder, gpu, x):
    """CUDA has no register modes, so a config stands in: `sines` is slow unless `always`."""
    waste = 0 if os.environ["TRITON_INTEL_LARGE_GRF"] == "always" else 40
    y = torch.empty_like(x)
    sines.warmup(x, y, BLOCK, waste, grid=(1,))._init_handles()
    increment.warmup(x, BLOCK, grid=(1,))._init_handles()
    with gpu:
        tuned((BLOCK, waste))(x, y)
        increment[(len(x) // BLOCK,)](x, BLOCK)
        increment[(1,)](y[:BLOCK], BLOCK)


if __name__ == "__main__":
    part, folder, elements = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
    globals()[part](folder, FileLock(folder.parent / "gpu"), torch.randn(elements, device="cuda"))
