"""What lies behind each buffer that a kernel stores to, in the IR that Triton makes of it."""

import triton
import triton.language as tl

from support.ir_samples import intel_target
from triton_grf_passes import parse
from triton_grf_passes.analysis.rounding import buffer_uses


@triton.jit
def outputs(x, quantised, mask, ids, plain, coarse, copied, counted, n):
    at = tl.arange(0, 64)
    values = tl.load(x + at)
    total, rough = tl.zeros([64], tl.float32), tl.zeros([64], tl.float32)
    for _ in range(n):
        total += values
        rough += (values * 3).to(tl.bfloat16).to(tl.float32)
    tl.store(quantised + at, (total / tl.max(total)).to(tl.int8))
    tl.store(mask + at, tl.where(rough > 0, 1.0, 0.0).to(tl.int8))
    tl.store(ids, tl.argmax(total.to(tl.int8), 0).to(tl.int8))
    tl.store(plain + at, total, rough > 0)
    tl.store(coarse + at, rough)
    tl.store(copied + at, tl.load(coarse + 63 - at))
    tl.atomic_add(counted, 1)


def test_each_output_has_only_its_own_history():
    types = ["*fp32", *["*i8"] * 3, *["*fp32"] * 3, "*i32", "i32"]
    source = triton.compiler.ASTSource(outputs, dict(zip(outputs.arg_names, types, strict=True)))
    uses = buffer_uses(parse(triton.compile(source, intel_target()).asm["ttir"]))
    assert dict(zip(outputs.arg_names[:-1], uses, strict=True)) == {
        "x": (True, set(), False),
        "quantised": (False, {"f32"}, True),
        "mask": (False, set(), False),
        "ids": (False, set(), False),
        "plain": (False, {"f32"}, False),
        "coarse": (True, {"f32", "bf16"}, False),
        "copied": (False, {"f32", "bf16"}, False),
        "counted": (True, set(), False),
    }


@triton.jit
def by_blocks(x, y, n):
    source = tl.make_block_ptr(x, (n,), (1,), (0,), (64,), (0,))
    total = tl.zeros([64], tl.float32)
    for _ in range(n):
        total += tl.load(source)
        source = tl.advance(source, (64,))
    tl.store(tl.make_block_ptr(y, (n,), (1,), (0,), (64,), (0,)), total.to(tl.int8))


@triton.jit
def by_descriptors(x, y, n):
    source, total = tl.make_tensor_descriptor(x, [n], [1], [64]), tl.zeros([64], tl.float32)
    for step in range(n):
        total += source.load([64 * step])
    tl.make_tensor_descriptor(y, [n], [1], [64]).store([0], total.to(tl.int8))


def test_blocks_are_followed():
    kernel = by_descriptors if hasattr(tl, "make_tensor_descriptor") else by_blocks
    source = triton.compiler.ASTSource(kernel, {"x": "*fp32", "y": "*i8", "n": "i32"})
    uses = buffer_uses(parse(triton.compile(source, intel_target()).asm["ttir"]))
    assert uses == [(True, set(), False), (False, {"f32"}, True)]
