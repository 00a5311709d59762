"""A program whose kernels spill for a reason that only a constant can remove, or are slow."""

import sys

import torch
import triton
import triton.language as tl

WIDTH = tl.constexpr(4096)


@triton.jit
def held_across_a_barrier(values):
    """It reads the warp count, so that no other count may be tried."""
    tl.debug_barrier()
    return values + tl.extra.cuda.num_warps()


@triton.jit
def tiled(x, y, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, held_across_a_barrier(tl.load(x + at)))


@triton.jit
def whole_row(x, y, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    row = held_across_a_barrier(tl.load(x + at, at < WIDTH)) - 1
    # Neither a mask's large value nor the logarithms of negative numbers may hide the sum.
    tl.store(y, tl.sum(tl.log(1 + row)))
    tl.store(y + 1, -1e30)


@triton.jit
def typed_stride(y, row_stride: tl.int64, column_stride: tl.int64):
    at = tl.arange(0, 32)
    tl.store(y + at[:, None] * row_stride + at[None, :] * column_stride, 1.0)


@triton.autotune(
    [
        triton.Config({"BLOCK": block, "WAY": "plain"}, num_warps=1, pre_hook=len)
        for block in (32, 4096, 512)
    ],
    key=[],
)
@triton.jit
def tuned(x, y, BLOCK: tl.constexpr, WAY: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, held_across_a_barrier(tl.load(x + at)))


def launch_tuned(x, y):
    calls = []

    def grid(meta):
        calls.append(meta["BLOCK"])
        return (len(x) // meta["BLOCK"],)

    tuned[grid](x, y)
    assert calls == [32, 4096, 512, 32], calls


if __name__ == "__main__":
    # With all zeros, half of a row has the same sum as the whole.
    x, y = torch.zeros(2, 65536, device="xpu")
    launches = {
        "tiled": lambda: tiled[(2,)](x, y, 4096, num_warps=1),
        "whole_row": lambda: whole_row[(1,)](x, y, BLOCK=4096, num_warps=1),
        "typed_stride": lambda: typed_stride[(1,)](y, 32, 1),
        "tuned": lambda: launch_tuned(x, y),
    }
    for name in sys.argv[1:]:
        launches[name]()
