"""Small kernels whose spills are known, and a way to compile them with no GPU.

The shapes sit well inside their classes, as the compiler changes from week to week.
"""

import triton
import triton.language as tl

import triton_grf

# Bytes held per hardware thread are 4 * BLOCK / num_warps; 128 registers hold 8 KiB on bmg and pvc.
CLEAN = {"block": 256, "num_warps": 4}
SPILLS_WHEN_SMALL = {"block": 2112, "num_warps": 1}
SPILLS_WHEN_LARGE = {"block": 4352, "num_warps": 1}


@triton.jit
def hold_row(x, HEAD: tl.constexpr, TAIL: tl.constexpr):
    """Keeps a whole row in registers across a barrier: the cheapest way to make a kernel spill."""
    head = tl.arange(0, HEAD)
    tail = HEAD + tl.arange(0, TAIL)
    first, second = tl.load(x + head), tl.load(x + tail)
    tl.debug_barrier()
    tl.store(x + head, first + 1)
    tl.store(x + tail, second + 1)


@triton.jit
def quantise(x, scale, q, row_scale, n, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    columns = tl.arange(0, BLOCK)
    inside = columns < n
    y = tl.load(x + row * n + columns, mask=inside, other=0.0).to(tl.float32)
    y *= tl.load(scale + columns, mask=inside, other=0.0)
    step = tl.max(tl.abs(y), 0) / 127
    tl.store(row_scale + row, step)
    tl.store(q + row * n + columns, (y / step).to(tl.int8), mask=inside)


def row_source(block):
    head = 1 << ((block - 1).bit_length() - 1)
    constants = {"HEAD": head, "TAIL": block - head}
    signature = {"x": "*fp32", **dict.fromkeys(constants, "constexpr")}
    return triton.compiler.ASTSource(
        hold_row, signature, constants, {(0,): [["tt.divisibility", 16]]}
    )


def compile_row(device="bmg", *, block, **options):
    return triton_grf.compile_for(row_source(block), device, options)


def decide_row(device="bmg", **arguments):
    return triton_grf.decision(compile_row(device, **arguments))


def row_spirv(device="bmg", *, block, **options):
    """What stock Triton hands to the compiler."""
    from triton_grf._compat.offline.target import target_for
    from triton_grf._core.devices import require_device

    target = target_for(require_device(device))
    target.arch["triton_grf_spirv_only"] = True
    return triton.compile(row_source(block), target=target, options=options).asm["spv"]
