"""A library of one kernel, whose wheel carries that kernel prebuilt."""

from pathlib import Path

import torch
import triton
import triton.language as tl

import triton_grf

triton_grf.use_prebuilt(Path(__file__).with_name("prebuilt"))


@triton.jit(do_not_specialize=["count"])
def _swish(x, y, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + at, mask=at < count)
    tl.store(y + at, value * tl.sigmoid(value), mask=at < count)


def swish(x):
    y = torch.empty_like(x := x.contiguous())
    _swish[(triton.cdiv(x.numel(), 1024),)](x, y, x.numel(), BLOCK=1024)
    return y
