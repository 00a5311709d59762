"""What a kernel costs on the CPU device. Run it with `triton-grf run [--optimize]`.

The first launch, with an empty cache, includes the CPU build and any second compile. The GPU's
build comes before it and is left out.
"""

from __future__ import annotations

import os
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


def launch_seconds(kernel: Any, programs: int, *arguments: Any, **options: Any) -> list[float]:
    """The first launch, and the quickest of the next five."""
    launch = kernel.warmup(*arguments, grid=(programs,), **options)[(programs, 1, 1)]
    seconds = []
    for _ in range(6):
        start = time.perf_counter()
        launch(*arguments)
        seconds.append(time.perf_counter() - start)
    return [seconds[0], min(seconds[1:])]


def main() -> None:
    x, y = torch.randn(2**22), torch.empty(2**22)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TRITON_CACHE_DIR"] = cache
        # Starts the runtime and its compiler, which a process does once.
        launch_seconds(add, 1, x, y, 128)
        cases = {
            "add, 4M elements": launch_seconds(add, 4096, x, y, 1024),
            "row reduction, 512 x 8192": launch_seconds(normalize, 512, x, y, 8192),
            "fp16 dot, 128 x 128 x 32 tile, K = 4096": launch_seconds(
                multiply, 1, x.half(), y, 128, 4096, num_warps=8
            ),
        }
    for name, (first, later) in cases.items():
        print(f"{name}: first launch {first:.2f} s, later {1000 * later:.1f} ms")


if __name__ == "__main__":
    main()
