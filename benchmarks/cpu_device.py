"""What a kernel costs on the CPU device. Run it with `triton-grf run [--optimize | --check]`.

The first launch, with an empty cache, includes the CPU build. The GPU's build comes before it and
is left out. With `--peer`, plain Python times triton-viz's sanitizer on the gather.
"""

from __future__ import annotations

import os
import sys
import tempfile
import time
from typing import Any

import torch
import triton
import triton.language as tl


@triton.jit
def add(x, y, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + index, tl.load(x + index) + 1)


@triton.jit
def normalize(x, y, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    row = tl.load(x + index)
    tl.store(y + index, row / tl.max(tl.abs(row)))


@triton.jit
def multiply(x, y, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows, k = tl.arange(0, TILE), tl.arange(0, 32)
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, DEPTH, 32):
        left = tl.load(x + rows[:, None] * DEPTH + start + k[None, :])
        total = tl.dot(left, tl.load(x + (start + k[:, None]) * TILE + rows[None, :]), total)
    tl.store(y + rows[:, None] * TILE + rows[None, :], total)


@triton.jit
def gather(table, rows, y, WIDTH: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, WIDTH)
    tl.store(y + row * WIDTH + columns, tl.load(table + tl.load(rows + row) * WIDTH + columns))


def timed(launch: Any, *arguments: Any) -> tuple[float, float]:
    """Seconds on the clock, and of this process's CPU time."""
    start = time.perf_counter(), time.process_time()
    launch(*arguments)
    return time.perf_counter() - start[0], time.process_time() - start[1]


def measure(kernel: Any, programs: int, *arguments: Any, **options: Any) -> str:
    """The first launch, and the quickest of the next five."""
    launch = kernel.warmup(*arguments, grid=(programs,), **options)[(programs, 1, 1)]
    (first, _), *later = (timed(launch, *arguments) for _ in range(6))
    clock, cpu = (1000 * min(each) for each in zip(*later, strict=True))
    return f"first launch {first:.2f} s, later {clock:.1f} ms ({cpu:.1f} ms of CPU time)"


def main() -> None:
    torch.manual_seed(0)
    is_peer = sys.argv[1:] == ["--peer"]
    with torch.device("cpu" if is_peer else "xpu"):
        x, y, rows = torch.randn(2**22), torch.empty(2**22), torch.randint(4096, (1024,))
    if is_peer:
        import triton_viz

        _, cpu = timed(triton_viz.trace("sanitizer")(gather)[(1024,)], x, rows, y, 1024)
        print(f"gather, 1024 rows of 1024: {1000 * cpu:.0f} ms of CPU time")
        return
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TRITON_CACHE_DIR"] = cache
        # Starts the runtime and its compiler, which a process does once.
        measure(add, 1, x, y, 128)
        print("add, 4M elements:", measure(add, 4096, x, y, 1024))
        print("row reduction, 512 x 8192:", measure(normalize, 512, x, y, 8192))
        print("gather, 1024 rows of 1024:", measure(gather, 1024, x, rows, y, 1024))
        dot = measure(multiply, 1, x.half(), y, 128, 4096, num_warps=8)
        print("fp16 dot, 128 x 128 x 32 tile, K = 4096:", dot)


if __name__ == "__main__":
    main()
