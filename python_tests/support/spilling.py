"""Kernels whose spills have a known place. Run as a script, it asks for those named after it.

spilling.py NAME:BLOCK:WARPS ...
"""

import inspect
import sys

import triton
import triton.language as tl


@triton.jit
def hold(x, n, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    held = tl.load(x + at)  # loads
    tl.debug_barrier()
    tl.store(x + at, held + 1)  # uses
    tl.debug_barrier()
    tl.store(x, 0.0)  # last


@triton.jit
def loop_and_sum(x, n, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    held = tl.load(x + at)  # loads
    for step in range(n):
        held = held * tl.load(x + step) + 1  # in the loop
        tl.debug_barrier()
    tl.debug_barrier()
    tl.store(x, tl.sum(held))  # sums
    tl.debug_barrier()
    tl.store(x + 1, 0.0)  # last


@triton.jit
def count_warps(x, n, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    held = tl.load(x + at)
    tl.debug_barrier()
    tl.store(x + at, held + tl.extra.cuda.num_warps())


@triton.jit
def in_place(x, n, BLOCK: tl.constexpr):
    """With more warps, each has its own copy of `count`, and one may load what another stored."""
    at = tl.arange(1, BLOCK + 1)
    held = tl.load(x + at)
    tl.debug_barrier()
    count = tl.load(x)
    tl.store(x, count + 1)
    tl.debug_barrier()
    tl.store(x + at, held + count)


@triton.jit
def sine(x, n, BLOCK: tl.constexpr):
    """Its range reduction takes a local array, which is not a spill."""
    at = tl.arange(0, BLOCK)
    tl.store(x + at, tl.sin(tl.load(x + at)))


def line_of(kernel, comment):
    lines, first = inspect.getsourcelines(kernel.fn)
    [number] = [n for n, text in enumerate(lines, first) if text.endswith(f"# {comment}\n")]
    return number


def source(kernel, block):
    signature = {"x": "*fp32", "n": "i32", "BLOCK": "constexpr"}
    aligned = {(0,): [["tt.divisibility", 16]]}
    return triton.compiler.ASTSource(kernel, signature, {"BLOCK": block}, aligned)


if __name__ == "__main__":
    for name, block, warps in (word.split(":") for word in sys.argv[1:]):
        triton.compile(source(globals()[name], int(block)), options={"num_warps": int(warps)})
